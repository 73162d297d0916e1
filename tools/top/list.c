#include "list.h"

#include "columns.h"
#include "messages.h"
#include "paint.h"

#include <stdlib.h>
#include <string.h>

/* ---- The selection ---- */

/* The selection stays on the same table or group if that still has a line. Otherwise it goes to the
 * first line with the same label, if there is one. */
void list_arrange(struct list *list, const struct monitor *monitor)
{
    const struct outline *outline = &list->outline;
    outline_arrange(&list->outline, monitor);
    list->selected = min_u64(list->selected, max_u64(outline->count, 1) - 1);
    bool met_label = false;
    for (size_t i = 0; list->followed_label && i < outline->count; i++) {
        const struct line *line = &outline->lines[i];
        if (strcmp(line->row->label, list->followed_label) != 0)
            continue;
        const bool is_same = line_is_group(line)
                                 ? list->followed_key.target == NO_TARGET &&
                                       line->row->has_ended == list->followed_has_ended
                                 : row_compare_keys(line->row->key, list->followed_key) == 0;
        if (is_same || !met_label)
            list->selected = i;
        met_label = true;
    }
}

const struct line *list_selection(const struct list *list)
{
    return list->outline.count > 0 ? &list->outline.lines[list->selected] : NULL;
}

void list_rewind(struct list *list)
{
    free(list->followed_label);
    list->followed_label = NULL;
    list->selected = 0;
}

void list_move(struct list *list, long lines)
{
    const long wanted = (long)list->selected + lines;
    list_rewind(list);
    if (list->outline.count == 0 || (lines < 0 && wanted <= 0))
        return;
    list->selected = min_u64((uint64_t)wanted, list->outline.count - 1);
    const struct line *line = &list->outline.lines[list->selected];
    list->followed_label = allocated(strdup(line->row->label));
    list->followed_key = line_is_group(line) ? (struct row_key){NO_TARGET, 0} : line->row->key;
    list->followed_has_ended = line->row->has_ended;
}

void list_set_open(struct list *list, const struct monitor *monitor, bool is_open)
{
    const struct line *line = list_selection(list);
    if (!line || line->role == LONE_TABLE)
        return;
    list_move(list, 0);
    list->followed_key.target = NO_TARGET;
    outline_set_open(&list->outline, line->row->label, is_open);
    list_arrange(list, monitor);
}

/* ---- Drawing ---- */

static bool has_groups(const struct outline *outline)
{
    for (size_t i = 0; i < outline->count; i++) {
        if (line_is_group(&outline->lines[i]))
            return true;
    }
    return false;
}

void list_draw(struct list *list, const struct monitor *monitor, int top, int bottom)
{
    const struct outline *outline = &list->outline;
    if (bottom <= top)
        return;
    const size_t shown = min_u64((size_t)(bottom - top - 1), outline->count);
    list->first_shown = min_u64(min_u64(list->first_shown, list->selected), outline->count - shown);
    if (shown > 0 && list->selected >= list->first_shown + shown)
        list->first_shown = list->selected + 1 - shown;

    columns_draw(top, &(struct visible_lines){
                          .lines = shown > 0 ? &outline->lines[list->first_shown] : NULL,
                          .count = shown,
                          .selected = list->selected - list->first_shown,
                          .with_pid = monitor->processes > 1,
                          .with_count = has_groups(outline),
                          .marks_ended = monitor->alive > 0,
                      });
    if (outline->count == 0)
        paint_line(top + 1, PLAIN,
                   monitor->row_count > 0 ? "No table matches the filter."
                                          : "There are no tables at the moment.");
}

void list_free(struct list *list)
{
    outline_free(&list->outline);
    free(list->followed_label);
}
