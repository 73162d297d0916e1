/* The extra figures of a tracked table: tracking.h says which tables those are. None of it counts
 * towards max_bytes, since watching a table must not change what it can hold. */
#ifndef TALLY_LIB_TABLE_PROFILE_H
#define TALLY_LIB_TABLE_PROFILE_H

#include "base/wait_log.h"
#include "rcu/pauses.h"
#include "table/table.h"

#include <tally/snapshot.h>

/* The running totals that recent.h follows. */
enum activity {
    ADDS_MADE,
    REMOVES_MADE,
    WRITES_MADE,
    REFUSALS,
    COLLISIONS,
    HOT_COLLISIONS,
    REVERSALS,
    ENTRIES_MOVED,
    ACTIVITIES
};

/* The totals as they were when a period began. */
struct checkpoint {
    _Atomic uint64_t period; /* 0 while the rest is being written */
    _Atomic uint64_t totals[ACTIVITIES];
};

struct profile {
    tally_table *table;
    _Atomic tally_reason reason;
    uint32_t sample_rate;  /* 0 unless it began as a sample */
    bool sees_every_write; /* if not, stuck_bits and the checksum are unknown */
    uint64_t tracked_since;
    uint64_t family;             /* a hash of the name, or else of the origin */
    const char *function, *file; /* copies, since a report may be reading after tally_free() */
    uint32_t stack_depth;

    /* For inspect/registry.c. */
    _Atomic uint32_t references; /* the owner's, and one for each report that has yet to read it */
    _Atomic(struct profile *) next;
    struct profile *previous, *next_ended;
    _Atomic bool exported;             /* it has been in a Prometheus report */
    _Atomic(tally_snapshot *) carried; /* see tally_registry_drop_weight() */

    /* For resize_log.c, under its lock. */
    uint64_t resizes[TALLY_RESERVATION + 1];
    _Atomic uint64_t entries_moved, reversals;
    enum { NOT_RESIZED, LAST_GREW, LAST_SHRANK } direction;
    struct resize_log *logs[TALLY_RECENT_RESIZES]; /* newest first */

    /* For recent.c. The checkpoints are a ring, indexed by period. */
    _Atomic uint64_t latest_period;
    struct checkpoint checkpoints[RECENT_PERIODS];
    _Atomic uint64_t hot_collisions;
    struct wait_log chain_waits; /* waits for freeing are logged in the backlog */

    _Atomic uint64_t most_entries, most_credit, shared_adds; /* for the peak */
    _Atomic uint64_t bytes; /* of this, the logs and the histograms' buckets */
    _Atomic uint64_t deepest, most_buckets, max_reserve;
    struct write_statistics shared; /* for threads that have no stripe */
    struct pause_histogram resize_pauses, lock_waits;
    uintptr_t stack[];
};

/* A profile is published in three steps: the table gets the flag GETTING_A_PROFILE, then the
 * pointer replaces the function's name, and then it gets HAS_A_PROFILE. */
static inline struct profile *table_profile(const tally_table *table)
{
    if (!(atomic_load(&table->flags) & HAS_A_PROFILE))
        return NULL;
    return as_pointer(as_bits(atomic_load(&table->function_or_profile)));
}

/* NULL if the name is unknown, or is in the profile or on its way there. */
static inline const char *table_function(const tally_table *table)
{
    const char *function = atomic_load(&table->function_or_profile);
    return atomic_load(&table->flags) & GETTING_A_PROFILE ? NULL : function;
}

/* How many tables this one stands for. The caller reads the reason once, since it may change. */
static inline uint64_t profile_weight(const struct profile *profile, tally_reason reason)
{
    return reason == TALLY_SAMPLED ? profile->sample_rate : 1;
}

/* The calling thread's: in its own stripe, or without one in the profile, or else NULL. */
static inline struct write_statistics *own_write_statistics(const tally_table *table,
                                                            struct stripe *stripe)
{
    if (!WRITE_STATISTICS_ARE_KEPT)
        return NULL;
    if (stripe)
        return stripe_write_statistics(stripe);
    struct profile *profile = table_profile(table);
    return profile ? &profile->shared : NULL;
}

enum { DEEP_HASHES = 4 };

/* A table's write statistics, summed over all threads. */
struct write_totals {
    uint64_t ones, zeros, checksum, headroom;
    uint64_t collisions, refusals;
    uint64_t deep_hashes[DEEP_HASHES];
    unsigned deep_count;
    uint64_t stripes; /* that belong to threads */
};

struct write_totals tally_write_totals(const tally_table *table);

/* A profile that the table does not point to yet, or NULL for lack of memory. It records the stack
 * from the return address `caller` outwards, or no stack if that is 0. */
struct profile *tally_profile_new(tally_table *table, uintptr_t caller);

/* Frees it, apart from its logs. */
void tally_profile_free(struct profile *profile);

/* 0 clears the reservation. */
static inline void profile_note_reservation(const tally_table *table, uint64_t capacity)
{
    struct profile *profile = table_profile(table);
    if (profile && capacity == 0)
        relaxed_store(&profile->max_reserve, 0);
    else if (profile)
        raise_to(&profile->max_reserve, capacity);
}

/* ---- A table's pauses ---- */

/* The time; or 0, without reading the clock, if nobody wants this table's pauses timed. */
uint64_t tally_pause_clock(const tally_table *table);

/* Records a wait for a chain. It may call the program, so no lock may be held. */
void tally_pause_end_lock_wait(const tally_table *table, uint64_t nanoseconds);

/* Nanoseconds of resizing that the thread has done in its current call. */
extern INTERNAL THREAD_LOCAL uint64_t tally_resize_time;

/* Records that as one pause. It too may call the program. */
void tally_pause_end_resize(const tally_table *table);

#endif
