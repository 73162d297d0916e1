/* One function for each format. Each counts on the C locale, leaves stream errors to its caller,
 * and returns TALLY_OK or TALLY_NO_MEMORY. A new one also goes in the list in formats.c. */
#ifndef TALLY_STATS_FORMAT_WRITERS_H
#define TALLY_STATS_FORMAT_WRITERS_H

#include "format/source.h"

#include <stdio.h>

typedef tally_status format_writer_fn(const struct snapshot_source *source, FILE *out);

format_writer_fn tally_write_text, tally_write_json, tally_write_prometheus, tally_write_pprof;

#endif
