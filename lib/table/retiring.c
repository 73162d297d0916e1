#include "table/retiring.h"

#include "rcu/retire.h"
#include "table/troubles.h"

#include <stdlib.h>

void tally_release_with_free(void *object, void *unused)
{
    (void)unused;
    free(object);
}

/* The bound on a backlog is half of what its table holds, or LEAST_BOUND if that is more, and no
 * more than half of each limit. We sum the counters only when the backlog is nearing LEAST_BOUND.
 * max_entries applies only with a release function: the values may then hold what no count of bytes
 * shows, such as file descriptors. */
static struct amount backlog_bound(const tally_table *table, const struct backlog *backlog)
{
    enum { LEAST_UNDER_MAX_ENTRIES = 512 };
    struct amount bound = LEAST_BOUND;
    const struct amount waiting = backlog_amount(backlog);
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
    tally_backlog_unref(backlog);
    return existing;
}

static OUT_OF_LINE void retire_slowly(tally_table *table, const struct retired *item,
                                      struct amount amount)
{
    struct backlog *backlog = atomic_load(&table->backlog);
    if (!backlog)
        backlog = add_backlog(table);
    race_checker_observe(table);
    if (!backlog) {
        tally_retire_for_thread(item, amount);
        return;
    }
    tally_note_retiring(table, backlog);
    tally_retire(backlog, backlog_bound(table, backlog), item, amount);
}

void tally_table_retire(tally_table *table, struct retired item, uint64_t bytes)
{
    const struct amount amount = {1, min_u64(bytes, MOST_ITEM_BYTES)};
    struct backlog *backlog = atomic_load_explicit(&table->backlog, memory_order_acquire);
    if (!backlog || !retire_if_room(backlog, &item, amount))
        retire_slowly(table, &item, amount);
    throttle_if_due();
}
