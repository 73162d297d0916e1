/* Reports on a signal, at intervals and at exit. */
#ifndef TALLY_LIB_REPORT_REPORTER_H
#define TALLY_LIB_REPORT_REPORTER_H

/* On the way to each new table: takes up what the environment asks for, once. */
void tally_reporter_prepare(void);

#endif
