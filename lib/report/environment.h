/* The TALLY_ environment variables. */
#ifndef TALLY_LIB_REPORT_ENVIRONMENT_H
#define TALLY_LIB_REPORT_ENVIRONMENT_H

#include <limits.h>
#include <tally/report.h>

#define SHORTEST_INTERVAL 0.001
#define LONGEST_INTERVAL 1e9

struct settings {
    int64_t sample_rate;       /* -1 if it is not set */
    tally_schedule schedule;   /* its path is NULL for no reports, and otherwise the one below */
    bool signal_replaces_exit; /* a report on the signal cancels the one at exit */
    char path[PATH_MAX];
};

void tally_complain_of_reports(const char *reason);

/* Changes nothing, but writes a line to stderr for each bad value. */
void tally_settings_read(struct settings *settings);

/* Reads them once, and gives the sampler its rate. */
const struct settings *tally_settings(void);

/* Whether the signal can be caught and returned from, and nothing handles it. */
bool tally_signal_is_free(int signal);

#endif
