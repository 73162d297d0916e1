#include "watch.h"

#include "messages.h"
#include "remote.h"

#include "model/labels.h"

#include <stdlib.h>
#include <string.h>

/* What a refresh may fetch for the sake of chains: about that of two enormous tables. */
enum { CHAIN_ALLOWANCE = 2 << 20 };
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
static void update_rates(struct row *row, const tally_snapshot *table, uint64_t last_refresh)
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
    row->has_rates = seconds > 0 && (!is_new || last_refresh != 0);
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
static void update_row(struct row *row, tally_snapshot *table, uint64_t last_refresh)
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
    update_rates(row, table, last_refresh);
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

static void add_process_figures(struct watch *next, const struct target *target)
{
    tally_process_snapshot process;
    snapshot_of_process(target, &process);
    next->backlog_bytes += process.backlog_bytes;
    if (process.diagnosis.count > 0 && !next->troubled) {
        next->troubled = target;
        next->trouble = process.diagnosis.findings[0];
    }
}

/* A table that cannot be read just now keeps its row, if it had one. */
static void add_rows(struct watch *next, const struct watch *last, const struct target *target,
                     tally_snapshot *scratch)
{
    const struct table_list tables = listing_of_tables(target, true);
    next->roster_is_full |= tables.roster_is_full;
    for (size_t i = 0; i < tables.count; i++) {
        struct row row = {.target = target, .table = tables.items[i]};
        const struct row *known =
            last->rows ? bsearch(&row, last->rows, last->row_count, sizeof row, by_identity) : NULL;
        const enum reading reading = snapshot_of_table(target, row.table, NO_CHAINS, scratch);
        if (reading == WAS_FREED || (reading == WAS_UNREADABLE && !known))
            continue;
        if (known) {
            row = *known;
            row.label = allocated(strdup(known->label));
        }
        if (reading == WAS_READ)
            update_row(&row, scratch, last->refreshed_at);
        next->rows = with_room(next->rows, next->row_count, sizeof row);
        next->rows[next->row_count++] = row;
    }
    free(tables.items);
}

void watch_refresh(struct watch *watch)
{
    struct watch next = {.targets = watch->targets, .refreshed_at = tally_now()};
    tally_snapshot scratch;
    for (size_t i = 0; i < next.targets->count; i++) {
        const struct target *target = &next.targets->items[i];
        add_process_figures(&next, target);
        add_rows(&next, watch, target, &scratch);
        next.alive += target->copy == 1 && target_is_alive(target);
    }
    if (next.alive == 0) {
        watch_free(&next);
        watch->alive = 0;
        return;
    }
    examine_chains(&next, &scratch);
    watch_free(watch);
    *watch = next;
}

void watch_free(struct watch *watch)
{
    for (size_t i = 0; i < watch->row_count; i++)
        free(watch->rows[i].label);
    free(watch->rows);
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
