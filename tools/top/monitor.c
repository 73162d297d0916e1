#include "monitor.h"

#include "messages.h"
#include "remote.h"
#include "snapshots.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* These keep a refresh to some tens of milliseconds, however many tables there are. */
enum {
    ROWS_A_REFRESH = 1000,
    MOST_BETWEEN_LISTINGS = 5, /* refreshes, if there are over ROWS_A_REFRESH tables */
    CHAIN_ALLOWANCE = 2 << 20, /* bytes per refresh; enough to examine two enormous tables */
};
#define BETWEEN_EXAMINATIONS (5 * SECOND)

static enum reading read_table(const struct monitor *monitor, const struct row *row,
                               enum chain_effort effort, tally_snapshot *out)
{
    return snapshot_of_table(targets_find(monitor->targets, row->key.target), row->table, effort,
                             out);
}

/* ---- Targets ---- */

/* Brings monitor->watched into line with the targets, which keep their order, with new ones last.
 * Returns whether any target has come or gone. */
static bool match_targets(struct monitor *monitor)
{
    const struct targets *targets = monitor->targets;
    size_t kept = 0;
    for (size_t i = 0; i < monitor->watched_count; i++) {
        if (targets_find(targets, monitor->watched[i].id))
            memmove(&monitor->watched[kept++], &monitor->watched[i], sizeof *monitor->watched);
    }
    if (kept == monitor->watched_count && kept == targets->count)
        return false;
    monitor->watched =
        allocated(reallocarray(monitor->watched, targets->count + 1, sizeof *monitor->watched));
    for (size_t i = kept; i < targets->count; i++)
        monitor->watched[i] = (struct watched_target){.id = targets->items[i].id};
    monitor->watched_count = targets->count;
    return true;
}

static void read_process(struct watched_target *watched, const struct target *target)
{
    tally_process_snapshot process;
    if (!snapshot_of_process(target, &process))
        return;
    const uint64_t now = tally_now();
    if (watched->read_at != 0)
        watched->throttling_rate =
            fmax(process.throttling.sum - watched->process.throttling.sum, 0) /
            (double)(now - watched->read_at);
    watched->process = process;
    watched->read_at = now;
    watched->date = time(NULL);
}

/* Reads each running target's process figures. Returns whether any target has ended since the last
 * call. */
static bool read_targets(struct monitor *monitor)
{
    bool has_changed = false;
    monitor->processes = monitor->alive = 0;
    for (size_t i = 0; i < monitor->watched_count; i++) {
        const struct target *target = &monitor->targets->items[i];
        struct watched_target *watched = &monitor->watched[i];
        const bool has_ended = !target_is_alive(target);
        has_changed |= has_ended != watched->has_ended;
        watched->has_ended = has_ended;
        monitor->processes += target->copy == 1;
        monitor->alive += target->copy == 1 && !has_ended;
        if (!has_ended)
            read_process(watched, target);
    }
    return has_changed;
}

/* ---- Which tables there are ---- */

struct rows {
    struct row *items;
    size_t count;
};

static void add_row(struct rows *rows, struct row row)
{
    rows->items = with_room(rows->items, rows->count, sizeof row);
    rows->items[rows->count++] = row;
}

static int by_key(const void *key, const void *row)
{
    return row_compare_keys(*(const struct row_key *)key, ((const struct row *)row)->key);
}

static struct row *find_row(const struct monitor *monitor, struct row_key key)
{
    return monitor->rows
               ? bsearch(&key, monitor->rows, monitor->row_count, sizeof *monitor->rows, by_key)
               : NULL;
}

const struct row *monitor_find(const struct monitor *monitor, struct row_key key)
{
    return find_row(monitor, key);
}

/* Moves a row out of the old array. The key stays there, so that find_row() can still search it. */
static struct row take_row(struct row *row, bool has_ended)
{
    struct row taken = *row;
    taken.has_ended = has_ended;
    *row = (struct row){.key = row->key};
    return taken;
}

/* False if the process has ended, which may have cut the list short. */
static bool add_listed_rows(struct rows *rows, struct monitor *monitor, size_t index)
{
    const struct target *target = &monitor->targets->items[index];
    struct watched_target *watched = &monitor->watched[index];
    if (watched->has_ended)
        return false;
    const struct table_list tables = listing_of_tables(target, true);
    const bool is_alive = target_is_alive(target);
    for (size_t i = 0; is_alive && i < tables.count; i++) {
        const struct row row = {
            .key = {target->id, tables.items[i].id},
            .table = tables.items[i],
            .pid = target->image->pid,
            .is_newborn = watched->was_listed,
        };
        struct row *known = find_row(monitor, row.key);
        add_row(rows, known ? take_row(known, false) : row);
    }
    watched->roster_is_full = tables.roster_is_full;
    watched->was_listed = true;
    free(tables.items);
    return is_alive;
}

static void free_rows(struct monitor *monitor)
{
    for (size_t i = 0; i < monitor->row_count; i++)
        row_free(&monitor->rows[i]);
    free(monitor->rows);
}

static void find_rows(struct monitor *monitor)
{
    struct rows rows = {0};
    for (size_t t = 0; t < monitor->watched_count; t++) {
        if (add_listed_rows(&rows, monitor, t))
            continue;
        for (size_t i = 0; i < monitor->row_count; i++) {
            if (monitor->rows[i].key.target == monitor->watched[t].id)
                add_row(&rows, take_row(&monitor->rows[i], true));
        }
    }
    free_rows(monitor);
    monitor->rows = rows.items;
    monitor->row_count = rows.count;
}

/* ---- Reading them ---- */

/* Returns whether to keep the row. A table that cannot be read just now keeps it, if the table has
 * been read before. */
static bool read_row(struct row *row, const struct monitor *monitor, tally_snapshot *scratch)
{
    const enum reading reading = read_table(monitor, row, NO_CHAINS, scratch);
    if (reading == WAS_READ)
        row_take_reading(row, scratch);
    return reading == WAS_READ || (reading == WAS_UNREADABLE && row->label);
}

static bool is_busy(const struct row *row)
{
    return !row->has_ended && (row->figures.rates[CALLS] > 0 || row->figures.rates[WAITED] > 0);
}

static uint64_t turns_for(const struct monitor *monitor)
{
    return max_u64(divide_up(monitor->row_count, ROWS_A_REFRESH), 1);
}

/* A table is read at every refresh if it has no rates yet, or if it is busy and at most
 * ROWS_A_REFRESH tables are. Each of the rest is read once in turns_for() refreshes. */
static void read_rows(struct monitor *monitor, tally_snapshot *scratch)
{
    size_t busy = 0, kept = 0;
    for (size_t i = 0; i < monitor->row_count; i++)
        busy += is_busy(&monitor->rows[i]);
    const uint64_t turns = turns_for(monitor);
    for (size_t i = 0; i < monitor->row_count; i++) {
        struct row *row = &monitor->rows[i];
        const bool is_wanted =
            !row->figures.has_rates || (is_busy(row) && busy <= ROWS_A_REFRESH) ||
            (tally_mix(row->table.id, 0) >> 32) % turns == monitor->refreshes % turns;
        if (row->has_ended || !is_wanted || read_row(row, monitor, scratch))
            monitor->rows[kept++] = *row;
        else
            row_free(row);
    }
    monitor->row_count = kept;
}

/* ---- Examining their chains ---- */

/* Sorts first the table that has gone longest without an examination. Among those never examined,
 * the one with the most entries comes first. */
static int by_turn(const void *a, const void *b)
{
    const struct row *first = *(const struct row *const *)a,
                     *second = *(const struct row *const *)b;
    if (first->examined_at != second->examined_at)
        return first->examined_at < second->examined_at ? -1 : 1;
    return (second->figures.entries > first->figures.entries) -
           (second->figures.entries < first->figures.entries);
}

static bool is_due(const struct row *row)
{
    return !row->has_ended && row->changes != row->changes_when_examined &&
           (row->examined_at == 0 || row->read_at - row->examined_at >= BETWEEN_EXAMINATIONS);
}

static void examine_chains(struct monitor *monitor, tally_snapshot *scratch)
{
    struct row **due = allocated(calloc(monitor->row_count + 1, sizeof(struct row *)));
    size_t count = 0;
    for (size_t i = 0; i < monitor->row_count; i++) {
        if (is_due(&monitor->rows[i]))
            due[count++] = &monitor->rows[i];
    }
    qsort(due, count, sizeof(struct row *), by_turn);
    const uint64_t spent = remote_spent();
    for (size_t i = 0; i < count && remote_spent() - spent < CHAIN_ALLOWANCE; i++) {
        struct row *row = due[i];
        row->examined_at = row->read_at;
        if (read_table(monitor, row, SOME_CHAINS, scratch) == WAS_READ)
            row_take_examination(row, scratch);
    }
    free(due);
}

/* ---- A refresh ---- */

void monitor_refresh(struct monitor *monitor)
{
    const bool came_or_went = match_targets(monitor), ended = read_targets(monitor);
    if (came_or_went || ended ||
        monitor->refreshes % min_u64(turns_for(monitor), MOST_BETWEEN_LISTINGS) == 0)
        find_rows(monitor);
    tally_snapshot scratch;
    read_rows(monitor, &scratch);
    examine_chains(monitor, &scratch);
    monitor->refreshes++;
}

void monitor_free(struct monitor *monitor)
{
    free_rows(monitor);
    free(monitor->watched);
}
