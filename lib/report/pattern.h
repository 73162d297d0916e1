/* The path of scheduled reports, in which %p stands for the process id and %% for %. */
#ifndef TALLY_LIB_REPORT_PATTERN_H
#define TALLY_LIB_REPORT_PATTERN_H

#include <limits.h>
#include <tally/table.h>

struct pattern {
    char text[PATH_MAX]; /* absolute, since the program may change its directory later */
    bool has_pid;
};

/* Returns TALLY_OK, TALLY_INVALID if it is too long, or TALLY_IO_ERROR if a relative path cannot be
 * made absolute. */
tally_status tally_pattern_make(struct pattern *pattern, const char *given);

void tally_pattern_expand(const struct pattern *pattern, char path[PATH_MAX]);

#endif
