/* Backlogs: what has been retired and not yet released, counted table by table.
 *
 * Retired items travel in bundles, each of which belongs to one backlog:
 *
 *   being filled  ->  waiting for a grace period  ->  ready, in its backlog  ->  released
 *     lanes.h               collector.h                      here
 *
 * A bundle is charged to its backlog in full when it is opened, so adding an item to it touches
 * nothing shared, and the charge is never less than what really waits. Backlogs that have ready
 * bundles are served round robin, a bundle at a time, and one thread at a time releases for
 * each. */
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

/* An item counts for no more bytes than this, so that sums over the life of a process hardly ever
 * wrap. */
#define MOST_ITEM_BYTES (UINT64_C(1) << 36)

struct atomic_amount {
    _Atomic uint64_t items, bytes;
};

static inline struct amount amount_read(const struct atomic_amount *total)
{
    return (struct amount){atomic_load(&total->items), atomic_load(&total->bytes)};
}

static inline bool amount_exceeds(struct amount total, struct amount limit)
{
    return total.items > limit.items || total.bytes > limit.bytes;
}

/* Stops at 0. */
static inline struct amount amount_less(struct amount total, struct amount taken)
{
    return (struct amount){total.items - min_u64(total.items, taken.items),
                           total.bytes - min_u64(total.bytes, taken.bytes)};
}

static inline struct amount amount_sum(struct amount one, struct amount other)
{
    return (struct amount){one.items + other.items, one.bytes + other.bytes};
}

static inline struct amount amount_scaled(struct amount amount, uint64_t times, uint64_t over)
{
    return (struct amount){amount.items * times / over, amount.bytes * times / over};
}

/* What a backlog was charged for one bundle, and for all its bundles up to and including that
 * one. */
struct charges {
    struct amount own, total;
};

struct retired {
    tally_release_fn *release;
    void *object;
    void *context;
};

/* Releasing prefetches each object, unless its `context` has this bit, which no address has. */
#define RELEASE_DOES_NOT_TOUCH (UINT64_C(1) << 63)

/* Its items follow it in memory. */
struct bundle {
    struct bundle *next;
    struct backlog *backlog;       /* with a reference */
    struct amount charge, unspent; /* `unspent` is the part that no item has used */
    uint64_t generation;           /* see below */
    uint16_t room, count, done;    /* items that fit, that it has, and that have been released */
    uint8_t age_class;
};

struct bundle_of_one {
    struct bundle bundle;
    struct retired item;
};

static inline struct retired *bundle_items(struct bundle *bundle)
{
    return (void *)(bundle + 1);
}

/* Where a lane remembers the bundle that it is filling for one backlog. */
struct filling {
    struct bundle *bundle; /* valid only while `round` is the lane's */
    uint64_t round;
    uint32_t serial; /* the backlog's */
    uint16_t room;   /* for the next bundle */
};

/* All zeros is an empty one. */
struct backlog {
    struct atomic_amount charged, released; /* ever */
    _Atomic uint64_t lanes;                 /* a bit for each lane that has retired to it */
    _Atomic uint64_t progress;              /* advances as its items are released */
    _Atomic uint32_t waiters, wakeups;      /* throttled writers that sleep, and their futex */

    /* For throttle.c, which explains them under "Giving up". */
    _Atomic uint64_t last_stall, rest_until;
    _Atomic uint32_t widening, timeouts;

    _Atomic(struct wait_log *) waits; /* of its writers; NULL until one is throttled */
    _Atomic uint32_t references;      /* besides its owner's */
    uint32_t serial;
    bool has_table;
    bool any_thread_may_release; /* true if releasing runs no code of the program's */
    bool calls_program_directly; /* if false, see tally_release_progress() */

    _Atomic uint8_t home;   /* 1 + the first lane to use this backlog, or 0 */
    struct filling filling; /* for that lane */

    /* Under the lock in backlog.c. */
    _Atomic enum {
        BACKLOG_NONE_READY, /* it has no ready bundle */
        BACKLOG_QUEUED,     /* it has some, and no thread is releasing any */
        BACKLOG_RELEASING,  /* a thread is releasing `releasing` */
    } state;
    struct bundle *first, *last, *releasing;  /* the ready bundles */
    struct cds_list_head node;                /* in the list of backlogs that have this state */
    uint64_t progress_seen, progress_seen_at; /* for tally_backlog_stalled_for() */
};

/* NULL for lack of memory. The owner gives it up with tally_backlog_unref(), and the last reference
 * frees it. */
struct backlog *tally_backlog_new(bool any_thread_may_release);
void tally_backlog_ref(struct backlog *backlog);
void tally_backlog_unref(struct backlog *backlog);

static inline struct amount backlog_amount(const struct backlog *backlog)
{
    const struct amount released = amount_read(&backlog->released);
    return amount_less(amount_read(&backlog->charged), released);
}

static inline struct wait_log *backlog_waits(const struct backlog *backlog)
{
    struct wait_log *waits = atomic_load(&backlog->waits);
    race_checker_observe(&backlog->waits);
    return waits;
}

/* ---- Bundles ---- */

/* A bundle with room for `room` items. If malloc fails, one with room for a single item, from a
 * static reserve. NULL if that is used up too. */
struct bundle *tally_bundle_new(uint16_t room);

/* Whether over half of that reserve is unused. */
bool tally_bundle_reserve_is_ample(void);

/* Charges an empty bundle to a backlog. Returns all that the backlog has ever been charged. */
struct amount tally_bundle_open(struct bundle *bundle, struct backlog *backlog,
                                struct amount charge);

/* Queues a list of bundles whose grace period has ended. None was opened before `oldest`. */
void tally_bundles_make_ready(struct bundle *list, uint64_t oldest);

/* ---- Generations ----
 *
 * Generations let a barrier wait for what was retired before it, and for nothing later. Each bundle
 * belongs to one. A barrier ends the current generation, and waits for the bundles of that and
 * earlier ones. What a release function retires belongs to the generation of the item being
 * released. */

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

/* Releases one ready bundle of this backlog. If `backlog` is NULL, it takes the next backlog that
 * has one from `generation` or earlier. It stops early once *stop is set. Returns false if it found
 * none, or stopped. */
bool tally_release_bundle(struct backlog *backlog, uint64_t generation, const _Atomic bool *stop);

/* For the release function that destroys a table: releases all the ready bundles of that table's
 * backlog, or waits for the thread that is doing so. False if others are still waiting for their
 * grace period. */
bool tally_release_rest(struct backlog *backlog);

/* Whether some thread has yet to free a bundle that it has just released. */
bool tally_bundles_are_being_freed(void);

/* A release function of the library's own calls this before each call of the program's code. Each
 * such call is then timed on its own, so that a long run of quick ones does not look like a
 * stall. */
void tally_release_progress(void);

/* Nanoseconds since any progress was seen in what the backlog is waiting for: the grace period, its
 * own releases, or if it is queued, those of other backlogs. Progress is noticed by the callers of
 * this function, so the time runs on whatever has become of the thread that should be making it. */
uint64_t tally_backlog_stalled_for(struct backlog *backlog);

/* Under the lock in backlog.c. */
extern INTERNAL struct releases {
    struct amount ever;
    /* To bound the age of the oldest ready bundle without a search, bundles are counted in two
     * classes. New ones join the newer class. When the older class is empty, the two change
     * roles. */
    struct age_class {
        uint64_t bundles, oldest;
    } age_classes[2];
} tally_releases;

struct release_totals {
    struct amount released; /* items and their bytes, ever, without what was charged in advance */
    uint64_t oldest; /* no ready bundle was opened before this time; UINT64_MAX if there is none */
};

/* Of tally_releases, or a copy. */
struct release_totals tally_release_totals(const struct releases *releases);

#endif
