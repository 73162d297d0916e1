#include "columns.h"

#include "messages.h"
#include "paint.h"

#include "format/text_words.h"
#include "model/figures.h"

#include <curses.h>
#include <inttypes.h>
#include <math.h>

enum column {
    PID_COLUMN,
    COUNT_COLUMN,
    TABLE_COLUMN,
    KIND_COLUMN,
    ENTRIES_COLUMN,
    BYTES_COLUMN,
    ADDS_COLUMN,
    REMOVES_COLUMN,
    LOOKUPS_COLUMN,
    HITS_COLUMN,
    CALLS_COLUMN,
    WAIT_COLUMN,
    FINDINGS_COLUMN,
    COLUMNS
};

static const struct {
    const char *title;
    int width; /* the minimum */
    bool is_text;
} column_kinds[COLUMNS] = {
    [PID_COLUMN] = {"PID", 7, false},          [COUNT_COLUMN] = {"COUNT", 5, false},
    [TABLE_COLUMN] = {"TABLE", 12, true},      [KIND_COLUMN] = {"KIND", 4, true},
    [ENTRIES_COLUMN] = {"ENTRIES", 7, false},  [BYTES_COLUMN] = {"BYTES", 9, false},
    [ADDS_COLUMN] = {"ADD/s", 6, false},       [REMOVES_COLUMN] = {"REMOVE/s", 8, false},
    [LOOKUPS_COLUMN] = {"LOOKUP/s", 8, false}, [HITS_COLUMN] = {"HIT%", 5, false},
    [CALLS_COLUMN] = {"CALLS/s", 7, false},    [WAIT_COLUMN] = {"WAIT%", 5, false},
    [FINDINGS_COLUMN] = {"FINDINGS", 9, true},
};

/* Most important first. A narrow window leaves out columns from the end of this array. */
static const enum column by_importance[COLUMNS] = {
    TABLE_COLUMN,   BYTES_COLUMN, ENTRIES_COLUMN, COUNT_COLUMN, FINDINGS_COLUMN,
    PID_COLUMN,     CALLS_COLUMN, WAIT_COLUMN,    ADDS_COLUMN,  REMOVES_COLUMN,
    LOOKUPS_COLUMN, HITS_COLUMN,  KIND_COLUMN,
};

/* ---- Cells ---- */

static void write_rate(FILE *out, const struct row_figures *figures, enum measure measure)
{
    fputs(figures->has_rates ? tally_text_count(figures->rates[measure]).text : "-", out);
}

static void write_label(FILE *out, const struct line *line)
{
    fprintf(out, "%s%s", line->role == TABLE_IN_GROUP ? "  " : "", line->row->label);
    if (!line_is_group(line) && line->row->weight > 1)
        fprintf(out, " (1 of ~%" PRIu64 ")", line->row->weight);
}

static void write_cell(FILE *out, const struct line *line, enum column column, bool marks_ended)
{
    const struct row_figures *figures = &line->figures;
    switch (column) {
    case PID_COLUMN:
        if (line->mixes_processes)
            fputs("several", out);
        else
            fprintf(out, "%d", line->row->pid);
        break;
    case COUNT_COLUMN:
        if (line_is_group(line))
            fprintf(out, "%s%s %c", line->is_estimate ? "~" : "",
                    tally_text_count((double)line->tables).text,
                    line->role == OPEN_GROUP ? 'v' : '>');
        break;
    case TABLE_COLUMN:
        write_label(out, line);
        break;
    case KIND_COLUMN:
        fputs(line->mixes_kinds ? "-" : tally_kind_names[line->row->kind], out);
        break;
    case ENTRIES_COLUMN:
        fputs(tally_text_count((double)figures->entries).text, out);
        break;
    case BYTES_COLUMN:
        fputs(tally_text_bytes((double)figures->bytes).text, out);
        break;
    case ADDS_COLUMN:
        write_rate(out, figures, ADDS);
        break;
    case REMOVES_COLUMN:
        write_rate(out, figures, REMOVES);
        break;
    case LOOKUPS_COLUMN:
        write_rate(out, figures, LOOKUPS);
        break;
    case CALLS_COLUMN:
        write_rate(out, figures, CALLS);
        break;
    case HITS_COLUMN:
        if (figures->rates[LOOKUPS] > 0)
            fprintf(out, "%.1f", 100 * fmin(figures->rates[HITS] / figures->rates[LOOKUPS], 1));
        else
            fputc('-', out);
        break;
    case WAIT_COLUMN:
        fputs(figures->has_rates ? tally_text_count(100 * figures->rates[WAITED]).text : "-", out);
        break;
    default:
        fprintf(out, "%s%s", marks_ended && line->row->has_ended ? "(ended) " : "",
                names_of_faults(figures->faults).text);
    }
}

struct cell {
    char text[3 * TALLY_MAX_NAME_LENGTH + 64];
};

static struct cell cell_of(const struct visible_lines *visible, size_t index, enum column column)
{
    struct cell cell = {""};
    FILE *out = allocated(fmemopen(cell.text, sizeof cell.text, "w"));
    write_cell(out, &visible->lines[index], column, visible->marks_ended);
    fclose(out);
    return cell;
}

/* ---- Widths ---- */

struct layout {
    int widths[COLUMNS]; /* 0 for a column that is left out */
    int spare;
};

static int widest(const struct visible_lines *visible, enum column column, int most)
{
    int width = 0;
    for (size_t i = 0; i < visible->count; i++) {
        const int needed = paint_width(cell_of(visible, i, column).text);
        width = needed > width ? needed : width;
    }
    return width < most ? width : most;
}

static void widen(struct layout *layout, enum column column, int wanted)
{
    const int lack = wanted - layout->widths[column];
    const int added = lack < layout->spare ? lack : layout->spare;
    if (layout->widths[column] > 0 && added > 0) {
        layout->widths[column] += added;
        layout->spare -= added;
    }
}

/* Gives room to the columns in order of importance. TABLE and FINDINGS are widened, up to AMPLE,
 * before ADD/s and the columns after it get any: whole names and findings matter more than the rate
 * of each kind of call. */
static struct layout lay_out(const struct visible_lines *visible)
{
    enum { AMPLE = 24 };
    struct layout layout = {.spare = COLS + 1};
    for (size_t i = 0; i < COLUMNS; i++) {
        const enum column column = by_importance[i];
        if (column == ADDS_COLUMN) {
            widen(&layout, FINDINGS_COLUMN, widest(visible, FINDINGS_COLUMN, AMPLE));
            widen(&layout, TABLE_COLUMN, widest(visible, TABLE_COLUMN, AMPLE));
        }
        if ((column == PID_COLUMN && !visible->with_pid) ||
            (column == COUNT_COLUMN && !visible->with_count))
            continue;
        if (column != TABLE_COLUMN && layout.spare <= column_kinds[column].width)
            break;
        layout.widths[column] = column_kinds[column].width;
        layout.spare -= column_kinds[column].width + 1;
        if (column == COUNT_COLUMN)
            widen(&layout, column, widest(visible, column, COLS));
    }
    widen(&layout, FINDINGS_COLUMN, widest(visible, FINDINGS_COLUMN, AMPLE));
    widen(&layout, TABLE_COLUMN, widest(visible, TABLE_COLUMN, COLS));
    widen(&layout, FINDINGS_COLUMN, COLS);
    return layout;
}

/* ---- Drawing ---- */

static void draw_cell(int y, const struct layout *layout, enum column column, enum style style,
                      const char *text)
{
    const int width = layout->widths[column];
    int left = 0;
    for (enum column before = 0; before < column; before++)
        left += layout->widths[before] + (layout->widths[before] > 0);
    const int gap = column_kinds[column].is_text ? 0 : width - paint_width(text);
    paint_text(y, left + (gap > 0 ? gap : 0), width, style, text);
}

static enum style style_of(const struct visible_lines *visible, size_t index, enum column column)
{
    if (index == visible->selected)
        return SELECTED;
    if (visible->marks_ended && visible->lines[index].row->has_ended)
        return FAINT;
    return column == FINDINGS_COLUMN ? ALARMING : PLAIN;
}

void columns_draw(int top, const struct visible_lines *visible)
{
    const struct layout layout = lay_out(visible);
    paint_line(top, HEADING, "%s", "");
    for (enum column column = 0; column < COLUMNS; column++)
        draw_cell(top, &layout, column, HEADING, column_kinds[column].title);
    for (size_t i = 0; i < visible->count; i++) {
        const int y = top + 1 + (int)i;
        paint_line(y, style_of(visible, i, TABLE_COLUMN), "%s", "");
        for (enum column column = 0; column < COLUMNS; column++)
            draw_cell(y, &layout, column, style_of(visible, i, column),
                      cell_of(visible, i, column).text);
    }
}
