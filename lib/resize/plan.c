#include "resize/plan.h"

#include "resize/forecast.h"
#include "storage/sizing.h"

enum {
    /* A rebuild must give back one part in this many of the array's bytes. Overflow buckets come to
     * be spare one remove at a time, so those removes pay for it. */
    WORTHWHILE_SHARE = 16,
    /* Likewise a survey is repeated only after a remove for every this many heads. */
    HEADS_PER_REMOVE = 4,
};

/* ---- Costs ---- */

/* The overflow buckets that movers may need. Splitting a chain needs no more than it had; the one
 * segment more is for chains whose bounds shift, and for what writers take meanwhile. */
static uint64_t overflow_bytes_to_move(const struct array *from, uint64_t size)
{
    const uint64_t entries = allowance_used(&from->overflow.budget->entries);
    if (size < from->size)
        return tally_overflow_bytes_for(size, from->shape, divide_up(entries, OVERFLOW_SLOTS));
    if (size == from->size || entries <= TALLY_HEAD_SLOTS)
        return 0;
    return tally_overflow_bytes_for(size, from->shape, overflow_capacity(&from->overflow)) +
           tally_overflow_bytes_for(size, from->shape, 1);
}

uint64_t tally_plan_deposit(const struct array *from, uint64_t size)
{
    if (!budget_limits_bytes(from->overflow.budget))
        return 0;
    const uint64_t bytes =
        tally_array_fixed_bytes(size, from->shape) + overflow_bytes_to_move(from, size);
    return bytes - min_u64(tally_array_bytes(from), bytes);
}

static bool is_affordable(const struct array *from, uint64_t size)
{
    const uint64_t deposit = tally_plan_deposit(from, size);
    return deposit == 0 || deposit <= allowance_left(&from->overflow.budget->bytes);
}

bool tally_plan_can_grow(const struct array *array)
{
    return is_affordable(array, size_grown_by_half(array->size));
}

/* ---- Plans ---- */

static struct plan move_if(bool worthwhile, uint64_t size)
{
    return (struct plan){worthwhile ? PLAN_MOVE : PLAN_NOTHING, size};
}

static struct plan plan_growth(const struct array *array, uint64_t wanted)
{
    const uint64_t sizes[] = {wanted, size_doubled(array->size), size_grown_by_half(array->size)};
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        if (is_affordable(array, sizes[i]))
            return move_if(sizes[i] > array->size, sizes[i]);
    }
    return (struct plan){PLAN_NOTHING, 0};
}

/* A limit on bytes is not spent on haste. */
static uint64_t size_ahead(const struct array *array, uint64_t due, uint64_t entries)
{
    if (array->size < QUADRUPLE_BELOW && !budget_limits_bytes(array->overflow.budget))
        due = max_u64(due, size_round_up(4 * array->size));
    while (size_is_crowded(due, entries) && due < LARGEST_SIZE &&
           size_doubled(due) <= LARGEST_FACTOR * array->size)
        due = size_doubled(due);
    return due;
}

static bool verdict_stands(const struct array *array, struct census census)
{
    const struct verdict *verdict = &array->verdict;
    return 2 * census_most(census) > atomic_load(&verdict->entries) &&
           census.removes < atomic_load(&verdict->removes) + array->size / HEADS_PER_REMOVE;
}

static struct plan plan_shrink(const struct array *array, uint64_t wanted, struct census census)
{
    if (census_most(census) >= LONG_CHAIN) {
        const uint32_t factor = atomic_load(&array->verdict.factor);
        if (factor == 0 || !verdict_stands(array, census))
            return (struct plan){PLAN_SURVEY, 0};
        wanted = max_u64(wanted, size_divided(array->size, factor));
    }
    return move_if(wanted < array->size && is_affordable(array, wanted), wanted);
}

static bool rebuild_pays(const struct array *array, uint64_t overflow_used)
{
    return tally_overflow_bytes_for(array->size, array->shape, overflow_used) +
               tally_array_bytes(array) / WORTHWHILE_SHARE <
           atomic_load(&array->overflow.bytes);
}

/* An empty table goes all the way back to what it was when new, however little that saves. */
static struct plan plan_saving(const tally_table *table, const struct array *array, bool empty)
{
    if (empty) {
        const uint64_t size =
            max_u64(size_divided(array->size, LARGEST_FACTOR), plan_first_size(table));
        return move_if(tally_array_fixed_bytes(size, array->shape) < tally_array_bytes(array),
                       size);
    }
    /* A full cache asks at every add, so one shard is consulted before all are. */
    return move_if(rebuild_pays(array, overflow_estimate(&array->overflow, 0)) &&
                       rebuild_pays(array, tally_overflow_used(&array->overflow)),
                   array->size);
}

struct plan tally_plan(const tally_table *table, enum aim aim)
{
    const struct array *array = table_array(table);
    const struct census census = tally_counters_census(&table->counters);
    const uint64_t least = census_least(census);
    const uint64_t most = census_most(census);
    const uint64_t due = size_due(array->size, atomic_load(&table->floor), least, most);

    struct plan plan = {PLAN_NOTHING, 0};
    if (array == NO_ARRAY)
        return plan;
    uint64_t coming = 0;
    const bool is_loading = due != array->size && tally_forecast_sum(table, &coming);
    if (due > array->size)
        plan = plan_growth(array, size_ahead(array, due, least + coming));
    else if (atomic_load(&array->has_long_chain) && size_may_spread(array->size, least))
        plan = plan_growth(array, size_doubled(array->size));
    if (plan.action == PLAN_NOTHING && due < array->size && !is_loading)
        plan = plan_shrink(array, due, census);
    if (plan.action == PLAN_NOTHING && aim == SAVE_BYTES &&
        budget_limits_bytes(table_budget(table)))
        plan = plan_saving(table, array, most == 0);
    return plan;
}
