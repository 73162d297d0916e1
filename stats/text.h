/* The report for a person. */
#ifndef TALLY_STATS_TEXT_H
#define TALLY_STATS_TEXT_H

#include <stdio.h>
#include <tally/statistics.h>

tally_status tally_text_write(FILE *out, const char *name, const tally_statistics *statistics);

#endif
