/* The columns of the list: what each shows, and which of them fit. */
#ifndef TALLY_TOP_COLUMNS_H
#define TALLY_TOP_COLUMNS_H

#include "outline.h"

struct visible_lines {
    const struct line *lines;
    size_t count;
    size_t selected; /* an index into `lines` */
    bool with_pid, with_count;
    bool marks_ended; /* mark the tables of ended processes; false if all have ended */
};

/* Draws the titles on line `top` of the screen, and the visible lines below them. */
void columns_draw(int top, const struct visible_lines *visible);

#endif
