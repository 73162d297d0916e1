/* The lines about time in the text report. */
#ifndef TALLY_STATS_FORMAT_TEXT_TIMES_H
#define TALLY_STATS_FORMAT_TEXT_TIMES_H

#include <stdio.h>
#include <tally/snapshot.h>

/* Writes `before`, and then the time in a unit that fits it. */
void tally_text_time(FILE *out, const char *before, double seconds);

/* Nothing for an empty histogram. */
void tally_text_pauses(FILE *out, const char *name, const tally_histogram *pauses);

void tally_text_resize(FILE *out, const tally_resize *resize, bool detailed);

#endif
