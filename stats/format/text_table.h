/* One table's part of the text report. */
#ifndef TALLY_STATS_FORMAT_TEXT_TABLE_H
#define TALLY_STATS_FORMAT_TEXT_TABLE_H

#include <stdio.h>
#include <tally/snapshot.h>

/* Which table it is, and what it stands for. */
void tally_text_title(FILE *out, const tally_snapshot *table);

/* Its sizes, calls, bucket chart, resizes, pauses and findings. */
void tally_text_figures(FILE *out, const tally_snapshot *table, bool detailed);

#endif
