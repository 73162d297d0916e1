/* The text exposition format. A metric's lines must be together and a series may appear once, so
 * every table is first reduced to a row of numbers, and rows with one label are merged. */
#include "format/writers.h"
#include "math/buckets.h"
#include "model/figures.h"
#include "model/labels.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A histogram is its counts below each bound, then its count and its sum. The bounds are powers of
 * 8 nanoseconds, from 4 us to 1 s, since those are edges of its own buckets. */
enum { BOUNDS = 7, PAUSE_COUNT = BOUNDS, PAUSE_SUM, PAUSE_NUMBERS };

static uint64_t bound(unsigned index)
{
    return UINT64_C(1) << (12 + 3 * index);
}

struct row {
    char *label; /* NULL for the process */
    tally_outcomes outcomes;
    uint64_t faults[TALLY_STALLED_READER + 1];
    double numbers[]; /* for each figure that has a metric, in order */
};

struct sheet {
    struct row **rows;
    size_t count, room;
};

static size_t width_of(const struct figure *figure)
{
    if (!figure->metric)
        return 0;
    return figure->type == FIGURE_PAUSES ? PAUSE_NUMBERS : 1;
}

/* ---- Gathering ---- */

static void read_figure(const struct figure *figure, const void *value, double *numbers)
{
    if (figure->type == FIGURE_PAUSES) {
        const tally_histogram *pauses = value;
        for (unsigned i = 0; i < BOUNDS; i++)
            numbers[i] = (double)tally_histogram_below(pauses, bound(i));
        numbers[PAUSE_COUNT] = (double)pauses->count;
        numbers[PAUSE_SUM] = pauses->sum;
    } else {
        *numbers =
            figure->type == FIGURE_REAL ? *(const double *)value : (double)*(const uint64_t *)value;
    }
}

/* Of a freed table only the counters remain. */
static struct row *row_new(const struct figure *figures, const void *snapshot,
                           const tally_diagnosis *diagnosis, bool ended)
{
    size_t width = 0;
    for (const struct figure *figure = figures; figure->key; figure++)
        width += width_of(figure);
    struct row *row = calloc(1, sizeof *row + width * sizeof *row->numbers);
    if (!row)
        return NULL;
    double *numbers = row->numbers;
    for (const struct figure *figure = figures; figure->key; numbers += width_of(figure++)) {
        if (figure->metric && (!ended || figure->rule == FIGURE_COUNTER))
            read_figure(figure, figure_in(figure, snapshot), numbers);
    }
    for (uint32_t i = 0; !ended && i < diagnosis->count; i++)
        row->faults[diagnosis->findings[i].fault]++;
    return row;
}

static void row_free(struct row *row)
{
    free(row->label);
    free(row);
}

static bool add_table(const tally_snapshot *table, void *context)
{
    struct sheet *sheet = context;
    if (sheet->count == sheet->room) {
        sheet->room = 2 * sheet->room + 16;
        struct row **rows = reallocarray(sheet->rows, sheet->room, sizeof(struct row *));
        if (!rows)
            return false;
        sheet->rows = rows;
    }
    struct row *row = row_new(tally_table_figures, table, &table->diagnosis, table->ended);
    if (!row)
        return false;
    sheet->rows[sheet->count++] = row;
    struct label label;
    row->label = strdup(tally_table_label(&label, table));
    row->outcomes = table->outcomes;
    return row->label != NULL;
}

static void row_merge(struct row *row, const struct row *other)
{
    size_t i = 0;
    for (const struct figure *figure = tally_table_figures; figure->key; figure++) {
        for (const size_t end = i + width_of(figure); i < end; i++)
            row->numbers[i] = figure->rule == FIGURE_MAX ? fmax(row->numbers[i], other->numbers[i])
                                                         : row->numbers[i] + other->numbers[i];
    }
    tally_outcomes_merge(&row->outcomes, &other->outcomes);
    for (unsigned fault = 0; fault < TABLE_FAULTS; fault++)
        row->faults[fault] += other->faults[fault];
}

static int by_label(const void *a, const void *b)
{
    return strcmp((*(struct row *const *)a)->label, (*(struct row *const *)b)->label);
}

static void merge_rows(struct sheet *sheet)
{
    qsort(sheet->rows, sheet->count, sizeof(struct row *), by_label);
    size_t kept = 1;
    for (size_t i = 1; i < sheet->count; i++) {
        if (by_label(&sheet->rows[kept - 1], &sheet->rows[i]) == 0) {
            row_merge(sheet->rows[kept - 1], sheet->rows[i]);
            row_free(sheet->rows[i]);
        } else {
            sheet->rows[kept++] = sheet->rows[i];
        }
    }
    sheet->count = kept;
}

/* ---- Writing ---- */

static void write_heading(FILE *out, const char *metric, const char *type, const char *help)
{
    fprintf(out, "# HELP tally_%s %s\n# TYPE tally_%s %s\n", metric, help, metric, type);
}

struct series {
    const char *metric, *suffix;
    const struct row *row;
    char labels[64]; /* besides the table's */
};

static void write_series(FILE *out, const struct series *series, double value)
{
    const char *label = series->row->label;
    fprintf(out, "tally_%s%s", series->metric, series->suffix);
    if (label) {
        fputs("{table=\"", out);
        for (const char *c = label; *c; c++) {
            if (*c == '"' || *c == '\\' || *c == '\n')
                fputc('\\', out);
            fputc(*c == '\n' ? 'n' : *c, out);
        }
        fprintf(out, "\"%s%s}", *series->labels ? "," : "", series->labels);
    } else if (*series->labels) {
        fprintf(out, "{%s}", series->labels);
    }
    if (value == floor(value))
        fprintf(out, " %.0f\n", value);
    else
        fprintf(out, " %.9f\n", value);
}

static void write_pauses(FILE *out, const char *metric, const struct row *row,
                         const double *numbers)
{
    struct series series = {metric, "_bucket", row, ""};
    for (unsigned i = 0; i < BOUNDS; i++) {
        snprintf(series.labels, sizeof series.labels, "le=\"%.9f\"", (double)bound(i) / 1e9);
        write_series(out, &series, numbers[i]);
    }
    write_series(out, &(struct series){metric, "_bucket", row, "le=\"+Inf\""},
                 numbers[PAUSE_COUNT]);
    write_series(out, &(struct series){metric, "_sum", row, ""}, numbers[PAUSE_SUM] / 1e9);
    write_series(out, &(struct series){metric, "_count", row, ""}, numbers[PAUSE_COUNT]);
}

static void write_figures(FILE *out, const struct figure *figures, const struct sheet *sheet)
{
    size_t column = 0;
    for (const struct figure *figure = figures; figure->key; column += width_of(figure++)) {
        if (!figure->metric)
            continue;
        const bool is_histogram = figure->type == FIGURE_PAUSES;
        const char *type = figure->rule == FIGURE_COUNTER ? "counter" : "gauge";
        write_heading(out, figure->metric, is_histogram ? "histogram" : type, figure->help);
        for (size_t i = 0; i < sheet->count; i++) {
            const struct row *row = sheet->rows[i];
            if (is_histogram)
                write_pauses(out, figure->metric, row, &row->numbers[column]);
            else
                write_series(out, &(struct series){figure->metric, "", row, ""},
                             row->numbers[column]);
        }
    }
}

static void write_outcomes(FILE *out, const struct row *row)
{
    struct series series = {"calls_total", "", row, ""};
    for (tally_operation operation = 0; operation < TALLY_OPERATIONS; operation++) {
        for (tally_outcome outcome = 0; outcome < TALLY_OUTCOMES; outcome++) {
            if (!tally_outcome_is_possible(operation, outcome))
                continue;
            snprintf(series.labels, sizeof series.labels, "operation=\"%s\",outcome=\"%s\"",
                     tally_operation_names[operation], tally_outcome_names[outcome]);
            write_series(out, &series, (double)row->outcomes.counts[operation][outcome]);
        }
    }
}

static void write_fault(FILE *out, const struct row *row, unsigned fault)
{
    struct series series = {"findings", "", row, ""};
    snprintf(series.labels, sizeof series.labels, "fault=\"%s\"", tally_fault_names[fault]);
    write_series(out, &series, (double)row->faults[fault]);
}

static void write_sheet(FILE *out, struct row *process, struct sheet *sheet)
{
    write_figures(out, tally_process_figures, &(struct sheet){.rows = &process, .count = 1});
    if (sheet->count > 0) {
        merge_rows(sheet);
        write_figures(out, tally_table_figures, sheet);
        write_heading(out, "calls_total", "counter", "Calls on a key, by how they ended.");
        for (size_t i = 0; i < sheet->count; i++)
            write_outcomes(out, sheet->rows[i]);
    }
    write_heading(out, "findings", "gauge", "Faults that the diagnosis finds now.");
    write_fault(out, process, TALLY_STALLED_READER);
    for (size_t i = 0; i < sheet->count * TABLE_FAULTS; i++)
        write_fault(out, sheet->rows[i / TABLE_FAULTS], (unsigned)(i % TABLE_FAULTS));
}

tally_status tally_write_prometheus(const struct snapshot_source *source, FILE *out)
{
    struct row *process =
        row_new(tally_process_figures, source->process, &source->process->diagnosis, false);
    if (!process)
        return TALLY_NO_MEMORY;
    struct sheet sheet = {0};
    const tally_status status = tally_source_render(source, add_table, &sheet);
    if (status == TALLY_OK)
        write_sheet(out, process, &sheet);
    for (size_t i = 0; i < sheet.count; i++)
        row_free(sheet.rows[i]);
    free(sheet.rows);
    row_free(process);
    return status;
}
