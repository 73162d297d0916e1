#include <tally/report.h>

#include "table.h"
#include "text.h"

tally_status tally_report(const tally_table *table, tally_format format, FILE *stream)
{
    if (!stream || (unsigned)format > TALLY_PPROF)
        return TALLY_INVALID;
    if (!table || format != TALLY_TEXT)
        return TALLY_UNSUPPORTED;
    tally_statistics statistics;
    tally_statistics_get(table, NULL, &statistics);
    return tally_text_write(stream, table->policy->name, &statistics);
}
