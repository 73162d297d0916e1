/* Reports on this process. */
#ifndef TALLY_LIB_REPORT_REPORT_H
#define TALLY_LIB_REPORT_REPORT_H

#include <tally/report.h>

/* tally_report_with(), with Prometheus's `process` label, which may be empty. */
tally_status tally_report_labelled(const tally_table *table, tally_format format, unsigned flags,
                                   const char *label, FILE *stream);

#endif
