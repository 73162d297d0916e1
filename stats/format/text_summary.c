/* Each table first gets a small row of its own. Sorting then brings together the rows to merge. */
#include "format/text_summary.h"

#include "format/text_words.h"
#include "model/figures.h"
#include "model/labels.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { WORST_ROWS = 30, RECENT_SECONDS = 10 };

/* The amounts allow for sampling. Those of freed tables are the most notable one's. */
struct summary_row {
    char *label;
    bool named, ended, sampled;
    bool has_rates;  /* a freed table has none, nor has an old one that keeps no history */
    uint32_t faults; /* a bit for each */
    double tables, bytes, entries;
    double add_rate, remove_rate, window; /* the seconds that the rates cover */
};

static struct summary_row row_of(const tally_snapshot *table)
{
    const tally_statistics *statistics = &table->statistics;
    const double weight = table->ended ? 1 : (double)table->weight;
    const bool has_rates =
        !table->ended && (table->tracked || statistics->interval <= (double)RECENT_SECONDS);
    struct summary_row row = {
        .named = *table->name != '\0',
        .ended = table->ended,
        .sampled = table->weight > table->tables,
        .has_rates = has_rates,
        .tables = (double)table->weight,
        .bytes = weight * (double)statistics->bytes,
        .entries = weight * (double)statistics->entries,
        .add_rate = has_rates ? weight * statistics->add_rate : 0,
        .remove_rate = has_rates ? weight * statistics->remove_rate : 0,
        .window = has_rates ? statistics->interval : 0,
    };
    for (uint32_t i = 0; i < table->diagnosis.count; i++)
        row.faults |= UINT32_C(1) << table->diagnosis.findings[i].fault;
    return row;
}

/* A table that was filled a moment ago has a rate that its family does not keep up. So rates are
 * not simply added: the events of both rows are spread over the longer of their windows. */
static void row_merge(struct summary_row *row, const struct summary_row *other)
{
    row->sampled |= other->sampled;
    row->has_rates |= other->has_rates;
    row->faults |= other->faults;
    row->tables += other->tables;
    row->bytes += other->bytes;
    row->entries += other->entries;
    const double window = fmax(row->window, other->window);
    const double own = row->window < window ? row->window / window : 1;
    const double others = other->window < window ? other->window / window : 1;
    row->add_rate = own * row->add_rate + others * other->add_rate;
    row->remove_rate = own * row->remove_rate + others * other->remove_rate;
    row->window = window;
}

/* ---- Order ---- */

/* 0 for rows that are to be merged. */
static int by_identity(const void *a, const void *b)
{
    const struct summary_row *one = a, *other = b;
    if (one->ended != other->ended)
        return one->ended - other->ended;
    return one->named != other->named ? other->named - one->named
                                      : strcmp(one->label, other->label);
}

/* Those with more kinds of finding come first, then the live ones, and then the larger. */
static int worst_first(const void *a, const void *b)
{
    const struct summary_row *one = a, *other = b;
    const int more_faults = __builtin_popcount(other->faults) - __builtin_popcount(one->faults);
    if (more_faults != 0)
        return more_faults;
    if (one->ended == other->ended && one->bytes != other->bytes)
        return one->bytes > other->bytes ? -1 : 1;
    return by_identity(one, other);
}

/* ---- Gathering ---- */

/* Where in `worst` a table could go. It can displace the table of its own row, if that is there,
 * and otherwise the last. */
static size_t place_to_contest(const struct summary *summary, const struct summary_row *row)
{
    for (size_t i = 0; i < summary->worst_count; i++) {
        if (by_identity(&summary->rows[summary->worst[i].row], row) == 0)
            return i;
    }
    return summary->worst_count < WORST_TABLES ? summary->worst_count : WORST_TABLES - 1;
}

static bool beats(const struct summary *summary, size_t row, size_t place)
{
    return worst_first(&summary->rows[row], &summary->rows[summary->worst[place].row]) < 0;
}

static bool keep_if_worst(struct summary *summary, struct worst_table entry,
                          const tally_snapshot *table)
{
    size_t place = place_to_contest(summary, &summary->rows[entry.row]);
    const bool vacant = place == summary->worst_count;
    if (!vacant && !beats(summary, entry.row, place))
        return true;
    entry.snapshot = vacant ? malloc(sizeof *table) : summary->worst[place].snapshot;
    if (!entry.snapshot)
        return false;
    *entry.snapshot = *table;
    summary->worst_count += vacant;
    for (; place > 0 && beats(summary, entry.row, place - 1); place--)
        summary->worst[place] = summary->worst[place - 1];
    summary->worst[place] = entry;
    return true;
}

/* A table that was made without the macros is known only by its caller's address. */
static char *label_of(const tally_snapshot *table)
{
    struct label label;
    if (*table->name || *table->function || *table->file || table->stack_depth == 0)
        tally_table_label(&label, table);
    else
        snprintf(label.text, sizeof label.text, "(unnamed)@0x%" PRIxPTR, table->stack[0]);
    return strdup(label.text);
}

static bool add_table(const struct process_source *process, const tally_snapshot *table,
                      void *context)
{
    struct summary *summary = context;
    if (summary->row_count == summary->room) {
        summary->room = 2 * summary->room + 16;
        struct summary_row *rows = reallocarray(summary->rows, summary->room, sizeof *rows);
        if (!rows)
            return false;
        summary->rows = rows;
    }
    const size_t row = summary->row_count++;
    summary->rows[row] = row_of(table);
    summary->rows[row].label = label_of(table);
    return summary->rows[row].label &&
           keep_if_worst(summary, (struct worst_table){.row = row, .process = process}, table);
}

static void merge_rows(struct summary *summary)
{
    struct summary_row *rows = summary->rows;
    qsort(rows, summary->row_count, sizeof *rows, by_identity);
    size_t kept = 1;
    for (size_t i = 1; i < summary->row_count; i++) {
        if (by_identity(&rows[kept - 1], &rows[i]) == 0) {
            row_merge(&rows[kept - 1], &rows[i]);
            free(rows[i].label);
        } else {
            rows[kept++] = rows[i];
        }
    }
    summary->row_count = kept;
    qsort(rows, kept, sizeof *rows, worst_first);
}

tally_status tally_summary_gather(struct summary *summary, const struct snapshot_source *source)
{
    *summary = (struct summary){0};
    const tally_status status = tally_source_render(source, add_table, summary);
    summary->snapshots = summary->row_count;
    if (status == TALLY_OK && summary->row_count > 0)
        merge_rows(summary);
    return status;
}

void tally_summary_free(struct summary *summary)
{
    for (size_t i = 0; i < summary->row_count; i++)
        free(summary->rows[i].label);
    free(summary->rows);
    for (size_t i = 0; i < summary->worst_count; i++)
        free(summary->worst[i].snapshot);
}

/* ---- Writing ---- */

#define COLUMNS "  %c %9s %8s %7s %8s %9s  "

static void write_amounts(FILE *out, const struct summary_row *row)
{
    fprintf(out, COLUMNS, row->sampled ? '~' : ' ', tally_text_bytes(row->bytes).text,
            tally_text_count(row->entries).text, tally_text_count(row->tables).text,
            row->has_rates ? tally_text_count(row->add_rate).text : "-",
            row->has_rates ? tally_text_count(row->remove_rate).text : "-");
}

static void end_with_faults(FILE *out, uint32_t faults)
{
    const char *separator = ": ";
    for (unsigned fault = 0; faults >> fault != 0; fault++) {
        if (faults >> fault & 1) {
            fputs(separator, out);
            tally_text_words(out, tally_fault_names[fault]);
            separator = ", ";
        }
    }
    fputc('\n', out);
}

static void write_row(FILE *out, const struct summary_row *row)
{
    write_amounts(out, row);
    const char *quote = row->named ? "\"" : "";
    fputs(quote, out);
    tally_text_escaped(out, row->label);
    fprintf(out, "%s%s", quote, row->ended ? " (freed)" : "");
    end_with_faults(out, row->faults);
}

/* One row for those that are live, or those that are freed, if there are at least `fewest`. */
static void write_total(FILE *out, const struct summary *summary, size_t first, bool ended,
                        size_t fewest)
{
    struct summary_row total = {.ended = ended};
    size_t count = 0;
    for (size_t i = first; i < summary->row_count; i++) {
        if (summary->rows[i].ended == ended) {
            row_merge(&total, &summary->rows[i]);
            count++;
        }
    }
    if (count < fewest)
        return;
    write_amounts(out, &total);
    if (first == 0)
        fputs("all live tables", out);
    else
        fprintf(out, "and %zu more%s", count, ended ? " (freed)" : "");
    end_with_faults(out, first == 0 ? 0 : total.faults);
}

void tally_summary_write(FILE *out, const struct summary *summary, bool detailed)
{
    bool sampled = false;
    for (size_t i = 0; i < summary->row_count; i++)
        sampled |= summary->rows[i].sampled;
    fprintf(out, "\nSummary, worst first%s\n", sampled ? " (~ is an estimate from samples)" : "");
    fprintf(out, COLUMNS "name or origin, and findings\n", ' ', "memory", "entries", "tables",
            "adds/s", "removes/s");
    size_t shown = 0;
    for (; shown < summary->row_count && (detailed || shown < WORST_ROWS); shown++)
        write_row(out, &summary->rows[shown]);
    write_total(out, summary, shown, false, 1);
    write_total(out, summary, shown, true, 1);
    write_total(out, summary, 0, false, 2);
}
