/* Names, numbers, times and findings as a person reads them. */
#ifndef TALLY_STATS_FORMAT_TEXT_WORDS_H
#define TALLY_STATS_FORMAT_TEXT_WORDS_H

#include <stdio.h>
#include <tally/snapshot.h>

/* Control characters are escaped, so that a name can neither fake a line nor drive a terminal. */
void tally_text_escaped(FILE *out, const char *bytes);

/* An identifier, with spaces for its underscores. */
void tally_text_words(FILE *out, const char *identifier);

void tally_text_diagnosis(FILE *out, const tally_diagnosis *diagnosis);

struct numeral {
    char text[16];
};

/* Such as "512 B" or "28.0 MiB". */
struct numeral tally_text_bytes(double bytes);

/* Exact up to five digits, and then such as "250k" or "1.20M". */
struct numeral tally_text_count(double count);

/* Writes `before`, and then the time in a unit that fits it. */
void tally_text_time(FILE *out, const char *before, double seconds);

/* Nothing for an empty histogram. */
void tally_text_pauses(FILE *out, const char *name, const tally_histogram *pauses);

#endif
