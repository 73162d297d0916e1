#include "page.h"

#include "messages.h"
#include "paint.h"

#include "format/text_words.h"
#include "model/figures.h"

#include <curses.h>
#include <stdlib.h>
#include <string.h>

#define FINDING "  Finding: "

/* ---- The text ---- */

FILE *page_begin(struct page *page)
{
    free(page->text);
    return allocated(open_memstream(&page->text, &page->text_bytes));
}

void page_end(struct page *page, FILE *out)
{
    fclose(out);
    for (char *end = allocated(page->text); (end = strchr(end, '\n'));)
        *end++ = '\0';
}

void page_write_findings(FILE *out, const tally_diagnosis *diagnosis)
{
    for (uint32_t i = 0; i < diagnosis->count; i++) {
        const tally_finding *finding = &diagnosis->findings[i];
        fputs(FINDING, out);
        tally_text_words(out, tally_fault_names[finding->fault]);
        fprintf(out, "\n    %s\n    %s\n", finding->evidence, finding->remedy);
    }
}

void page_clear(struct page *page)
{
    free(page->text);
    *page = (struct page){0};
}

/* ---- Drawing ---- */

static enum style style_of(const char *line)
{
    return strncmp(line, FINDING, strlen(FINDING)) == 0 ? ALARMING : *line == ' ' ? PLAIN : STRONG;
}

/* Wraps the text, and draws `room` lines of it. Returns how many there are in all. */
static long draw_text(const struct page *page, int room)
{
    const int hanging = COLS >= 30 ? 4 : 0;
    long count = 0;
    for (size_t at = 0; at < page->text_bytes; at += strlen(page->text + at) + 1) {
        char *rest = page->text + at;
        const enum style style = style_of(rest);
        int indent = 0;
        do {
            const size_t length = paint_fit(rest, COLS - indent);
            const long line = count++ - page->first_shown;
            if (line >= 0 && line < room) {
                char *part = allocated(strndup(rest, length));
                paint_text((int)line, indent, COLS, style, part);
                free(part);
            }
            rest += length + strspn(rest + length, " ");
            indent = hanging;
        } while (*rest);
    }
    return count;
}

void page_draw(struct page *page)
{
    const int room = LINES > 1 ? LINES - 1 : 1;
    const long count = draw_text(page, 0);
    if (page->first_shown > count - room)
        page->first_shown = count - room;
    if (page->first_shown < 0)
        page->first_shown = 0;
    draw_text(page, room);

    paint_line(room, page->news ? ALARMING : HEADING, "%s%sq quit  Enter back%s",
               page->news ? page->news : "", page->news ? "  " : "",
               page->first_shown + room < count ? "  Down for more" : "");
}
