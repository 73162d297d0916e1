/* Where a format gets its snapshots. It never sees a table. */
#ifndef TALLY_STATS_FORMAT_SOURCE_H
#define TALLY_STATS_FORMAT_SOURCE_H

#include <tally/tracking.h>

struct snapshot_source {
    const tally_process_snapshot *process;

    /* Shows the tables to `visit`, one at a time so that a million need no more memory than one,
     * until it returns false. Returns TALLY_OK either way, or TALLY_NO_MEMORY. */
    tally_status (*each)(const void *tables, tally_snapshot_visit_fn *visit, void *context);
    const void *tables;

    bool one_table; /* the report is on a table that was asked for, and not on all there are */
    bool detailed;  /* TALLY_DETAILED was asked for */
};

/* Shows the source's tables to `render`, which returns false for lack of memory. That ends the
 * walk with TALLY_NO_MEMORY. */
tally_status tally_source_render(const struct snapshot_source *source,
                                 tally_snapshot_visit_fn *render, void *context);

#endif
