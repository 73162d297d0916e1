/* The live view: the terminal, its keys, and when to refresh. */
#ifndef TALLY_TOP_SCREEN_H
#define TALLY_TOP_SCREEN_H

#include "followed.h"

/* Runs until the user quits, refreshing every `interval` nanoseconds. Returns false at once, having
 * shown nothing, unless the output is a terminal that can position its cursor. */
bool screen_run(struct followed *followed, uint64_t interval);

#endif
