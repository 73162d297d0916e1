/* When a table is tracked: from the start if it is named, sampled or large, and otherwise from when
 * it becomes large or troubled.
 *
 * Becoming large or troubled is a *promotion*. Every such table is tracked, so it stands for itself
 * alone, with a weight of 1. For the samples to give a fair estimate of the rest, a sample must be
 * checked for promotion just as an untracked table is, and drop its weight if it qualifies.
 *
 * Only a thread inside a call on the table may begin tracking it. The helper may not, since
 * tally_free() could run at the same time. */
#ifndef TALLY_LIB_TABLE_TRACKING_H
#define TALLY_LIB_TABLE_TRACKING_H

#include "table/profile.h"

/* A thread checks whether an untracked table has become large after this many adds and removes. */
enum { WRITES_BETWEEN_LOOKS = 1024 };

/* `sample_rate` is 0 unless the table is a sample. `caller` is the return address of the call that
 * is making the table, or 0 if that is over. False for lack of memory, or if another thread has
 * begun already. */
bool tally_tracking_begin(tally_table *table, tally_reason reason, uint32_t sample_rate,
                          uintptr_t caller);

/* For tally_free(). */
void tally_tracking_end(const struct profile *profile);

/* Whether it is untracked or only a sample. */
static inline bool table_may_be_promoted(const tally_table *table)
{
    const struct profile *profile = table_profile(table);
    return !profile || atomic_load(&profile->reason) == TALLY_SAMPLED;
}

void tally_track_if_large(const tally_table *table);
void tally_track_as_troubled(const tally_table *table);

bool tally_table_is_large(const tally_table *table);

#endif
