/* The first screen: the outline's lines, one of which is selected. */
#ifndef TALLY_TOP_LIST_H
#define TALLY_TOP_LIST_H

#include "outline.h"

struct list {
    struct outline outline;
    size_t selected, first_shown;

    /* Once the user has moved the selection, it follows that table or group as the lines are
     * reordered. */
    char *followed_label;        /* NULL until the selection is moved */
    struct row_key followed_key; /* with NO_TARGET for a group */
    bool followed_has_ended;
};

/* Rebuilds the lines. Call it after each refresh of the monitor, and each change to the outline's
 * settings. */
void list_arrange(struct list *list, const struct monitor *monitor);

/* NULL if there are no lines. */
const struct line *list_selection(const struct list *list);

void list_move(struct list *list, long lines);

/* Selects the first line. The selection then stays at the top, whichever table is sorted there. */
void list_rewind(struct list *list);

/* Opens or closes the group that the selection is on or in, if any, and selects the group's
 * line. */
void list_set_open(struct list *list, const struct monitor *monitor, bool is_open);

/* Draws on the lines of the screen from `top` up to, but not including, `bottom`. */
void list_draw(struct list *list, const struct monitor *monitor, int top, int bottom);

void list_free(struct list *list);

#endif
