#include "table/table.h"

#include "rcu/retire.h"

#include <stdlib.h>

/* A library whose read sections are liburcu's calls names no layout, and so closes every gate. */
void tally_table_add_line(tally_table *table, uint32_t number, enum access access)
{
    const struct policy *policy = table->policy;
    const uint32_t owner = number * ID_STEP | (uint32_t)table->kind << TALLY_SEAT_KIND_SHIFT |
                           (SECTIONS_ARE_INLINE ? TALLY_LAYOUT << TALLY_SEAT_LAYOUT_SHIFT : 0U) |
                           (policy->release ? TALLY_SEAT_OWNING : 0U) |
                           (policy->size ? TALLY_SEAT_WEIGHING : 0U) |
                           (policy->budget ? TALLY_SEAT_LIMITED : 0U);
    if (number != NO_NUMBER)
        tally_counters_add_line(&table->counters, &table->flags, owner, access);
}

/* A table under a limit is one whose size matters, and no attempt adds to it anyway. */
struct counter_line *tally_table_first_line(tally_table *table)
{
    struct counter_line *line = NULL;
    if (counters_lines(&table->counters) == 0 && !table_budget(table)) {
        tally_table_add_line(table, tally_self.number, WRITES);
        counters_find(&table->counters, tally_self.number * ID_STEP, &line);
    }
    return line;
}

tally_status tally_table_first_array(tally_table *table, uint64_t size)
{
    struct array *array;
    const tally_status status =
        tally_array_new(size, table_format(table)->shape, table_budget(table), &array);
    if (status != TALLY_OK)
        return table_array(table) == NO_ARRAY ? status : TALLY_OK;
    tally_array_reset(array, 0, size);
    struct array *none = NO_ARRAY;
    race_checker_publish(table);
    if (!atomic_compare_exchange_strong(&table->array, &none, array))
        tally_array_discard(array);
    return TALLY_OK;
}

struct counter_line *tally_table_admit(const tally_table *table, enum access access,
                                       const char *name)
{
    thread_admit(access, name);
    struct counter_line *line = NULL;
    const uint32_t id = tally_self.number * ID_STEP;
    if (!counters_find(&table->counters, id, &line) &&
        tally_counters_line_is_earned(&table->counters, access)) {
        tally_table_add_line(table_to_count(table), tally_self.number, access);
        counters_find(&table->counters, id, &line);
    }
    return line;
}

/* Summed while entries come and go, such a total can dip below zero. */
static uint64_t net_sum(const tally_table *table, enum tally_counter counter)
{
    const int64_t sum = (int64_t)tally_counters_sum(&table->counters, counter, counter);
    return sum > 0 ? (uint64_t)sum : 0;
}

uint64_t tally_table_literal_bytes(const tally_table *table)
{
    return net_sum(table, TALLY_COUNT_LITERAL_BYTES);
}

uint64_t tally_table_literals(const tally_table *table, uint64_t entries)
{
    return table->policy->size ? entries : min_u64(net_sum(table, TALLY_COUNT_RECORDS), entries);
}

/* ---- The backlog ---- */

void tally_release_with_free(void *object, void *unused)
{
    (void)unused;
    free(object);
}

/* Half of what the table holds, or the floor; and half of each limit. Summing the counters is worth
 * it only when the floor is near. max_entries matters for values, which may hold what no count of
 * bytes shows, such as descriptors, and not for the table's own records. */
static struct weight backlog_bound(const tally_table *table, const struct backlog *backlog)
{
    enum { LEAST_UNDER_MAX_ENTRIES = 512 };
    struct weight bound = BACKLOG_FLOOR;
    const struct weight waiting = backlog_weight(backlog);
    if (waiting.items > bound.items / 4)
        bound.items =
            max_u64(bound.items, census_least(tally_counters_census(&table->counters)) / 2);
    if (waiting.bytes > bound.bytes / 4 || table->policy->size)
        bound.bytes = max_u64(bound.bytes, tally_table_literal_bytes(table) / 2);

    const struct budget *budget = table_budget(table);
    if (budget && table->policy->release)
        bound.items = min_u64(
            bound.items, max_u64(allowance_most(&budget->entries) / 2, LEAST_UNDER_MAX_ENTRIES));
    if (budget)
        bound.bytes = min_u64(bound.bytes, allowance_most(&budget->bytes) / 2);
    return bound;
}

/* NULL for lack of memory. */
static struct backlog *add_backlog(tally_table *table)
{
    tally_release_fn *release = table->policy->release;
    struct backlog *backlog = tally_backlog_new(!release || release == tally_release_with_free);
    struct backlog *existing = NULL;
    race_checker_publish(table);
    if (!backlog || atomic_compare_exchange_strong(&table->backlog, &existing, backlog))
        return backlog;
    tally_backlog_drop(backlog);
    return existing;
}

static OUT_OF_LINE void retire_slowly(tally_table *table, const struct retired *item,
                                      struct weight weight)
{
    struct backlog *backlog = atomic_load(&table->backlog);
    if (!backlog)
        backlog = add_backlog(table);
    race_checker_observe(table);
    if (backlog)
        tally_retire(backlog, backlog_bound(table, backlog), item, weight);
    else
        tally_retire_for_thread(item, weight);
}

void tally_table_retire(tally_table *table, struct retired item, uint64_t bytes)
{
    const struct weight weight = {1, min_u64(bytes, HEAVIEST_ITEM)};
    struct backlog *backlog = atomic_load_explicit(&table->backlog, memory_order_acquire);
    if (!backlog || !retire_if_room(backlog, &item, weight))
        retire_slowly(table, &item, weight);
    settle_if_due();
}
