/* What the formats share. Each runs in the C locale, and leaves stream errors to its caller. */
#ifndef TALLY_STATS_FORMAT_FORMATS_H
#define TALLY_STATS_FORMAT_FORMATS_H

#include <tally/report.h>
#include <tally/tracking.h>

struct report {
    const tally_table *table; /* NULL for every tracked table */
    unsigned flags;
    FILE *out;
    tally_process_snapshot process;
};

/* Shows the report's tables to `render`. That returns false for lack of memory, which ends it. */
tally_status tally_report_each(const struct report *report, tally_snapshot_visit_fn *render,
                               void *context);

tally_status tally_write_text(const struct report *report);
tally_status tally_write_json(const struct report *report);
tally_status tally_write_prometheus(const struct report *report);
tally_status tally_write_pprof(const struct report *report);

/* TALLY_OK, TALLY_INVALID or TALLY_UNSUPPORTED. */
tally_status tally_format_check(tally_format format, unsigned flags);

#endif
