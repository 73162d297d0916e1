/* What is remembered of tracked tables that have been freed: one summary for each family, which is
 * the tables of one name, or the unnamed ones of one origin. The registry's lock guards all this.
 */
#ifndef TALLY_LIB_INSPECT_FREED_H
#define TALLY_LIB_INSPECT_FREED_H

#include "base/compiler.h"

#include <tally/snapshot.h>

/* The name of the summary of families that have been forgotten. */
#define OTHERS_NAME "(other)"

struct freed_summary {
    struct freed_summary *newer, *older; /* by when the family last had a table freed */
    struct freed_summary *next;          /* on a list of the index, or of spares */
    uint64_t family;
    bool permanent;
    tally_snapshot snapshot;
};

extern INTERNAL struct freed_tables {
    struct freed_summary *oldest, *newest;
    size_t count;
    tally_snapshot others; /* unused while its `tables` is 0 */
} tally_freed;

/* These two are called without the lock, before and after tally_freed_remember(). The first returns
 * NULL if no memory is needed, or if there is none. */
struct freed_summary *tally_freed_spare_new(void);
void tally_freed_spares_free(struct freed_summary *spares);

typedef bool family_lives_fn(uint64_t family);

/* Adds a table's last snapshot to its family's summary, and the counters of `carried` unless that
 * is NULL. It may take from *spares and add to it. */
void tally_freed_remember(uint64_t family, const tally_snapshot *last,
                          const tally_snapshot *carried, family_lives_fn *lives,
                          struct freed_summary **spares);

/* Copies at most tally_freed.count + 1 snapshots, and returns how many. It needs no lock while the
 * registry is frozen. */
size_t tally_freed_copy(tally_snapshot *out);

#endif
