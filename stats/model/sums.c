#include "model/sums.h"

#include "model/figures.h"

#include <math.h>
#include <string.h>

void tally_outcomes_add(tally_outcomes *sum, const tally_outcomes *outcomes, uint64_t times)
{
    for (tally_operation operation = 0; operation < TALLY_OPERATIONS; operation++) {
        for (tally_outcome outcome = 0; outcome < TALLY_OUTCOMES; outcome++)
            sum->counts[operation][outcome] += outcomes->counts[operation][outcome] * times;
    }
}

void tally_outcomes_merge(tally_outcomes *outcomes, const tally_outcomes *other)
{
    tally_outcomes_add(outcomes, other, 1);
}

uint64_t tally_outcomes_calls(const tally_outcomes *outcomes, tally_operation operation)
{
    uint64_t calls = 0;
    for (unsigned outcome = 0; outcome < TALLY_OUTCOMES; outcome++)
        calls += outcomes->counts[operation][outcome];
    return calls;
}

double tally_outcomes_percent(const tally_outcomes *outcomes, tally_operation operation,
                              tally_outcome outcome)
{
    const uint64_t calls = tally_outcomes_calls(outcomes, operation);
    return calls > 0 ? 100 * (double)outcomes->counts[operation][outcome] / (double)calls : 0;
}

/* ---- Summing the workers of a resize ---- */

void tally_resize_add_worker(tally_resize *resize, const tally_worker *worker)
{
    if (resize->worker_count < TALLY_LISTED_WORKERS)
        resize->workers[resize->worker_count] = *worker;
    resize->worker_count++;
    resize->chunks += worker->chunks;
    resize->entries += worker->entries;

    /* Workers run side by side, so a phase lasts as long as its slowest. Phases overlap too. */
    double named = 0;
    for (unsigned phase = 0; phase < TALLY_PHASES; phase++) {
        if (worker->phases[phase] > 0)
            tally_number_seq_add(&resize->phases[phase], worker->phases[phase]);
        named += tally_number_seq_max(&resize->phases[phase]);
    }
    resize->other = fmax(resize->total - named, 0);
}

/* ---- Summing freed tables ---- */

static bool is_more_notable(const tally_snapshot *a, const tally_snapshot *b)
{
    if (a->diagnosis.count != b->diagnosis.count)
        return a->diagnosis.count > b->diagnosis.count;
    return a->statistics.bytes > b->statistics.bytes;
}

static void add_pauses(tally_histogram *sum, const tally_histogram *pauses, uint64_t times)
{
    if (pauses->count == 0)
        return;
    tally_histogram_merge(sum, pauses);
    const uint64_t more = times - 1;
    sum->count += pauses->count * more;
    sum->sum += pauses->sum * (double)more;
    for (size_t i = 0; more > 0 && i < TALLY_HISTOGRAM_BUCKETS; i++)
        sum->buckets[i] += pauses->buckets[i] * more;
}

void tally_snapshot_add_counters(tally_snapshot *sum, const tally_snapshot *ended, uint64_t times)
{
    for (const struct figure *figure = tally_table_figures; figure->key; figure++) {
        void *to = (char *)sum + figure->offset;
        if (figure->type == FIGURE_PAUSES)
            add_pauses(to, figure_in(figure, ended), times);
        else if (figure->rule == FIGURE_COUNTER && figure->type == FIGURE_REAL)
            *(double *)to += *(const double *)figure_in(figure, ended) * (double)times;
        else if (figure->rule == FIGURE_COUNTER)
            *(uint64_t *)to += *(const uint64_t *)figure_in(figure, ended) * times;
    }
    tally_outcomes_add(&sum->outcomes, &ended->outcomes, times);
}

#define COPY(field) memcpy(&sum->field, &ended->field, sizeof sum->field)

static void copy_all_but_counters(tally_snapshot *sum, const tally_snapshot *ended)
{
    for (const struct figure *figure = tally_table_figures; figure->key; figure++) {
        if (figure->rule != FIGURE_COUNTER)
            memcpy((char *)sum + figure->offset, figure_in(figure, ended),
                   figure->type == FIGURE_FLAG ? sizeof(bool) : sizeof(uint64_t));
    }
    COPY(function), COPY(file), COPY(line), COPY(kind), COPY(reason), COPY(stack_depth),
        COPY(stack);
    COPY(statistics.interval), COPY(statistics.bucket_length), COPY(statistics.length_counts);
    COPY(diagnosis), COPY(resize_count), COPY(resizes);
}

void tally_snapshot_absorb(tally_snapshot *sum, const tally_snapshot *ended, uint64_t times)
{
    if (sum->tables == 0) {
        *sum = *ended;
        if (times > 1)
            tally_snapshot_add_counters(sum, ended, times - 1);
        return;
    }
    const uint64_t tables = sum->tables + ended->tables, weight = sum->weight + ended->weight;
    if (is_more_notable(ended, sum))
        copy_all_but_counters(sum, ended);
    tally_snapshot_add_counters(sum, ended, times);
    sum->tables = tables;
    sum->weight = weight;
}

/* ---- Summing processes ---- */

void tally_process_snapshot_absorb(tally_process_snapshot *sum,
                                   const tally_process_snapshot *process)
{
    for (const struct figure *figure = tally_process_figures; figure->key; figure++) {
        void *to = (char *)sum + figure->offset;
        const void *from = figure_in(figure, process);
        const bool greatest = figure->rule == FIGURE_MAX;
        if (figure->type == FIGURE_PAUSES) {
            tally_histogram_merge(to, from);
        } else if (figure->type == FIGURE_REAL) {
            const double a = *(double *)to, b = *(const double *)from;
            *(double *)to = !greatest ? a + b : a > b ? a : b;
        } else if (figure->type == FIGURE_COUNT) {
            const uint64_t a = *(uint64_t *)to, b = *(const uint64_t *)from;
            *(uint64_t *)to = !greatest ? a + b : a > b ? a : b;
        }
    }
}
