/* What a tracked table has done in about the last ten seconds.
 *
 * Time is cut into periods of two seconds. The first event of a period leaves a mark: a copy of the
 * table's running totals. An observer takes the oldest mark of the last five periods from the
 * totals as they are now. So nothing has to run for an idle table's figures to fall to zero, and an
 * observer writes nothing, and can work on a copy of the memory. */
#ifndef TALLY_LIB_TABLE_RECENT_H
#define TALLY_LIB_TABLE_RECENT_H

#include "table/profile.h"

#define PERIOD (2 * SECOND)

/* Counted from 1, so that 0 can stand for none. */
static inline uint64_t period_at(uint64_t time)
{
    return time / PERIOD + 1;
}

/* Call it before counting an event. `now` may be coarse. */
void tally_recent_touch(struct profile *profile, uint64_t now);

/* The same, for one add or remove that has already been counted. */
void tally_recent_touch_after(struct profile *profile, uint64_t now, enum activity counted);

/* Eight bits tell chains apart well enough to find those with a fifth of the samples. */
enum { NO_CHAIN = 0 };

static inline uint8_t chain_sample(const struct tally_head *head)
{
    return (uint8_t)(1 + tally_mix(as_bits(head), 0) % UINT8_MAX);
}

/* Keeps a collision among the latest few, with the chain to blame for it or NO_CHAIN. */
void tally_recent_sample(struct profile *profile, uint8_t chain);

/* Fills in `recent`, `hot_chains` and `hot_collisions` as of the time `now`. */
void tally_recent_read(const struct profile *profile, uint64_t now, tally_snapshot *out);

#endif
