/* Reports on live tables, for people and for programs. */
#ifndef TALLY_REPORT_H
#define TALLY_REPORT_H

#include <stdio.h>
#include <tally/table.h>

typedef enum tally_format {
    TALLY_TEXT,       /* for a person */
    TALLY_JSON,       /* every figure */
    TALLY_PROMETHEUS, /* the text exposition format, with tables of one name merged */
    TALLY_PPROF       /* a profile of capacity by creation stack */
} tally_format;

/* Writes a report on a table and flushes the stream. It holds up no other call on the table.
 * Returns TALLY_OK, TALLY_INVALID, TALLY_NO_MEMORY, TALLY_IO_ERROR, or TALLY_UNSUPPORTED for a
 * format that this build leaves out. */
TALLY_API tally_status tally_report(const tally_table *table, tally_format format, FILE *stream);

#endif
