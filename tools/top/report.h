/* One report on several targets, in any of the library's formats. */
#ifndef TALLY_TOP_REPORT_H
#define TALLY_TOP_REPORT_H

#include "target.h"

#include <tally/report.h>

/* `flags` may have TALLY_DETAILED and TALLY_ENDED. Complains and returns false if the report could
 * not be written, or lacks something that could not be read. */
bool report_write(const struct targets *targets, tally_format format, unsigned flags, FILE *out);

#endif
