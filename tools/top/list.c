#include "list.h"

#include "messages.h"
#include "paint.h"

#include "format/text_words.h"
#include "model/figures.h"

#include <curses.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum column {
    PID_COLUMN,
    TABLE_COLUMN,
    KIND_COLUMN,
    ENTRIES_COLUMN,
    BYTES_COLUMN,
    ADDS_COLUMN,
    REMOVES_COLUMN,
    LOOKUPS_COLUMN,
    HITS_COLUMN,
    CALLS_COLUMN,
    FINDINGS_COLUMN,
    COLUMN_COUNT
};

static const struct {
    const char *title;
    int width; /* at least */
    bool is_text;
} column_kinds[COLUMN_COUNT] = {
    [PID_COLUMN] = {"PID", 7, false},          [TABLE_COLUMN] = {"TABLE", 12, true},
    [KIND_COLUMN] = {"KIND", 4, true},         [ENTRIES_COLUMN] = {"ENTRIES", 7, false},
    [BYTES_COLUMN] = {"BYTES", 9, false},      [ADDS_COLUMN] = {"ADD/s", 6, false},
    [REMOVES_COLUMN] = {"REMOVE/s", 8, false}, [LOOKUPS_COLUMN] = {"LOOKUP/s", 8, false},
    [HITS_COLUMN] = {"HIT%", 5, false},        [CALLS_COLUMN] = {"CALLS/s", 7, false},
    [FINDINGS_COLUMN] = {"FINDINGS", 9, true},
};

/* A narrow window does without the last of these. */
static const enum column by_importance[COLUMN_COUNT] = {
    TABLE_COLUMN, BYTES_COLUMN,   ENTRIES_COLUMN, FINDINGS_COLUMN, PID_COLUMN,  LOOKUPS_COLUMN,
    ADDS_COLUMN,  REMOVES_COLUMN, HITS_COLUMN,    CALLS_COLUMN,    KIND_COLUMN,
};

static const char *const order_names[ORDERS] = {"memory", "activity", "entries", "findings",
                                                "name"};

/* ---- The selection ---- */

void list_arrange(struct list_screen *list, const struct watch *watch)
{
    free(list->rows);
    list->rows = watch_sorted(watch, list->order);
    list->count = watch->row_count;
    list->selected = min_u64(list->selected, max_u64(list->count, 1) - 1);
    for (size_t i = 0; i < list->count; i++) {
        if (list->rows[i]->target == list->followed_target &&
            list->rows[i]->table.id == list->followed_id)
            list->selected = i;
    }
}

void list_move(struct list_screen *list, long rows)
{
    if (list->count == 0)
        return;
    const long wanted = (long)list->selected + rows;
    list->selected = wanted < 0 ? 0 : min_u64((uint64_t)wanted, list->count - 1);
    list->followed_target = rows >= 0 || wanted > 0 ? list->rows[list->selected]->target : NULL;
    list->followed_id = list->rows[list->selected]->table.id;
}

/* ---- Cells ---- */

struct cell {
    char text[3 * TALLY_MAX_NAME_LENGTH + 64];
};

static void write_faults(FILE *out, uint32_t faults)
{
    for (const char *separator = ""; faults != 0; faults &= faults - 1, separator = ", ") {
        fputs(separator, out);
        tally_text_words(out, tally_fault_names[lowest_bit(faults)]);
    }
}

static void write_rate(FILE *out, const struct row *row, enum measure measure)
{
    if (row->has_rates)
        fputs(tally_text_count(row->rates[measure]).text, out);
    else
        fputc('-', out);
}

static void write_cell(FILE *out, const struct row *row, enum column column)
{
    switch (column) {
    case PID_COLUMN:
        fprintf(out, "%d", row->target->image->pid);
        break;
    case TABLE_COLUMN:
        fputs(row->label, out);
        if (row->weight > 1)
            fprintf(out, " (1 of ~%" PRIu64 ")", row->weight);
        break;
    case KIND_COLUMN:
        fputs(tally_kind_names[row->kind], out);
        break;
    case ENTRIES_COLUMN:
        fputs(tally_text_count((double)row->entries).text, out);
        break;
    case BYTES_COLUMN:
        fputs(tally_text_bytes((double)row->bytes).text, out);
        break;
    case ADDS_COLUMN:
        write_rate(out, row, ADDS);
        break;
    case REMOVES_COLUMN:
        write_rate(out, row, REMOVES);
        break;
    case LOOKUPS_COLUMN:
        write_rate(out, row, LOOKUPS);
        break;
    case CALLS_COLUMN:
        write_rate(out, row, CALLS);
        break;
    case HITS_COLUMN:
        if (row->rates[LOOKUPS] > 0)
            fprintf(out, "%.1f", 100 * fmin(row->rates[HITS] / row->rates[LOOKUPS], 1));
        else
            fputc('-', out);
        break;
    default:
        write_faults(out, row->faults);
    }
}

static const char *cell_of(struct cell *cell, const struct row *row, enum column column)
{
    *cell->text = '\0';
    FILE *out = allocated(fmemopen(cell->text, sizeof cell->text, "w"));
    write_cell(out, row, column);
    fclose(out);
    return cell->text;
}

/* ---- The table of tables ---- */

struct layout {
    int widths[COLUMN_COUNT]; /* 0 for a column that is left out */
};

static int widest(const struct list_screen *list, size_t shown, enum column column)
{
    struct cell cell;
    int width = 0;
    for (size_t i = list->first_shown; i < list->first_shown + shown; i++) {
        const int needed = paint_width(cell_of(&cell, list->rows[i], column));
        width = needed > width ? needed : width;
    }
    return width;
}

static void widen(struct layout *layout, enum column column, int wanted, int *spare)
{
    const int lack = wanted - layout->widths[column], added = lack < *spare ? lack : *spare;
    if (layout->widths[column] > 0 && added > 0) {
        layout->widths[column] += added;
        *spare -= added;
    }
}

/* Names and findings come before the two columns that matter least. */
static struct layout lay_out(const struct list_screen *list, size_t shown, bool with_pid)
{
    enum { AMPLE_NAME = 24 };
    const int name = widest(list, shown, TABLE_COLUMN);
    struct layout layout = {0};
    int spare = COLS + 1;
    for (size_t i = 0; i < COLUMN_COUNT; i++) {
        const enum column column = by_importance[i];
        if (column == CALLS_COLUMN) {
            widen(&layout, TABLE_COLUMN, name < AMPLE_NAME ? name : AMPLE_NAME, &spare);
            widen(&layout, FINDINGS_COLUMN, widest(list, shown, FINDINGS_COLUMN), &spare);
        }
        if (column == PID_COLUMN && !with_pid)
            continue;
        if (column != TABLE_COLUMN && spare <= column_kinds[column].width)
            break;
        layout.widths[column] = column_kinds[column].width;
        spare -= column_kinds[column].width + 1;
    }
    widen(&layout, TABLE_COLUMN, name, &spare);
    widen(&layout, FINDINGS_COLUMN, COLS, &spare);
    return layout;
}

/* For a NULL row, the titles. */
static void draw_row(int line, const struct layout *layout, const struct row *row, enum style style)
{
    paint_line(line, style, "%s", "");
    int left = 0;
    for (enum column column = 0; column < COLUMN_COUNT; column++) {
        const int width = layout->widths[column];
        if (width == 0)
            continue;
        struct cell cell;
        const char *text = row ? cell_of(&cell, row, column) : column_kinds[column].title;
        const int gap = column_kinds[column].is_text ? 0 : width - paint_width(text);
        paint_text(line, left + (gap > 0 ? gap : 0), width,
                   column == FINDINGS_COLUMN && style == PLAIN ? ALARMING : style, text);
        left += width + 1;
    }
}

static void draw_rows(struct list_screen *list, int top, int bottom, bool with_pid)
{
    const size_t room = (size_t)(bottom - top);
    const size_t shown = min_u64(room, list->count);
    list->first_shown = min_u64(min_u64(list->first_shown, list->selected), list->count - shown);
    if (shown > 0 && list->selected >= list->first_shown + shown)
        list->first_shown = list->selected + 1 - shown;

    const struct layout layout = lay_out(list, shown, with_pid);
    draw_row(top - 1, &layout, NULL, HEADING);
    for (size_t i = 0; i < shown; i++) {
        const size_t index = list->first_shown + i;
        draw_row(top + (int)i, &layout, list->rows[index],
                 index == list->selected ? SELECTED : PLAIN);
    }
    if (list->count == 0)
        paint_line(top, PLAIN, "There are no tables at the moment.");
}

/* ---- The lines above it ---- */

static size_t count_processes(const struct targets *targets)
{
    size_t count = 0;
    for (size_t i = 0; i < targets->count; i++)
        count += targets->items[i].copy == 1;
    return count;
}

static void draw_title(const struct watch *watch, enum order order)
{
    const struct target *first = watch->targets->items;
    const size_t processes = count_processes(watch->targets);
    if (watch->alive == 0 && processes == 1)
        paint_line(0, ALARMING, "Process %d has ended. These were its last figures.",
                   first->image->pid);
    else if (watch->alive == 0)
        paint_line(0, ALARMING, "All %zu processes have ended. These were the last figures.",
                   processes);
    else if (processes == 1)
        paint_line(0, STRONG, "%s, process %d, tally %s, by %s", first->image->command,
                   first->image->pid, first->beacon.sign.version, order_names[order]);
    else
        paint_line(0, STRONG, "%s, %zu of %zu processes running, by %s", first->image->command,
                   watch->alive, processes, order_names[order]);
}

/* A sampled table counts for as many as it stands for. */
static void draw_totals(const struct watch *watch)
{
    double tables = 0, entries = 0, bytes = 0, calls = 0;
    size_t troubled = 0;
    for (const struct row *row = watch->rows; row != watch->rows + watch->row_count; row++) {
        const double weight = (double)row->weight;
        tables += weight;
        entries += weight * (double)row->entries;
        bytes += weight * (double)row->bytes;
        calls += weight * row->rates[CALLS];
        troubled += row->faults != 0;
    }
    paint_line(1, PLAIN, "%s%s table%s, %zu with findings, %s entries, %s, %s calls/s",
               tables > (double)watch->row_count ? "About " : "", tally_text_count(tables).text,
               tables == 1 ? "" : "s", troubled, tally_text_count(entries).text,
               tally_text_bytes(bytes).text, tally_text_count(calls).text);
}

static void draw_notice(const struct watch *watch)
{
    if (watch->troubled)
        paint_line(2, ALARMING, "Process %d: %s", watch->troubled->image->pid,
                   watch->trouble.evidence);
    else if (watch->roster_is_full)
        paint_line(2, PLAIN,
                   "There are so many small unnamed tables that some may be missing here.");
    else if (watch->backlog_bytes > 0)
        paint_line(2, PLAIN, "%s waiting to be freed",
                   tally_text_bytes((double)watch->backlog_bytes).text);
}

/* A short window gives up the notice, then the totals and the keys. */
void list_draw(struct list_screen *list, const struct watch *watch)
{
    const int above = LINES >= 8 ? 3 : LINES >= 6 ? 2 : 1;
    const int below = LINES >= 6;
    draw_title(watch, list->order);
    if (above >= 2)
        draw_totals(watch);
    if (above >= 3)
        draw_notice(watch);
    if (LINES > above)
        draw_rows(list, above + 1, LINES - below, count_processes(watch->targets) > 1);
    if (below)
        paint_line(
            LINES - 1, PLAIN,
            "q quit  Enter details  Sort: m memory  a activity  e entries  f findings  n name");
}
