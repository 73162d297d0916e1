/* Bounding the most entries that a tracked table has held, with no shared write for each add.
 *
 * Each writer has credit for a few adds. Its own removes earn credit back, up to an allowance, and
 * when it runs out it takes a census. Between one census and the next the table can then gain no
 * more than the allowance for each writer, whichever threads do the removing. */
#ifndef TALLY_LIB_TABLE_PEAK_H
#define TALLY_LIB_TABLE_PEAK_H

#include "table/profile.h"

/* Takes that census, and returns the allowance, which never falls. */
int32_t tally_peak_measure(struct profile *profile);

/* `stripes` is how many threads have counters of their own. */
uint64_t tally_peak_bound(const struct profile *profile, uint64_t stripes);

#endif
