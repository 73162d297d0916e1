/* Which process writes a report file whose path has no %p.
 *
 * A fork copies the schedule, but two processes must not take turns at one file. So it belongs to
 * the process that set the schedule. When that one has ended, as it does when a program becomes a
 * daemon, the file passes to one of the processes that it left behind. */
#ifndef TALLY_LIB_REPORT_SUCCESSION_H
#define TALLY_LIB_REPORT_SUCCESSION_H

#include <stdbool.h>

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
