/* The text exposition format. A metric's lines must be together and a series may appear once, so
 * every table is first reduced to a row of numbers, and rows with one label are merged. */
#include "format/writers.h"
#include "math/buckets.h"
#include "model/figures.h"
#include "model/labels.h"
#include "model/sums.h"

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
    const struct process_source *process;
    char *label; /* the table's; NULL in the row of the process itself */
    tally_outcomes outcomes;
    uint64_t faults[ALL_FAULTS];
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

static void read_figure(const struct figure *figure, const void *value, uint64_t weight,
                        double *numbers)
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
    const bool weighted = figure->rule == FIGURE_SUM || figure->rule == FIGURE_COUNTER;
    for (size_t i = 0; weighted && i < width_of(figure); i++)
        numbers[i] *= (double)weight;
}

/* Of a freed table only the counters remain. Returns NULL for lack of memory. */
static struct row *add_row(struct sheet *sheet, const struct figure *figures, const void *snapshot,
                           const tally_diagnosis *diagnosis, uint64_t weight, bool ended)
{
    if (sheet->count == sheet->room) {
        sheet->room = 2 * sheet->room + 16;
        struct row **rows = reallocarray(sheet->rows, sheet->room, sizeof(struct row *));
        if (!rows)
            return NULL;
        sheet->rows = rows;
    }
    size_t width = 0;
    for (const struct figure *figure = figures; figure->key; figure++)
        width += width_of(figure);
    struct row *row = calloc(1, sizeof *row + width * sizeof *row->numbers);
    if (!row)
        return NULL;
    sheet->rows[sheet->count++] = row;
    double *numbers = row->numbers;
    for (const struct figure *figure = figures; figure->key; numbers += width_of(figure++)) {
        if (figure->metric && (!ended || figure->rule == FIGURE_COUNTER))
            read_figure(figure, figure_in(figure, snapshot), weight, numbers);
    }
    for (uint32_t i = 0; !ended && i < diagnosis->count; i++)
        row->faults[diagnosis->findings[i].fault] += weight;
    return row;
}

static void row_free(struct row *row)
{
    free(row->label);
    free(row);
}

static void sheet_free(struct sheet *sheet)
{
    for (size_t i = 0; i < sheet->count; i++)
        row_free(sheet->rows[i]);
    free(sheet->rows);
}

static bool add_process(struct sheet *sheet, const struct process_source *process)
{
    const tally_process_snapshot *snapshot = process->snapshot;
    struct row *row =
        add_row(sheet, tally_process_figures, snapshot, &snapshot->diagnosis, 1, false);
    if (row)
        row->process = process;
    return row != NULL;
}

/* A sample counts for all the tables that it stands for. A summary of freed tables already does. */
static bool add_table(const struct process_source *process, const tally_snapshot *table,
                      void *sheet)
{
    const uint64_t weight = table->ended ? 1 : table->weight;
    struct row *row =
        add_row(sheet, tally_table_figures, table, &table->diagnosis, weight, table->ended);
    if (!row)
        return false;
    struct label label;
    row->process = process;
    row->label = strdup(tally_table_label(&label, table));
    tally_outcomes_add(&row->outcomes, &table->outcomes, weight);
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
    const struct row *one = *(struct row *const *)a, *other = *(struct row *const *)b;
    if (one->process != other->process)
        return one->process < other->process ? -1 : 1;
    return strcmp(one->label, other->label);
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

/* *separator is what goes before the next label. */
static void write_label(FILE *out, char *separator, const char *name, const char *value)
{
    fprintf(out, "%c%s=\"", *separator, name);
    for (const char *c = value; *c; c++) {
        if (*c == '"' || *c == '\\' || *c == '\n')
            fputc('\\', out);
        fputc(*c == '\n' ? 'n' : *c, out);
    }
    fputc('"', out);
    *separator = ',';
}

static void write_process_label(FILE *out, char *separator, const struct process_source *process)
{
    struct label label;
    if (process->label)
        tally_label(&label, process->label);
    else
        snprintf(label.text, sizeof label.text, "%" PRIu64, process->pid);
    if (*label.text)
        write_label(out, separator, "process", label.text);
}

static void write_series(FILE *out, const struct series *series, double value)
{
    fprintf(out, "tally_%s%s", series->metric, series->suffix);
    char separator = '{';
    write_process_label(out, &separator, series->row->process);
    if (series->row->label)
        write_label(out, &separator, "table", series->row->label);
    if (*series->labels)
        fprintf(out, "%c%s}", separator, series->labels);
    else if (separator != '{')
        fputc('}', out);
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

static void write_faults(FILE *out, const struct sheet *sheet, unsigned first, unsigned end)
{
    for (size_t i = 0; i < sheet->count; i++) {
        struct series series = {"findings", "", sheet->rows[i], ""};
        for (unsigned fault = first; fault < end; fault++) {
            snprintf(series.labels, sizeof series.labels, "fault=\"%s\"", tally_fault_names[fault]);
            write_series(out, &series, (double)series.row->faults[fault]);
        }
    }
}

static void write_identities(FILE *out, const struct sheet *processes)
{
    write_heading(out, "process_info", "gauge", "Which process this is, and its version of tally.");
    for (size_t i = 0; i < processes->count; i++) {
        const struct process_source *process = processes->rows[i]->process;
        struct label label;
        char separator = '{';
        fputs("tally_process_info", out);
        write_process_label(out, &separator, process);
        write_label(out, &separator, "program", tally_label(&label, process->program));
        write_label(out, &separator, "version", tally_label(&label, process->version));
        fprintf(out, ",pid=\"%" PRIu64 "\"} 1\n", process->pid);
    }
    write_heading(out, "report_timestamp_seconds", "gauge", "When these figures were true.");
    for (size_t i = 0; i < processes->count; i++) {
        const struct row *row = processes->rows[i];
        write_series(out, &(struct series){"report_timestamp_seconds", "", row, ""},
                     (double)row->process->time);
    }
}

static void write_sheets(FILE *out, const struct sheet *processes, struct sheet *tables)
{
    write_identities(out, processes);
    write_figures(out, tally_process_figures, processes);
    if (tables->count > 0) {
        merge_rows(tables);
        write_figures(out, tally_table_figures, tables);
        write_heading(out, "calls_total", "counter", "Calls on a key, by how they ended.");
        for (size_t i = 0; i < tables->count; i++)
            write_outcomes(out, tables->rows[i]);
    }
    write_heading(out, "findings", "gauge", "Faults that the diagnosis finds now.");
    write_faults(out, processes, TABLE_FAULTS, ALL_FAULTS);
    write_faults(out, tables, 0, TABLE_FAULTS);
}

tally_status tally_write_prometheus(const struct snapshot_source *source, FILE *out)
{
    struct sheet processes = {0}, tables = {0};
    bool gathered = true;
    for (size_t i = 0; gathered && i < source->process_count; i++)
        gathered = add_process(&processes, &source->processes[i]);
    gathered = gathered && tally_source_render(source, add_table, &tables) == TALLY_OK;
    if (gathered)
        write_sheets(out, &processes, &tables);
    sheet_free(&processes);
    sheet_free(&tables);
    return gathered ? TALLY_OK : TALLY_NO_MEMORY;
}
