/* The first screen: a row for each table. */
#ifndef TALLY_TOP_LIST_H
#define TALLY_TOP_LIST_H

#include "watch.h"

struct list_screen {
    enum order order;
    const struct row **rows; /* the watch's, in that order */
    size_t count;
    size_t selected, first_shown;

    /* Once the selection has been moved, it stays with its table as the rows change places. */
    const struct target *followed_target;
    uint64_t followed_id;
};

/* After each refresh of the watch, and each change of order. */
void list_arrange(struct list_screen *list, const struct watch *watch);

void list_move(struct list_screen *list, long rows);
void list_draw(struct list_screen *list, const struct watch *watch);

#endif
