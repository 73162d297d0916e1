/* The summary that opens the text report. It has a row for the live tables of each name, or for
 * the unnamed ones of each origin, and another row for the freed ones. */
#ifndef TALLY_STATS_FORMAT_TEXT_SUMMARY_H
#define TALLY_STATS_FORMAT_TEXT_SUMMARY_H

#include "format/source.h"

#include <stdio.h>

enum { WORST_TABLES = 10 };

struct summary {
    struct summary_row *rows; /* worst first */
    size_t row_count, room;
    uint64_t snapshots;

    /* The worst tables, in order, and no two of one row. */
    struct worst_table {
        size_t row; /* only while gathering */
        const struct process_source *process;
        tally_snapshot *snapshot;
    } worst[WORST_TABLES];
    size_t worst_count;
};

/* Returns TALLY_OK or TALLY_NO_MEMORY. Either way, free the summary afterwards. */
tally_status tally_summary_gather(struct summary *summary, const struct snapshot_source *source);
void tally_summary_free(struct summary *summary);

/* Unless `detailed`, one row sums all but the worst. */
void tally_summary_write(FILE *out, const struct summary *summary, bool detailed);

#endif
