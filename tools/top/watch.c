#include "watch.h"

#include "messages.h"
#include "remote.h"

#include "model/labels.h"

#include <stdlib.h>
#include <string.h>

/* These keep a refresh to some tens of milliseconds, however many tables there are. */
enum {
    ROWS_A_REFRESH = 1000,
    MOST_BETWEEN_LISTINGS = 5, /* refreshes, when there are more tables than that */
    CHAIN_ALLOWANCE = 2 << 20, /* bytes fetched: the samples of two enormous tables */
};
#define BETWEEN_EXAMINATIONS (5 * SECOND)

/* Only a table's chains show this fault. */
#define CHAIN_FAULTS (UINT32_C(1) << TALLY_WEAK_HASH)

static int compare(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

static int by_identity(const void *a, const void *b)
{
    const struct row *first = a, *second = b;
    return first->target != second->target
               ? compare(as_bits(first->target), as_bits(second->target))
               : compare(first->table.id, second->table.id);
}

/* ---- One row ---- */

static uint32_t faults_of(const tally_snapshot *table)
{
    uint32_t faults = 0;
    for (uint32_t i = 0; i < table->diagnosis.count; i++)
        faults |= UINT32_C(1) << table->diagnosis.findings[i].fault;
    return faults;
}

/* A table that was made since the last refresh has its rates from birth. */
static void update_rates(struct row *row, const tally_snapshot *table, bool was_watching)
{
    const tally_statistics *statistics = &table->statistics;
    uint64_t counts[MEASURES] = {[ADDS] = statistics->adds,
                                 [REMOVES] = statistics->removes,
                                 [LOOKUPS] = statistics->lookups,
                                 [HITS] = statistics->hits};
    for (tally_operation operation = 0; operation < TALLY_OPERATIONS; operation++)
        counts[CALLS] += tally_outcomes_calls(&table->outcomes, operation);

    const uint64_t now = tally_now();
    const bool is_new = row->read_at == 0;
    const double seconds = is_new ? statistics->age : (double)(now - row->read_at) / SECOND;
    row->has_rates = seconds > 0 && (!is_new || was_watching);
    for (enum measure measure = 0; measure < MEASURES; measure++) {
        const uint64_t rise = counts[measure] - min_u64(row->counts[measure], counts[measure]);
        row->rates[measure] = row->has_rates ? (double)rise / seconds : 0;
        row->counts[measure] = counts[measure];
    }
    row->read_at = now;
}

static uint64_t changes_of(const struct row *row)
{
    return row->counts[ADDS] + row->counts[REMOVES];
}

/* It cuts the folders off the snapshot's file name, since a column has no room for them. */
static void update_row(struct row *row, tally_snapshot *table, bool was_watching)
{
    const char *file = basename(table->file);
    memmove(table->file, file, strlen(file) + 1);
    struct label label;
    free(row->label);
    row->label = allocated(strdup(tally_table_label(&label, table)));
    row->kind = table->kind;
    row->weight = table->weight;
    row->entries = table->statistics.entries;
    row->bytes = table->statistics.bytes;
    row->faults = (row->faults & CHAIN_FAULTS) | (faults_of(table) & ~CHAIN_FAULTS);
    update_rates(row, table, was_watching);
}

/* ---- Chains ---- */

/* Whichever has waited longest, and among those that were never examined, the largest. */
static int by_turn(const void *a, const void *b)
{
    const struct row *first = *(const struct row *const *)a,
                     *second = *(const struct row *const *)b;
    return first->examined_at != second->examined_at
               ? compare(first->examined_at, second->examined_at)
               : compare(second->entries, first->entries);
}

static bool is_due(const struct row *row)
{
    return changes_of(row) != row->changes_when_examined &&
           (row->examined_at == 0 || row->read_at - row->examined_at >= BETWEEN_EXAMINATIONS);
}

static void examine_chains(struct watch *watch, tally_snapshot *scratch)
{
    struct row **due = allocated(calloc(watch->row_count + 1, sizeof(struct row *)));
    size_t count = 0;
    for (size_t i = 0; i < watch->row_count; i++) {
        if (is_due(&watch->rows[i]))
            due[count++] = &watch->rows[i];
    }
    qsort(due, count, sizeof(struct row *), by_turn);
    const uint64_t spent = remote_spent();
    for (size_t i = 0; i < count && remote_spent() - spent < CHAIN_ALLOWANCE; i++) {
        struct row *row = due[i];
        row->examined_at = row->read_at;
        if (snapshot_of_table(row->target, row->table, SOME_CHAINS, scratch) == WAS_READ) {
            row->faults = faults_of(scratch);
            row->changes_when_examined = changes_of(row);
        }
    }
    free(due);
}

/* ---- A refresh ---- */

static void add_process_figures(struct watch *watch, const struct target *target)
{
    tally_process_snapshot process;
    snapshot_of_process(target, &process);
    watch->backlog_bytes += process.backlog_bytes;
    if (process.diagnosis.count > 0 && !watch->troubled) {
        watch->troubled = target;
        watch->trouble = process.diagnosis.findings[0];
    }
}

/* A table that cannot be read just now keeps its row, if it had one. */
static bool read_row(struct row *row, const struct watch *watch, tally_snapshot *scratch)
{
    const enum reading reading = snapshot_of_table(row->target, row->table, NO_CHAINS, scratch);
    if (reading == WAS_READ)
        update_row(row, scratch, watch->refreshes > 0);
    return reading == WAS_READ || (reading == WAS_UNREADABLE && row->label);
}

static bool is_busy(const struct row *row)
{
    return row->rates[CALLS] > 0;
}

static uint64_t turns_for(const struct watch *watch)
{
    return max_u64(divide_up(watch->row_count, ROWS_A_REFRESH), 1);
}

/* Busy tables are read every time, unless there are too many, and the rest take turns. */
static void read_rows(struct watch *watch, tally_snapshot *scratch)
{
    size_t busy = 0, kept = 0;
    for (size_t i = 0; i < watch->row_count; i++)
        busy += is_busy(&watch->rows[i]);
    const uint64_t turns = turns_for(watch);
    for (size_t i = 0; i < watch->row_count; i++) {
        struct row *row = &watch->rows[i];
        const bool is_wanted =
            !row->has_rates || (is_busy(row) && busy <= ROWS_A_REFRESH) ||
            (tally_mix(row->table.id, 0) >> 32) % turns == watch->refreshes % turns;
        if (!is_wanted || read_row(row, watch, scratch))
            watch->rows[kept++] = *row;
        else
            free(row->label);
    }
    watch->row_count = kept;
}

static size_t count_alive(const struct targets *targets)
{
    size_t alive = 0;
    for (size_t i = 0; i < targets->count; i++)
        alive += targets->items[i].copy == 1 && target_is_alive(&targets->items[i]);
    return alive;
}

static void free_rows(struct row *rows, size_t count)
{
    for (size_t i = 0; i < count; i++)
        free(rows[i].label);
    free(rows);
}

static void find_rows(struct watch *watch)
{
    struct watch next = {0};
    for (size_t t = 0; t < watch->targets->count; t++) {
        const struct target *target = &watch->targets->items[t];
        const struct table_list tables = listing_of_tables(target, true);
        next.roster_is_full |= tables.roster_is_full;
        for (size_t i = 0; i < tables.count; i++) {
            struct row row = {.target = target, .table = tables.items[i]};
            const struct row *known =
                watch->row_count > 0
                    ? bsearch(&row, watch->rows, watch->row_count, sizeof row, by_identity)
                    : NULL;
            if (known) {
                row = *known;
                row.label = allocated(strdup(known->label));
            }
            next.rows = with_room(next.rows, next.row_count, sizeof row);
            next.rows[next.row_count++] = row;
        }
        free(tables.items);
    }
    /* If the last process has ended meanwhile, the old rows are all that there is to show. */
    if (count_alive(watch->targets) == 0) {
        free_rows(next.rows, next.row_count);
        return;
    }
    free_rows(watch->rows, watch->row_count);
    watch->rows = next.rows;
    watch->row_count = next.row_count;
    watch->roster_is_full = next.roster_is_full;
}

void watch_refresh(struct watch *watch)
{
    const size_t were_alive = watch->alive;
    watch->alive = count_alive(watch->targets);
    if (watch->alive == 0)
        return;
    watch->backlog_bytes = 0;
    watch->troubled = NULL;
    for (size_t i = 0; i < watch->targets->count; i++)
        add_process_figures(watch, &watch->targets->items[i]);
    if (watch->alive != were_alive ||
        watch->refreshes % min_u64(turns_for(watch), MOST_BETWEEN_LISTINGS) == 0)
        find_rows(watch);
    tally_snapshot scratch;
    read_rows(watch, &scratch);
    examine_chains(watch, &scratch);
    watch->refreshes++;
}

void watch_free(struct watch *watch)
{
    free_rows(watch->rows, watch->row_count);
}

/* ---- Sorting ---- */

static int by_order(const void *a, const void *b, void *context)
{
    const struct row *first = *(const struct row *const *)a,
                     *second = *(const struct row *const *)b;
    const enum order order = *(const enum order *)context;
    int result = 0;
    if (order == BY_ACTIVITY)
        result = (second->rates[CALLS] > first->rates[CALLS]) -
                 (second->rates[CALLS] < first->rates[CALLS]);
    else if (order == BY_ENTRIES)
        result = compare(second->entries, first->entries);
    else if (order == BY_FINDINGS)
        result = __builtin_popcount(second->faults) - __builtin_popcount(first->faults);
    else if (order == BY_NAME)
        result = strcmp(first->label, second->label);
    if (result == 0)
        result = compare(second->bytes, first->bytes);
    return result != 0 ? result : by_identity(first, second);
}

const struct row **watch_sorted(const struct watch *watch, enum order order)
{
    const struct row **sorted = allocated(calloc(watch->row_count + 1, sizeof(struct row *)));
    for (size_t i = 0; i < watch->row_count; i++)
        sorted[i] = &watch->rows[i];
    qsort_r(sorted, watch->row_count, sizeof(struct row *), by_order, &order);
    return sorted;
}
