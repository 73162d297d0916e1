/* Snapshots of a target, checked so that they are safe to pass to any format. */
#ifndef TALLY_TOP_SNAPSHOTS_H
#define TALLY_TOP_SNAPSHOTS_H

#include "listing.h"

#include "inspect/statistics.h"

#include <tally/tracking.h>

enum reading { WAS_READ, WAS_FREED, WAS_UNREADABLE };

/* If everything but the chains can be read, this succeeds and sets statistics.stale. NO_CHAINS
 * leaves out the recent resizes and the percentiles of pauses as well as the chains. */
enum reading snapshot_of_table(const struct target *target, struct found_table table,
                               enum chain_effort effort, tally_snapshot *out);

/* These return false if something could not be read. */
bool snapshot_of_process(const struct target *target, tally_process_snapshot *out);
bool snapshots_of_freed(const struct target *target, tally_snapshot_visit_fn *visit, void *context);

#endif
