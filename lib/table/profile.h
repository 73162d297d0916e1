/* The extra figures of a tracked table. Its `policy` is the copy in its profile, which points here.
 * None of it counts towards max_bytes: watching a table must not change what it can hold. */
#ifndef TALLY_LIB_TABLE_PROFILE_H
#define TALLY_LIB_TABLE_PROFILE_H

#include "rcu/pauses.h"
#include "table/table.h"

#include <tally/snapshot.h>

struct profile {
    struct policy policy;
    const struct policy *untracked_policy;
    tally_table *table;
    uint64_t weight;
    uint64_t family;             /* a hash of the name, or else of the origin */
    const char *function, *file; /* copies, since a report may be reading after tally_free() */
    uint32_t stack_depth;

    /* For inspect/registry.c. */
    _Atomic uint32_t references; /* the owner's, and one for each report that has yet to read it */
    _Atomic(struct profile *) next;
    struct profile *previous, *next_ended;

    /* For resize_log.c, under its lock. */
    uint64_t resizes[TALLY_RESERVATION + 1], entries_moved;
    struct resize_log *logs[TALLY_RECENT_RESIZES]; /* newest first */

    _Atomic uint64_t bytes; /* of this, the logs and the histograms' buckets */
    _Atomic uint64_t deepest, most_buckets, max_reserve;
    struct write_statistics shared;
    struct pause_histogram resize_pauses, lock_waits;
    uintptr_t stack[];
};

static inline struct profile *table_profile(const tally_table *table)
{
    return table->policy->profile;
}

/* Gives a profile to a new table that no other thread has seen. `caller` is the return address of
 * the call that made it. False for lack of memory. */
bool tally_profile_attach(tally_table *table, uint64_t weight, uintptr_t caller);

/* Frees it, apart from its logs. */
void tally_profile_detach(tally_table *table);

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

/* Records a wait for a chain, unless `began` is 0. It may call the program, so no lock may be held.
 */
void tally_pause_end_lock_wait(const tally_table *table, uint64_t began);

/* Nanoseconds of resizing that the thread has done in its current call. */
extern INTERNAL THREAD_LOCAL uint64_t tally_resize_share;

/* Records that as one pause, on the same terms. */
void tally_pause_end_share(const tally_table *table);

#endif
