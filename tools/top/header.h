/* The lines above the list: which processes these are, their totals, and what needs attention. */
#ifndef TALLY_TOP_HEADER_H
#define TALLY_TOP_HEADER_H

#include "followed.h"
#include "outline.h"

/* Draws the most important lines, up to `room` of them, and returns how many. */
int header_draw(const struct followed *followed, const struct monitor *monitor, enum order order,
                int room);

#endif
