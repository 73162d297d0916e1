/* The columns of the list: what each shows, and which of them fit. */
#ifndef TALLY_TOP_COLUMNS_H
#define TALLY_TOP_COLUMNS_H

#include "outline.h"

struct visible_lines {
    const struct line *lines;
    size_t count;
    size_t selected; /* among these */
    bool with_pid, with_count;
    bool marks_ended; /* tables of processes that have ended, since others have not */
};

/* The titles on line `top` of the screen, and the lines below them. */
void columns_draw(int top, const struct visible_lines *visible);

#endif
