/* Noticing an environment variable that was meant to be one of ours. */
#ifndef TALLY_LIB_REPORT_SPELLING_H
#define TALLY_LIB_REPORT_SPELLING_H

#include <stdbool.h>
#include <stddef.h>

/* Writes a line to stderr for each that resembles one of `names` without being it. Returns whether
 * there was any. */
bool tally_mention_misspellings(const char *const *names, size_t count);

#endif
