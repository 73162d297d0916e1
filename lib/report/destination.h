/* The file that scheduled reports go to: its path, and which process writes it after a fork. */
#ifndef TALLY_LIB_REPORT_DESTINATION_H
#define TALLY_LIB_REPORT_DESTINATION_H

#include <limits.h>
#include <tally/table.h>

/* A path in which %p stands for the process id, and %% for %. */
struct pattern {
    char text[PATH_MAX]; /* absolute, since the program may change its directory later */
    bool has_pid;
};

/* Returns TALLY_OK, TALLY_INVALID if it is too long, or TALLY_IO_ERROR if a relative path cannot be
 * made absolute. */
tally_status tally_pattern_make(struct pattern *pattern, const char *given);

void tally_pattern_expand(const struct pattern *pattern, char path[PATH_MAX]);

/* ---- Who writes a file whose path has no %p ----
 *
 * A fork copies the schedule, but two processes must not both write one file. So it belongs to the
 * process that set the schedule. When that one has ended, as it does when a program becomes a
 * daemon, the file passes to one of the processes that it left behind. */

/* Makes this process the owner. False for lack of memory. */
bool tally_succession_begin(void);

void tally_succession_before_fork(void);
void tally_succession_in_child(void);

/* Whether this process owns the file, having taken it over now if need be. */
bool tally_succession_claim(void);

/* The same for a report at exit. A child that merely outlives its parent leaves the parent's last
 * report alone, so only one that has left the parent's session takes over at this point. */
bool tally_succession_claim_at_exit(void);

#endif
