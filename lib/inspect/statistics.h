/* Filling tally_statistics from a table. */
#ifndef TALLY_LIB_INSPECT_STATISTICS_H
#define TALLY_LIB_INSPECT_STATISTICS_H

#include "inspect/observer.h"

#include <tally/statistics.h>

/* *out must be all zeros, and so must *previous if there was none. */
tally_status tally_statistics_fill(const struct observer *observer, const tally_table *table,
                                   const tally_statistics *previous, enum chain_effort effort,
                                   tally_statistics *out);

#endif
