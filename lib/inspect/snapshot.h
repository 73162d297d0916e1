/* Filling a table's snapshot. */
#ifndef TALLY_LIB_INSPECT_SNAPSHOT_H
#define TALLY_LIB_INSPECT_SNAPSHOT_H

#include "inspect/statistics.h"

#include <tally/snapshot.h>

/* *out must be all zeros. Returns as tally_snapshot_get() does. */
tally_status tally_snapshot_fill(const struct observer *observer, const tally_table *table,
                                 enum chain_effort effort, tally_snapshot *out);

#endif
