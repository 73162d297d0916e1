/* Reports on a signal, at intervals and at exit. */
#ifndef TALLY_LIB_REPORT_REPORTER_H
#define TALLY_LIB_REPORT_REPORTER_H

#include <tally/report.h>

#define SHORTEST_INTERVAL 0.001
#define LONGEST_INTERVAL 1e9

/* Unlike the public call, this does not read the environment first. */
tally_status tally_reporter_set(const tally_schedule *schedule);

/* Whether the signal can be caught and returned from, and the program has no handler for it. */
bool tally_signal_is_free(int signal);

/* Starts the thread that a fork left behind, if there is one to start. */
void tally_reporter_resume(void);

#endif
