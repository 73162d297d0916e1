/* When a table is tracked: from the start if it is named, sampled or large, and otherwise from when
 * it becomes large or troubled.
 *
 * Every table that becomes so is tracked, and so stands for itself alone. A sample must therefore
 * be put to the same tests at the same moments, and give up its weight if it passes one.
 *
 * Only a thread inside a call on the table may begin tracking it. The helper may not, since it
 * could be overtaken by tally_free(). */
#ifndef TALLY_LIB_TABLE_TRACKING_H
#define TALLY_LIB_TABLE_TRACKING_H

#include "table/profile.h"

/* A thread looks again at an untracked table after this many adds and removes. */
enum { WRITES_BETWEEN_LOOKS = 1024 };

/* `sample_rate` is 0 unless the table is a sample. `caller` is the return address of the call that
 * is making the table, or 0 if that is over. False for lack of memory, or if another thread has
 * begun already. */
bool tally_tracking_begin(tally_table *table, tally_reason reason, uint32_t sample_rate,
                          uintptr_t caller);

/* For tally_free(). */
void tally_tracking_end(const struct profile *profile);

/* Whether the table is one that either of the next two could change. */
static inline bool table_may_stand_out(const tally_table *table)
{
    const struct profile *profile = table_profile(table);
    return !profile || atomic_load(&profile->reason) == TALLY_SAMPLED;
}

void tally_track_if_large(const tally_table *table);
void tally_track_as_troubled(const tally_table *table);

bool tally_table_is_large(const tally_table *table);

#endif
