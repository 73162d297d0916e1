/* What a tracked table has besides. Its `policy` is the copy in its profile, which points here. */
#ifndef TALLY_LIB_TABLE_PROFILE_H
#define TALLY_LIB_TABLE_PROFILE_H

#include "table/pauses.h"
#include "table/write_statistics.h"

#include <sys/queue.h>
#include <tally/snapshot.h>

/* Under a lower max_bytes a table is never sampled, and if named does without resize logs and
 * histogram buckets. Watching a table must not noticeably change what it can hold. */
enum { ROOMY_LIMIT = 256 << 10 };

struct profile {
    struct policy policy;
    const struct policy *untracked_policy;
    tally_table *table;
    uint64_t weight;
    uint64_t family;             /* a hash of the name, or else of the origin */
    const char *function, *file; /* copies, since a report may be reading after tally_free() */
    uint32_t stack_depth;

    /* Under the process lock. */
    uint32_t references; /* the owner's, and one for each report that has yet to read the table */
    LIST_ENTRY(profile) peers;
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

static inline void raise_to(_Atomic uint64_t *highest, uint64_t value)
{
    uint64_t seen = relaxed_load(highest);
    while (seen < value && !atomic_compare_exchange_weak(highest, &seen, value)) {
    }
}

/* Tracks a new table that no other thread has seen. `caller` is the return address of the call that
 * made it. Only a named table can fail: a sample that cannot be had is counted as dropped. */
tally_status tally_track(tally_table *table, uint64_t weight, uint64_t capacity, uintptr_t caller);

/* For tally_free(), once the helper is shut out. */
void tally_profile_end(struct profile *profile);

/* Drops a reference. The last frees the profile and the table's own memory. */
void tally_profile_release(struct profile *profile);

/* Zeroed memory that counts among the table's bytes, or NULL. For what it can do without. */
void *tally_profile_allocate(struct profile *profile, size_t bytes);
void tally_profile_refund(struct profile *profile, size_t bytes);

/* 0 clears the reservation. */
static inline void profile_note_reservation(const tally_table *table, uint64_t capacity)
{
    struct profile *profile = table_profile(table);
    if (profile && capacity == 0)
        relaxed_store(&profile->max_reserve, 0);
    else if (profile)
        raise_to(&profile->max_reserve, capacity);
}

#endif
