/* The figures that belong to no table. */
#ifndef TALLY_LIB_INSPECT_PROCESS_SNAPSHOT_H
#define TALLY_LIB_INSPECT_PROCESS_SNAPSHOT_H

#include <tally/snapshot.h>

void tally_process_snapshot_fill(tally_process_snapshot *out);

#endif
