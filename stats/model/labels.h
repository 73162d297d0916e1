/* A snapshot's strings, which may hold any bytes, made fit for a report. */
#ifndef TALLY_STATS_MODEL_LABELS_H
#define TALLY_STATS_MODEL_LABELS_H

#include <tally/snapshot.h>

/* Valid UTF-8, with U+FFFD for each byte that was not. */
struct label {
    char text[3 * TALLY_MAX_NAME_LENGTH + 1];
};

/* Each returns label->text. `bytes` is cut off at TALLY_MAX_NAME_LENGTH. */
const char *tally_label(struct label *label, const char *bytes);

/* The table's name, or else its origin as function@file:line. */
const char *tally_table_label(struct label *label, const tally_snapshot *table);

#endif
