/* Exact counts without a shared write.
 *
 * Each thread that keeps using a table gets a stripe of counters of its own, which that thread
 * alone writes, with a plain load and store. The thread that adds the first entry gets one at once,
 * and others when the table turns out to be busy. Until then they add atomically to one shared
 * stripe. A directory finds the stripe by the low bits of the thread's number, and grows until no
 * two threads share a seat. A total is the sum over every stripe. */
#ifndef TALLY_LIB_TABLE_COUNTERS_H
#define TALLY_LIB_TABLE_COUNTERS_H

#include "base/compiler.h"
#include "base/wait.h"
#include "rcu/thread.h"

#include <stddef.h>

struct stripe {
    _Atomic uint64_t counts[TALLY_COUNTERS];
};

/* How often a writer reads the clock. While its writes are rare, it does for each. Whenever it
 * finds that the coarse clock has not moved, it doubles the number of writes that it skips. All
 * zeros to begin with. */
struct pace {
    uint32_t seen; /* the low half of the time at the last reading */
    uint8_t skips; /* writes between that reading and the next */
    int8_t left;   /* of those, still to come */
};

/* What writers note beside their counts: see write_statistics.h. It lies just after a thread's own
 * stripe. */
struct write_statistics {
    int16_t skips; /* adds and removes to let pass before the next is noted; own stripe only */
    _Atomic uint32_t removes_at_refusal; /* see troubles.c */

    /* Named and sampled tables only. */
    _Atomic uint64_t ones, zeros; /* bits that have been 1, and 0, in some hash */
    _Atomic uint64_t checksum;    /* the XOR of the hashes added and removed */
    _Atomic uint64_t headroom;    /* how far adds less removes is below its highest */

    _Atomic uint64_t deep_hash; /* of the last entry put in a chain far too long, or 0 */
    _Atomic uint64_t collisions, refusals;
    _Atomic uint32_t refused_hash; /* see troubles.c */

    /* The rest is used only in a thread's own stripe, and only by that thread. */
    int32_t credit, most_credit; /* see "The peak" in write_statistics.c */
    uint16_t writes_unlooked;    /* since it last checked whether the table is large */
    struct pace pace;
    uint16_t troubles; /* this and the next three are for troubles.c */
    uint8_t troubles_period, log_size_seen;
    bool saw_shrinking;
    bool notes_every_write; /* as in the profile, once the thread has seen that */
    uint8_t source;         /* where the stripe's memory is from: see counters.c */
};

#ifdef TALLY_NO_COUNTERS
#define WRITE_STATISTICS_ARE_KEPT false
#else
#define WRITE_STATISTICS_ARE_KEPT true
#endif

static inline struct write_statistics *stripe_write_statistics(struct stripe *own)
{
    return (void *)(own + 1);
}

/* A thread's stripe is aligned to 128, since processors fetch cache lines in pairs. */
enum { STRIPE_BYTES = 256 };
_Static_assert(sizeof(struct stripe) + sizeof(struct write_statistics) <= STRIPE_BYTES, "layout");

/* One thread's place in a directory. Inlined calls know it as struct tally_seat. */
struct seat {
    _Atomic uint32_t owner;     /* the thread's id and the TALLY_SEAT_ flags; set after `stripe` */
    _Atomic uint32_t next_live; /* for the memo: the next seat whose thread is alive */
    struct stripe *stripe;
};

/* The bits of an owner that are a thread's id, and one more that no id has. */
enum { NO_OWNER = 1 << 23, OWNER_ID = NO_OWNER | (MOST_THREADS * ID_STEP - ID_STEP) };

/* Its seats follow it in memory. */
struct stripe_directory {
    uint32_t mask;
    _Atomic uint32_t stripes;
    struct stripe_directory *outgrown; /* kept, since other threads may still be using it */
    uint8_t source;

    /* The memo for a census: see counters.c. */
    _Atomic uint32_t first_live;
    _Atomic uint64_t memo_stamp, ended_sums[2];
};

_Static_assert(sizeof(struct stripe_directory) == sizeof(struct tally_directory) &&
                   offsetof(struct stripe_directory, mask) ==
                       offsetof(struct tally_directory, mask) &&
                   sizeof(struct seat) == sizeof(struct tally_seat) &&
                   offsetof(struct seat, stripe) == offsetof(struct tally_seat, stripe) &&
                   sizeof(struct stripe) == offsetof(struct tally_stripe, skips),
               "inlined calls read them");

#define MEMO_BEING_WRITTEN UINT64_MAX

/* Stands in until a table's first stripe, so that no call needs a test for a table without one. */
extern union empty_directory {
    struct stripe_directory directory;
    struct {
        struct stripe_directory header;
        struct seat seat;
    } with_seat;
} tally_no_stripes;

struct counters {
    _Atomic(struct stripe_directory *) directory;
    struct stripe shared;
};

static inline struct stripe_directory *counters_directory(const struct counters *counters)
{
    return atomic_load_explicit(&counters->directory, memory_order_acquire);
}

/* How many threads have a stripe. */
static inline uint32_t counters_stripes(const struct counters *counters)
{
    return atomic_load(&counters_directory(counters)->stripes);
}

static inline struct seat *seat_for(const struct stripe_directory *directory, uint32_t owner)
{
    return as_pointer(as_bits(directory + 1) + (owner & directory->mask));
}

static inline uint32_t seat_count(const struct stripe_directory *directory)
{
    return directory->mask / ID_STEP + 1;
}

static inline struct seat *seat_at(const struct stripe_directory *directory, uint32_t index)
{
    return seat_for(directory, index * ID_STEP);
}

/* NULL if the seat is free. */
static inline struct stripe *stripe_in(const struct seat *seat)
{
    return atomic_load(&seat->owner) == NO_OWNER ? NULL : seat->stripe;
}

static inline uint64_t stripe_sum(const struct stripe *stripe, enum tally_counter first,
                                  enum tally_counter last)
{
    uint64_t sum = 0;
    for (unsigned counter = first; counter <= last; counter++)
        sum += atomic_load_explicit(&stripe->counts[counter], memory_order_acquire);
    return sum;
}

/* Sets *stripe if the thread with this id has one. */
static ALWAYS_INLINE bool counters_find(const struct counters *counters, uint32_t id,
                                        struct stripe **stripe)
{
    const struct seat *seat = seat_for(counters_directory(counters), id);
    if (UNLIKELY((atomic_load_explicit(&seat->owner, memory_order_acquire) & OWNER_ID) != id))
        return false;
    *stripe = seat->stripe;
    return true;
}

/* Counts a call that the thread makes without a stripe, and says if it should have one now. */
bool tally_counters_stripe_is_earned(const struct counters *counters, enum access access);

/* The bit of a table's `flags` that tally_counters_add_stripe() uses as its lock. */
enum { ADDING_A_STRIPE = 1 };

/* Gives a seat's `owner` a stripe, unless that would take memory that is not there, or waiting. */
void tally_counters_add_stripe(struct counters *counters, _Atomic uint8_t *flags, uint32_t owner,
                               enum access access);

/* Release, so that whoever sees a remove counted also sees the add that came before it. */
static inline void stripe_add(struct stripe *own, enum tally_counter counter, uint64_t amount)
{
    if (tally_counter_is_kept(counter))
        release_add(&own->counts[counter], amount);
}

static inline void counters_add(struct counters *counters, struct stripe *own,
                                enum tally_counter counter, uint64_t amount)
{
    if (LIKELY(own))
        stripe_add(own, counter, amount);
    else if (tally_counter_is_kept(counter))
        atomic_fetch_add_explicit(&counters->shared.counts[counter], amount, memory_order_release);
}

/* The total of a range of counters over all threads. */
uint64_t tally_counters_sum(const struct counters *counters, enum tally_counter first,
                            enum tally_counter last);

/* Visits the stripes that belong to threads, so not the shared one. */
void tally_counters_each_stripe(const struct counters *counters,
                                void (*visit)(struct stripe *stripe, void *context), void *context);

/* A census is a count of the entries. Writers go on while the stripes are summed, so it gives only
 * bounds: at some moment the table had at least `adds - later_removes` and at most `adds -
 * removes`. */
struct census {
    uint64_t removes, adds, later_removes;
};

/* If more than CENSUS_TOLERANCE removes happen during a census, it is tried again. */
enum { CENSUS_TOLERANCE = 16, CENSUS_TRIES = 3 };

struct census tally_counters_census(const struct counters *counters);

static inline uint64_t census_most(struct census census)
{
    return census.adds - census.removes;
}

static inline uint64_t census_least(struct census census)
{
    return census.adds - min_u64(census.later_removes, census.adds);
}

uint64_t tally_counters_bytes(const struct counters *counters);
void tally_counters_free(struct counters *counters);

#endif
