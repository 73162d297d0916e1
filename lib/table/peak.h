/* Bounding the most entries that a tracked table has held, with no shared write for each add.
 *
 * A writer takes a census whenever its own adds, less its own removes, have risen by the table's
 * allowance. Between one census and the next the table can then gain no more than that for each
 * writer, whichever threads do the removing. */
#ifndef TALLY_LIB_TABLE_PEAK_H
#define TALLY_LIB_TABLE_PEAK_H

#include "table/profile.h"

/* Takes that census, and sets the allowance. */
void tally_peak_measure(struct profile *profile);

/* `lines` is how many threads have counters of their own. */
uint64_t tally_peak_bound(const struct profile *profile, uint64_t lines);

#endif
