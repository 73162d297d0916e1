/* Snapshots of a target, fit for any format. */
#ifndef TALLY_TOP_SNAPSHOTS_H
#define TALLY_TOP_SNAPSHOTS_H

#include "listing.h"

#include "inspect/statistics.h"

#include <tally/tracking.h>

enum reading { WAS_READ, WAS_FREED, WAS_UNREADABLE };

/* If only the chains cannot be read, the snapshot is `stale`. NO_CHAINS also does without the
 * recent resizes and the percentiles of pauses. */
enum reading snapshot_of_table(const struct target *target, struct found_table table,
                               enum chain_effort effort, tally_snapshot *out);

/* These return false if something could not be read. For a core, list its tables first. */
bool snapshot_of_process(const struct target *target, tally_process_snapshot *out);
bool snapshots_of_freed(const struct target *target, tally_snapshot_visit_fn *visit, void *context);

#endif
