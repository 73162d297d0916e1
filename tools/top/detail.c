#include "detail.h"

#include "snapshots.h"
#include "symbols.h"

#include "format/text_table.h"
#include "format/text_words.h"

#include <inttypes.h>
#include <string.h>

/* A return address may belong to the line or function after the call, so this looks up the byte
 * before it. */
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

/* Writes the findings above the figures, and then clears them from `table` so that
 * tally_text_figures() does not repeat them. */
static void write_details(struct page *page, const struct target *target, tally_snapshot *table)
{
    FILE *out = page_begin(page);
    tally_text_title(out, table);
    fprintf(out, "  In process %d\n", target->image->pid);
    page_write_findings(out, &table->diagnosis);
    table->diagnosis.count = 0;
    tally_text_figures(out, table, true);
    if (!table->tracked)
        fputs("  It is not tracked, so it keeps no resizes, pauses or stack. A named table does.\n",
              out);
    else if (table->stack_depth > 0)
        fputs("  stack          at creation, innermost call first\n", out);
    for (uint64_t i = 0; i < table->stack_depth; i++)
        write_frame(target->image, table->stack[i], out);
    page_end(page, out);
}

void detail_write(struct page *page, const struct monitor *monitor, struct row_key key)
{
    const struct target *target = targets_find(monitor->targets, key.target);
    const struct row *row = monitor_find(monitor, key);
    if (!target || !row) {
        page->news = target ? "The table has been freed." : "The program is no longer running.";
        return;
    }
    tally_snapshot table;
    const enum reading reading = row->has_ended
                                     ? WAS_UNREADABLE
                                     : snapshot_of_table(target, row->table, SOME_CHAINS, &table);
    if (reading != WAS_READ && !page->text)
        row_recall(row, &table);
    if (reading == WAS_READ || !page->text)
        write_details(page, target, &table);
    page->news = !target_is_alive(target) ? "The process has ended."
                 : reading == WAS_FREED   ? "The table has been freed."
                 : reading != WAS_READ    ? "The table cannot be read just now."
                                          : NULL;
}
