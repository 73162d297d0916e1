#include "detail.h"

#include "messages.h"
#include "paint.h"
#include "symbols.h"

#include "format/text_table.h"
#include "format/text_words.h"
#include "model/figures.h"

#include <curses.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define FINDING "  Finding: "

/* ---- The text ---- */

/* What follows a call may belong to the next line or function, so this names the byte before. */
static void write_frame(struct image *image, uint64_t return_address, FILE *out)
{
    struct frame frame;
    const bool named = symbols_find(image, return_address - 1, &frame);
    fputs("    ", out);
    tally_text_escaped(out, named ? frame.function : "??");
    if (named && *frame.file) {
        fputs(" at ", out);
        tally_text_escaped(out, basename(frame.file));
        fprintf(out, ":%d", frame.line);
    }
    uint64_t within;
    fputs(" (", out);
    tally_text_escaped(out, symbols_module(image, return_address - 1, &within));
    fprintf(out, "+%#" PRIx64 ")\n", within);
}

/* Findings come first, and are left for the screen to wrap. */
static void write_details(const struct target *target, tally_snapshot *table, FILE *out)
{
    tally_text_title(out, table);
    for (uint32_t i = 0; i < table->diagnosis.count; i++) {
        const tally_finding *finding = &table->diagnosis.findings[i];
        fputs(FINDING, out);
        tally_text_words(out, tally_fault_names[finding->fault]);
        fprintf(out, "\n    %s\n    %s\n", finding->evidence, finding->remedy);
    }
    table->diagnosis.count = 0;
    tally_text_figures(out, table, true);
    if (!table->tracked)
        fputs("  It is not tracked, so it keeps no resizes, pauses or stack. A named table does.\n",
              out);
    else if (table->stack_depth > 0)
        fputs("  stack          at creation, innermost call first\n", out);
    for (uint64_t i = 0; i < table->stack_depth; i++)
        write_frame(target->image, table->stack[i], out);
}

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
    write_details(detail->target, &table, out);
    fclose(out);
    for (char *end = allocated(detail->text); (end = strchr(end, '\n'));)
        *end++ = '\0';
}

void detail_close(struct detail_screen *detail)
{
    free(detail->text);
    *detail = (struct detail_screen){0};
}

/* ---- Drawing ---- */

static enum style style_of(const char *line)
{
    return strncmp(line, FINDING, strlen(FINDING)) == 0 ? ALARMING : *line == ' ' ? PLAIN : STRONG;
}

/* Wraps the text, and draws `room` lines of it. Returns how many there are in all. */
static long draw_text(const struct detail_screen *detail, int room)
{
    const int hanging = COLS >= 30 ? 4 : 0;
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
