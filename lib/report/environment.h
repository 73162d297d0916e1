/* The TALLY_ environment variables. */
#ifndef TALLY_LIB_REPORT_ENVIRONMENT_H
#define TALLY_LIB_REPORT_ENVIRONMENT_H

#include <limits.h>
#include <tally/report.h>

struct settings {
    int64_t sample_rate;     /* -1 if it is not set */
    tally_schedule schedule; /* its path is NULL for no reports, and otherwise the one below */
    char path[PATH_MAX];
};

/* Changes nothing, but writes a line to stderr for each bad value. */
void tally_settings_read(struct settings *settings);

/* Reads them once, on the way to the first table or before a call that overrides them. */
void tally_environment_apply(void);

#endif
