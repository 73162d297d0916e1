#include "format/text_table.h"

#include "format/text_words.h"
#include "model/figures.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { CHART_ROWS = 12, CHART_WIDTH = 40 };

void tally_text_title(FILE *out, const tally_snapshot *table)
{
    static const char *const kinds[] = {"integer keys", "string keys", "objects",
                                        "typed keys and values"};
    fputs(*table->name ? "Table \"" : "Unnamed table", out);
    tally_text_escaped(out, table->name);
    fprintf(out, "%s of %s", *table->name ? "\"" : "", kinds[table->kind]);
    if (*table->function) {
        fputs(", made in ", out);
        tally_text_escaped(out, table->function);
    }
    if (*table->file) {
        fputs(" at ", out);
        tally_text_escaped(out, table->file);
        fprintf(out, ":%d", table->line);
    }
    tally_text_time(out, table->ended ? ", freed after " : ", age ", table->statistics.age);
    fputc('\n', out);
    if (table->tables > 1)
        fprintf(out, "  The most notable of %" PRIu64 " freed tables, with the counters of all\n",
                table->tables);
    if (table->weight > table->tables)
        fprintf(out, "  Sampled, and stands for %" PRIu64 " tables\n", table->weight);
    else if (table->reason == TALLY_LARGE || table->reason == TALLY_TROUBLED)
        fprintf(out, "  Tracked since it became %s\n", tally_reason_names[table->reason]);
}

static void write_size(FILE *out, const char *label, uint64_t count, uint64_t bytes)
{
    fprintf(out, "  %-14s %12" PRIu64 " %14" PRIu64 " %12.3f\n", label, count, bytes,
            count > 0 ? (double)bytes / (double)count : 0);
}

/* A sum over several freed tables has no one span of time, and so no rate. */
static void write_rate(FILE *out, const tally_snapshot *table, const char *label, uint64_t count,
                       double rate)
{
    fprintf(out, "  %-14s %12" PRIu64, label, count);
    if (table->ended && table->weight > 1) {
        fputs(" in all\n", out);
        return;
    }
    fprintf(out, " %14.1f a second", rate);
    if (table->statistics.interval < 0.99 * table->statistics.age)
        fprintf(out, " in the last %.1fs", table->statistics.interval);
    fputc('\n', out);
}

static void write_limit(FILE *out, const char *name, uint64_t limit, uint64_t used)
{
    if (limit != 0)
        fprintf(out, "  %-14s %12" PRIu64 "   %.1f%% used\n", name, limit,
                100 * (double)used / (double)limit);
}

static void write_totals(FILE *out, const tally_snapshot *table)
{
    const tally_statistics *statistics = &table->statistics;
    fprintf(out, "  %-14s %12s %14s %12s\n", "", "count", "bytes", "bytes each");
    write_size(out, "buckets", statistics->buckets, statistics->bucket_bytes);
    write_size(out, "links", statistics->links, statistics->link_bytes);
    write_size(out, "entries", statistics->entries, statistics->entry_bytes);
    write_size(out, "literals", statistics->literals, statistics->literal_bytes);
    fprintf(out, "  %-27s %14" PRIu64 "\n", "total footprint", statistics->bytes);
    write_limit(out, "max_entries", table->max_entries, statistics->entries);
    write_limit(out, "max_bytes", table->max_bytes, statistics->bytes);
    write_rate(out, table, "adds", statistics->adds, statistics->add_rate);
    write_rate(out, table, "removes", statistics->removes, statistics->remove_rate);
}

static void write_outcomes(FILE *out, const tally_outcomes *outcomes, bool detailed)
{
    for (tally_operation operation = 0; operation < TALLY_OPERATIONS; operation++) {
        const uint64_t calls = tally_outcomes_calls(outcomes, operation);
        if (calls == 0 && !detailed)
            continue;
        fprintf(out, "  calls to %-6s%12" PRIu64, tally_operation_names[operation], calls);
        const char *separator = "   ";
        for (tally_outcome outcome = 0; outcome < TALLY_OUTCOMES; outcome++) {
            if (detailed ? !tally_outcome_is_possible(operation, outcome)
                         : outcomes->counts[operation][outcome] == 0)
                continue;
            fprintf(out, "%s%.1f%% ", separator,
                    tally_outcomes_percent(outcomes, operation, outcome));
            tally_text_words(out, tally_outcome_names[outcome]);
            separator = ", ";
        }
        fputc('\n', out);
    }
}

/* ---- Bucket lengths ---- */

/* Shares of the buckets. The last row takes all that are longer. */
struct chart {
    unsigned step, rows;
    double actual[CHART_ROWS], ideal[CHART_ROWS];
    double highest;
};

static struct chart chart_of(const tally_statistics *statistics)
{
    const double load = (double)statistics->entries / (double)statistics->buckets;
    const double samples = (double)tally_number_seq_count(&statistics->bucket_length);
    struct chart chart = {.step = load > 8 ? 2 : 1};
    double actual_left = 1, ideal_left = 1, poisson = exp(-load);
    for (bool last = false; !last; chart.rows++) {
        double actual = 0, ideal = 0;
        for (unsigned i = 0, length = chart.rows * chart.step; i < chart.step; i++, length++) {
            actual += (double)statistics->length_counts[length] / samples;
            ideal += poisson;
            poisson *= load / (length + 1);
        }
        last = chart.rows == CHART_ROWS - 1 ||
               (actual_left - actual < 0.001 && ideal_left - ideal < 0.001);
        chart.actual[chart.rows] = last ? fmax(actual_left, 0) : actual;
        chart.ideal[chart.rows] = last ? fmax(ideal_left, 0) : ideal;
        chart.highest =
            fmax(chart.highest, fmax(chart.actual[chart.rows], chart.ideal[chart.rows]));
        actual_left -= actual;
        ideal_left -= ideal;
    }
    return chart;
}

static void write_chart(FILE *out, const struct chart *chart)
{
    fputs("    length  actual   ideal  (# actual, | ideal)\n", out);
    for (unsigned row = 0; row < chart->rows; row++) {
        const size_t actual =
            (size_t)lround((double)CHART_WIDTH * chart->actual[row] / chart->highest);
        const size_t ideal =
            (size_t)lround((double)CHART_WIDTH * chart->ideal[row] / chart->highest);
        char bar[CHART_WIDTH + 2] = {0};
        memset(bar, ' ', ideal);
        memset(bar, '#', actual);
        bar[ideal] = '|';
        char lengths[16];
        if (row == chart->rows - 1)
            snprintf(lengths, sizeof lengths, ">=%u", row * chart->step);
        else
            snprintf(lengths, sizeof lengths, "%s%u",
                     chart->step == 1 ? "=" : "<=", (row + 1) * chart->step - 1);
        fprintf(out, "    %6s %6.1f%% %6.1f%%  %s\n", lengths, 100 * chart->actual[row],
                100 * chart->ideal[row], bar);
    }
}

static void write_lengths(FILE *out, const tally_snapshot *table)
{
    const tally_statistics *statistics = &table->statistics;
    const tally_number_seq *lengths = &statistics->bucket_length;
    if (statistics->stale) {
        fputs("  bucket length  statistics unavailable at this moment\n", out);
        return;
    }
    fprintf(out, "  bucket length  mean %.3f, variance %.3f, std. dev. %.3f, maximum %.0f",
            tally_number_seq_mean(lengths), tally_number_seq_variance(lengths),
            tally_number_seq_deviation(lengths), tally_number_seq_max(lengths));
    if (statistics->estimated)
        fprintf(out, " (an estimate from %" PRIu64 " buckets)", tally_number_seq_count(lengths));
    fputc('\n', out);
    if (statistics->entries > 0 && statistics->buckets > 1) {
        const struct chart chart = chart_of(statistics);
        write_chart(out, &chart);
    }
}

/* ---- History ---- */

static void write_phase(FILE *out, const char *name, const tally_number_seq *times)
{
    const uint64_t workers = tally_number_seq_count(times);
    const double min = tally_number_seq_min(times), max = tally_number_seq_max(times);
    fprintf(out, "    %-17s", name);
    if (workers == 0) {
        fputs("did not run", out);
    } else if (workers == 1) {
        tally_text_time(out, "", max);
    } else {
        tally_text_time(out, "Min: ", min);
        tally_text_time(out, ", Avg: ", tally_number_seq_mean(times));
        tally_text_time(out, ", Max: ", max);
        tally_text_time(out, ", Diff: ", max - min);
        tally_text_time(out, ", Sum: ", tally_number_seq_sum(times));
        fprintf(out, ", Workers: %" PRIu64, workers);
    }
    fputc('\n', out);
}

static void write_worker(FILE *out, const tally_worker *worker)
{
    fprintf(out, "    thread %-10" PRIu64, worker->thread);
    tally_text_time(out, "Start: ", worker->start);
    tally_text_time(out, ", End: ", worker->end);
    for (unsigned phase = 0; phase < TALLY_PHASES; phase++) {
        if (worker->phases[phase] > 0) {
            fprintf(out, ", %s", tally_phase_names[phase]);
            tally_text_time(out, ": ", worker->phases[phase]);
        }
    }
    fprintf(out, ", Chunks: %" PRIu64 ", Entries: %" PRIu64 "\n", worker->chunks, worker->entries);
}

static void write_resize(FILE *out, const tally_resize *resize, bool detailed)
{
    fprintf(out, "  %s", tally_cause_names[resize->cause]);
    tally_text_time(out, " at ", resize->start);
    fprintf(out, ": %" PRIu64 " to %" PRIu64 " buckets, %" PRIu64 " entries in %" PRIu64 " chunk%s",
            resize->from_buckets, resize->to_buckets, resize->entries, resize->chunks,
            resize->chunks == 1 ? "" : "s");
    tally_text_time(out, ", ", resize->total);
    fputs(resize->finished ? "\n" : " so far\n", out);
    for (unsigned phase = 0; phase < TALLY_PHASES; phase++)
        write_phase(out, tally_phase_names[phase], &resize->phases[phase]);
    tally_text_time(out, "    Other            ", resize->other);
    fputc('\n', out);
    if (!detailed)
        return;
    for (uint64_t i = 0; i < resize->worker_count && i < TALLY_LISTED_WORKERS; i++)
        write_worker(out, &resize->workers[i]);
    if (resize->worker_count > TALLY_LISTED_WORKERS)
        fprintf(out, "    and %" PRIu64 " more threads\n",
                resize->worker_count - TALLY_LISTED_WORKERS);
}

static void write_history(FILE *out, const tally_snapshot *table, bool detailed)
{
    if (table->growths + table->shrinkages + table->reservations > 0)
        fprintf(out,
                "  resizes        %" PRIu64 " up, %" PRIu64 " down, %" PRIu64
                " to reserve; %" PRIu64 " entries moved\n",
                table->growths, table->shrinkages, table->reservations, table->entries_moved);
    for (uint64_t i = 0; i < table->resize_count && (detailed || i == 0); i++)
        write_resize(out, &table->resizes[i], detailed);
    tally_text_pauses(out, "resize pauses", &table->resize_pauses);
    tally_text_pauses(out, "lock waits", &table->lock_waits);
    if (table->lock_wait + table->throttled > 0) {
        tally_text_time(out, "  writers waited ", table->lock_wait);
        tally_text_time(out, " for chains, and ", table->throttled);
        fputs(" for freeing\n", out);
    }
}

void tally_text_figures(FILE *out, const tally_snapshot *table, bool detailed)
{
    write_totals(out, table);
    write_outcomes(out, &table->outcomes, detailed);
    write_lengths(out, table);
    write_history(out, table, detailed);
    tally_text_diagnosis(out, &table->diagnosis);
}
