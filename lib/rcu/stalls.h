/* Which threads are holding up freeing. Each says so in its `struct reader`, so that an observer
 * needs only those and the time, and can work on a copy of them. */
#ifndef TALLY_LIB_RCU_STALLS_H
#define TALLY_LIB_RCU_STALLS_H

#include "rcu/readers.h"

#include <tally/snapshot.h>

/* Takes one thread into account in `reader` and `release`, apart from their names. `counter` is the
 * value of liburcu's counter for it. */
void tally_stalls_add(const struct reader *reader, uint64_t counter, uint64_t now,
                      tally_process_snapshot *out);

/* Asks the system for the names of the threads that have stalled for long enough to be a finding.
 * `process` is as in /proc. A name stays empty if there is no answer. */
void tally_stalls_name(const char *process, tally_process_snapshot *out);

#endif
