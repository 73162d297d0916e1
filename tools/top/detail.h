/* The second screen: all that is known of one table. */
#ifndef TALLY_TOP_DETAIL_H
#define TALLY_TOP_DETAIL_H

#include "watch.h"

struct detail_screen {
    const struct target *target; /* NULL while the screen is closed */
    struct found_table table;
    char *text; /* lines that each end in a null byte; the last that could be read */
    size_t text_bytes;
    enum reading reading;
    long first_shown;
};

void detail_open(struct detail_screen *detail, const struct row *row);
void detail_refresh(struct detail_screen *detail);
void detail_draw(struct detail_screen *detail);
void detail_close(struct detail_screen *detail);

#endif
