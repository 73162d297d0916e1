/* Snapshots in, bytes out, in any of the formats that this build has. */
#ifndef TALLY_STATS_FORMAT_FORMATS_H
#define TALLY_STATS_FORMAT_FORMATS_H

#include "format/source.h"

#include <tally/report.h>

/* TALLY_OK, TALLY_INVALID or TALLY_UNSUPPORTED. */
tally_status tally_format_check(tally_format format, unsigned flags);

/* Writes a report, the same in every locale, and flushes the stream. The format must have passed
 * the check. Returns TALLY_OK, TALLY_NO_MEMORY, or TALLY_IO_ERROR with errno set. */
tally_status tally_format_write(tally_format format, const struct snapshot_source *source,
                                FILE *out);

#endif
