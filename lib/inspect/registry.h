/* The list of tracked tables, and what is remembered of those that have been freed. */
#ifndef TALLY_LIB_INSPECT_REGISTRY_H
#define TALLY_LIB_INSPECT_REGISTRY_H

#include "base/compiler.h"

#include <stdatomic.h>
#include <tally/tracking.h>

struct profile;

void tally_registry_add(struct profile *profile);

/* Takes the table's last snapshot, remembers it, and shows it to the program. */
void tally_registry_end(struct profile *profile);

/* Drops a reference. The last frees the profile and the table's own memory. */
void tally_registry_release(struct profile *profile);

/* For a sample that is about to be promoted: see table/tracking.h. */
void tally_registry_drop_weight(struct profile *profile);

/* tally_each_tracked() with TALLY_ENDED, for a reader that keeps the counters and so must never see
 * a family's total fall. Some of the snapshots that are `ended` hold only counters. */
tally_status tally_registry_export(unsigned flags, tally_snapshot_visit_fn *visit, void *context);

/* A profile is on the list of its family, modulo their number. */
enum { REGISTRY_LISTS = 2048 };

extern INTERNAL struct registry_list {
    _Atomic(struct profile *) live;
} tally_registry_lists[REGISTRY_LISTS];

extern INTERNAL _Atomic uint64_t tally_tracked_count;

#endif
