#include "detail.h"

#include "messages.h"
#include "paint.h"
#include "report.h"

#include <curses.h>
#include <stdlib.h>
#include <string.h>

void detail_open(struct detail_screen *detail, const struct row *row)
{
    *detail = (struct detail_screen){.target = row->target, .table = row->table};
    detail_refresh(detail);
}

void detail_refresh(struct detail_screen *detail)
{
    tally_snapshot table;
    detail->reading = snapshot_of_table(detail->target, detail->table, SOME_CHAINS, &table);
    if (detail->reading != WAS_READ)
        return;
    free(detail->text);
    FILE *out = allocated(open_memstream(&detail->text, &detail->text_bytes));
    report_one_table(detail->target, &table, out);
    fclose(out);
    for (char *end = allocated(detail->text); (end = strchr(end, '\n'));)
        *end++ = '\0';
}

void detail_close(struct detail_screen *detail)
{
    free(detail->text);
    *detail = (struct detail_screen){0};
}

static enum style style_of(const char *line)
{
    return strncmp(line, "  Finding:", 10) == 0 ? ALARMING : *line == ' ' ? PLAIN : STRONG;
}

/* Wraps the text, and draws `room` lines of it. Returns how many there are in all. */
static long draw_text(const struct detail_screen *detail, int room)
{
    const int hanging = COLS >= 30 ? 6 : 0;
    long count = 0;
    for (size_t at = 0; at < detail->text_bytes; at += strlen(detail->text + at) + 1) {
        char *rest = detail->text + at;
        const enum style style = style_of(rest);
        for (int indent = 0; *rest; indent = hanging, count++) {
            const size_t length = paint_fit(rest, COLS - indent);
            const long line = count - detail->first_shown;
            if (line >= 0 && line < room) {
                char *part = allocated(strndup(rest, length));
                paint_text((int)line, indent, COLS, style, part);
                free(part);
            }
            rest += length + strspn(rest + length, " ");
        }
    }
    return count;
}

void detail_draw(struct detail_screen *detail)
{
    const int room = LINES > 1 ? LINES - 1 : 1;
    const long count = draw_text(detail, 0);
    if (detail->first_shown > count - room)
        detail->first_shown = count - room;
    if (detail->first_shown < 0)
        detail->first_shown = 0;
    draw_text(detail, room);

    const char *news = !target_is_alive(detail->target) ? "The process has ended.  "
                       : detail->reading == WAS_FREED   ? "The table has been freed.  "
                       : detail->reading != WAS_READ    ? "The table cannot be read just now.  "
                                                        : "";
    paint_line(room, *news ? ALARMING : HEADING, "%sq quit  Enter back%s", news,
               detail->first_shown + room < count ? "  Down for more" : "");
}
