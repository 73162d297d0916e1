/* Backlogs: what has been retired and not yet released, counted table by table.
 *
 * Retired items travel in batches, each for one backlog:
 *
 *   filling, in a thread's lane  ->  waiting for a grace period  ->  ripe, here  ->  released
 *            lanes.h                        collector.h
 *
 * A batch is charged to its backlog in full when it is opened, so adding an item to it touches
 * nothing shared, and the charge is never less than what really waits. Backlogs with ripe batches
 * take turns, a batch at a time, and one thread at a time releases for each. */
#ifndef TALLY_LIB_RCU_BACKLOG_H
#define TALLY_LIB_RCU_BACKLOG_H

#include "base/wait_log.h"

#include <stdatomic.h>
#include <tally/table.h>
#include <urcu/list.h>

/* The two measures in which a backlog is bounded. */
struct amount {
    uint64_t items, bytes;
};

/* What an item weighs at most, so that sums over the life of a process hardly ever wrap. */
#define MOST_ITEM_BYTES (UINT64_C(1) << 36)

struct atomic_amount {
    _Atomic uint64_t items, bytes;
};

static inline struct amount weight_read(const struct atomic_amount *total)
{
    return (struct amount){atomic_load(&total->items), atomic_load(&total->bytes)};
}

static inline bool weight_exceeds(struct amount total, struct amount limit)
{
    return total.items > limit.items || total.bytes > limit.bytes;
}

/* Stops at 0. */
static inline struct amount weight_less(struct amount total, struct amount taken)
{
    return (struct amount){total.items - min_u64(total.items, taken.items),
                           total.bytes - min_u64(total.bytes, taken.bytes)};
}

static inline struct amount weight_sum(struct amount one, struct amount other)
{
    return (struct amount){one.items + other.items, one.bytes + other.bytes};
}

static inline struct amount weight_scaled(struct amount weight, uint64_t times, uint64_t over)
{
    return (struct amount){weight.items * times / over, weight.bytes * times / over};
}

/* What a backlog was charged for one batch, and for all that it has ever had, up to that one. */
struct ticket {
    struct amount own, total;
};

struct retired {
    tally_release_fn *release;
    void *object;
    void *context;
};

/* A bit that no address has. In a `context`, it spares the cache miss of fetching the object ahead
 * of its release. */
#define RELEASE_DOES_NOT_TOUCH (UINT64_C(1) << 63)

/* Its items follow it in memory. */
struct batch {
    struct batch *next;
    struct backlog *backlog; /* with a reference */
    struct amount charge, unspent;
    uint64_t generation; /* see below */
    uint16_t room, count, done;
    uint8_t age_class;
};

struct bundle_of_one {
    struct batch batch;
    struct retired item;
};

static inline struct retired *batch_items(struct batch *batch)
{
    return (void *)(batch + 1);
}

/* The batch that one lane is filling for one backlog: see lanes.c. */
struct opening {
    struct batch *batch; /* good only until the lane is next gathered, when `round` advances */
    uint64_t round;
    uint32_t serial; /* the backlog's */
    uint16_t room;
};

/* All zeros is an empty one. */
struct backlog {
    struct atomic_amount charged, released;  /* ever */
    _Atomic uint64_t lanes;                  /* a bit for each lane that has retired to it */
    _Atomic uint64_t progress;               /* advances as its items are released */
    _Atomic uint64_t last_stall, rest_until; /* see throttle.c, like the next four */
    _Atomic uint32_t stretch, vain_waits, waiters, wakeups;
    _Atomic(struct wait_log *) waits; /* of its writers; NULL until one is throttled */
    _Atomic uint32_t references;      /* besides its owner's */
    uint32_t serial;
    bool has_table;
    bool any_thread_may_release; /* because that runs no code of the program's */
    bool calls_program_directly; /* or else only tally_release_progress() starts the clock */

    _Atomic uint8_t home; /* one more than the first lane to retire to it, whose opening this is */
    struct opening opening;

    /* Under the lock in backlog.c. */
    _Atomic enum { BACKLOG_UNRIPE, BACKLOG_QUEUED, BACKLOG_RELEASING } state;
    struct batch *first, *last, *releasing;
    struct cds_list_head turn;
    uint64_t progress_seen, progress_seen_at;
};

/* NULL for lack of memory. Its owner drops it like any other holder, and the last frees it. */
struct backlog *tally_backlog_new(bool any_thread_may_release);
void tally_backlog_ref(struct backlog *backlog);
void tally_backlog_unref(struct backlog *backlog);

static inline struct amount backlog_amount(const struct backlog *backlog)
{
    const struct amount released = weight_read(&backlog->released);
    return weight_less(weight_read(&backlog->charged), released);
}

static inline struct wait_log *backlog_waits(const struct backlog *backlog)
{
    struct wait_log *waits = atomic_load(&backlog->waits);
    race_checker_observe(&backlog->waits);
    return waits;
}

/* ---- Batches ---- */

/* With room for `room` items; or without memory, for one from a fixed reserve; or NULL. */
struct batch *tally_batch_new(uint16_t room);

/* Whether the reserve is still half full. */
bool tally_bundle_reserve_is_ample(void);

/* Charges an empty batch to a backlog. Returns all that the backlog has ever been charged. */
struct amount tally_batch_open(struct batch *batch, struct backlog *backlog, struct amount charge);

/* Queues a list of batches whose grace period has ended. None was opened before `oldest`. */
void tally_batches_ripen(struct batch *list, uint64_t oldest);

/* ---- Generations ----
 *
 * A barrier ends the current generation, and waits for the batches of that and earlier ones. What a
 * release function retires belongs to the generation of the item being released. */

#define ANY_GENERATION UINT64_MAX

extern INTERNAL _Atomic uint64_t tally_current_generation;
extern INTERNAL THREAD_LOCAL uint64_t tally_adopted_generation;

/* The one that the calling thread retires into. */
static inline uint64_t own_generation(void)
{
    return min_u64(tally_adopted_generation, atomic_load(&tally_current_generation));
}

/* Returns the generation that it ended. */
uint64_t tally_generation_end(void);

/* Has the thread retire into this one. ANY_GENERATION undoes that. Returns the previous choice. */
uint64_t tally_generation_adopt(uint64_t generation);

bool tally_generation_is_released(uint64_t generation);

/* ---- Releasing ---- */

/* Releases a ripe batch of this backlog, or for NULL of the next in turn that has one no later than
 * `generation`. Stops early once *stop is set. False if there was none to be had. */
bool tally_release_batch(struct backlog *backlog, uint64_t generation, const _Atomic bool *stop);

/* For a release of the library's own: sees out the ripe batches of a backlog that gets no more.
 * False if some are still waiting for their grace period. */
bool tally_release_rest(struct backlog *backlog);

/* Whether some thread has yet to free a batch that it has just released. */
bool tally_batches_are_being_freed(void);

/* For a release of the library's own, before each of its steps that may call the program. That step
 * is then timed, and a run of many does not look stalled. */
void tally_release_progress(void);

/* Nanoseconds for which nothing has been seen to move in what a backlog is waiting for: the grace
 * period, its own releases, or if it is only queued, those of the others. The callers keep this
 * clock themselves, so it runs whatever has become of the thread that should be making progress. */
uint64_t tally_backlog_standstill(struct backlog *backlog);

/* Under the lock in backlog.c. */
extern INTERNAL struct releases {
    struct amount ever;
    /* For the age of the oldest ripe batch, without a search. Batches join the newer of two
     * classes, and the classes change places whenever the older is empty. */
    struct age_class {
        uint64_t batches, oldest;
    } age_classes[2];
} tally_releases;

struct release_totals {
    struct amount released; /* items and their bytes, ever, without what was charged in advance */
    uint64_t oldest; /* no ripe batch was opened before this time; UINT64_MAX if there is none */
};

/* Of tally_releases, or a copy. */
struct release_totals tally_release_totals(const struct releases *releases);

#endif
