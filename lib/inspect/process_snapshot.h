/* The figures that belong to no table. */
#ifndef TALLY_LIB_INSPECT_PROCESS_SNAPSHOT_H
#define TALLY_LIB_INSPECT_PROCESS_SNAPSHOT_H

#include "inspect/beacon.h"

#include <tally/snapshot.h>

/* `pid` is as in /proc, for the names of threads. It is NULL for a process that is not running. */
void tally_process_snapshot_fill(const struct process_state *state, uint64_t now, const char *pid,
                                 tally_process_snapshot *out);

/* Asks the system for the names of the threads that have stalled for long enough to be a finding.
 * A name stays empty if there is no answer. */
void tally_stalls_name(const char *process, tally_process_snapshot *out);

#endif
