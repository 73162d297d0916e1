/* What a tracked table has done in about the last ten seconds.
 *
 * Time is cut into periods of two seconds. The first writer to read the clock in a period saves a
 * checkpoint: a copy of the table's running totals. An observer subtracts the oldest checkpoint of
 * the last five periods from the totals as they are now. So nothing has to run for an idle table's
 * figures to fall to zero. An observer writes nothing, and can work on a copy of the memory. */
#ifndef TALLY_LIB_TABLE_RECENT_H
#define TALLY_LIB_TABLE_RECENT_H

#include "table/profile.h"

/* Saves a checkpoint if this period has none. Call it before adding to one of the totals. `now` may
 * be from tally_coarse_now(). */
void tally_recent_touch(struct profile *profile, uint64_t now);

/* The same, after an add or a remove has been counted. It takes that one out of the checkpoint, so
 * `counted` is ADDS_MADE or REMOVES_MADE. */
void tally_recent_touch_after(struct profile *profile, uint64_t now, enum activity counted);

/* Fills in `recent`, `hot_collisions`, `lock_wait` and `throttled` as of the time `now`. */
void tally_recent_read(const struct profile *profile, uint64_t now, tally_snapshot *out);

#endif
