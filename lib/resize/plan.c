#include "resize/plan.h"

#include "storage/chain.h"
#include "storage/sizing.h"

enum {
    /* A rebuild must free one part in this many of the array's bytes. Each remove makes at most one
     * overflow bucket spare, so this bounds the cost of rebuilds for each remove. */
    WORTHWHILE_SHARE = 16,
    /* For the same reason, a survey is repeated only after a remove for every this many heads. */
    HEADS_PER_REMOVE = 4,
};

THREAD_LOCAL uint64_t tally_keys_to_come;

/* The size of a new table's array, once it has one. */
static uint64_t first_size(const tally_table *table)
{
    return max_u64(atomic_load(&table->floor), 1);
}

/* ---- Costs under max_bytes ---- */

/* The bytes of overflow buckets that movers may need. After a shrink every entry could be in one.
 * Growth splits chains, which needs no more than they had; the one further segment is for chains
 * whose bounds shift, and for what writers add meanwhile. */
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

uint64_t tally_plan_prepayment(const struct array *from, uint64_t size)
{
    if (!budget_limits_bytes(from->overflow.budget))
        return 0;
    const uint64_t bytes =
        tally_array_fixed_bytes(size, from->shape) + overflow_bytes_to_move(from, size);
    return bytes - min_u64(tally_array_bytes(from), bytes);
}

static bool is_affordable(const struct array *from, uint64_t size)
{
    const uint64_t bytes = tally_plan_prepayment(from, size);
    return bytes == 0 || bytes <= allowance_left(&from->overflow.budget->bytes);
}

bool tally_plan_is_cramped(const tally_table *table, const struct array *array, uint64_t index)
{
    const uint64_t entries = allowance_used(&table_budget(table)->entries);
    const bool must_grow = entries > DENSEST_LOAD * array->size ||
                           ((head_state(array_head(array, index)) & TALLY_FILTER) &&
                            chain_length(array, index) >= LONGEST_CHAIN &&
                            tally_chain_words(array, index) >= LONGEST_CHAIN);
    return must_grow && !atomic_load(&table->resizing) &&
           !is_affordable(array, size_grown_by_half(array->size));
}

bool tally_plan_never_fits(const tally_table *table, uint64_t bytes)
{
    if (!budget_limits_bytes(table_budget(table)))
        return false;
    const uint64_t limit = allowance_most(&table_budget(table)->bytes);
    const uint64_t bare = table_charged_bytes(table) +
                          tally_array_fixed_bytes(first_size(table), table_format(table)->shape);
    return bare > limit || bytes > limit - bare;
}

/* ---- Surveys ---- */

/* A power of two above the most heads that one new chain can draw on. */
enum { REMEMBERED = 2 * LARGEST_FACTOR };

/* After a shrink by `factor`, a new chain covers the hashes of that many old ones. It need not
 * begin where an old one does, so it can take entries from factor + 1. We slide a window of that
 * many old chains along the array, and lower the factor whenever the window holds too many
 * entries. */
uint32_t tally_plan_survey(const struct array *array, uint64_t first, uint64_t end, uint32_t factor)
{
    size_t words[REMEMBERED];
    size_t in_window = 0;
    uint64_t oldest = first;
    for (uint64_t i = first; factor > 1 && i < min_u64(end + factor, array->size); i++) {
        words[i % REMEMBERED] = tally_chain_words(array, i);
        in_window += words[i % REMEMBERED];
        if (i - oldest > factor)
            in_window -= words[oldest++ % REMEMBERED];
        while (in_window > MERGED_CHAIN) {
            factor = (uint32_t)max_u64(i - oldest, 2) - 1;
            in_window -= words[oldest++ % REMEMBERED];
        }
    }
    return factor;
}

static bool survey_is_current(const struct array *array, struct census census)
{
    const struct survey_result *survey = &array->survey;
    return 2 * census_most(census) > atomic_load(&survey->entries) &&
           census.removes < atomic_load(&survey->removes) + array->size / HEADS_PER_REMOVE;
}

/* ---- Plans ---- */

static struct plan move_if(bool worthwhile, uint64_t size)
{
    return (struct plan){worthwhile ? PLAN_MOVE : PLAN_NOTHING, size};
}

/* The wanted size, or the largest smaller step that max_bytes allows. */
static struct plan plan_growth(const struct array *array, uint64_t wanted)
{
    const uint64_t sizes[] = {wanted, size_doubled(array->size), size_grown_by_half(array->size)};
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        if (is_affordable(array, sizes[i]))
            return move_if(sizes[i] > array->size, sizes[i]);
    }
    return (struct plan){PLAN_NOTHING, 0};
}

/* Small tables grow fourfold, and so do those that a put_many is loading, except under max_bytes.
 * That leaves a load of 2.6, at which no shrink is due even if no further key comes. */
static uint64_t size_to_grow_to(const struct array *array, uint64_t due, uint64_t entries)
{
    const bool quadruples =
        array->size < QUADRUPLE_BELOW || size_is_crowded(due, entries + tally_keys_to_come);
    return quadruples && !budget_limits_bytes(array->overflow.budget)
               ? max_u64(due, size_round_up(4 * array->size))
               : due;
}

static struct plan plan_shrink(const struct array *array, uint64_t wanted, struct census census)
{
    if (census_most(census) >= LONG_CHAIN) {
        const uint32_t factor = atomic_load(&array->survey.factor);
        if (factor == 0 || !survey_is_current(array, census))
            return (struct plan){PLAN_SURVEY, 0};
        wanted = max_u64(wanted, size_divided(array->size, factor));
    }
    return move_if(wanted < array->size && is_affordable(array, wanted), wanted);
}

static bool rebuild_is_worthwhile(const struct array *array, uint64_t overflow_used)
{
    return tally_overflow_bytes_for(array->size, array->shape, overflow_used) +
               tally_array_bytes(array) / WORTHWHILE_SHARE <
           atomic_load(&array->overflow.bytes);
}

/* An empty table goes back to its first size, however little that saves, so that any entry which
 * would fit in a new table fits in it. */
static struct plan plan_saving(const tally_table *table, const struct array *array, bool empty)
{
    if (empty) {
        const uint64_t size = max_u64(size_divided(array->size, LARGEST_FACTOR), first_size(table));
        return move_if(tally_array_fixed_bytes(size, array->shape) < tally_array_bytes(array),
                       size);
    }
    /* A full cache comes here at every add, so try the cheap estimate before summing all shards. */
    return move_if(rebuild_is_worthwhile(array, overflow_estimate(&array->overflow, 0)) &&
                       rebuild_is_worthwhile(array, tally_overflow_used(&array->overflow)),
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
    if (due > array->size)
        plan = plan_growth(array, size_to_grow_to(array, due, least));
    else if (atomic_load(&array->has_long_chain) && size_may_spread(array->size, least))
        plan = plan_growth(array, size_doubled(array->size));
    if (plan.action == PLAN_NOTHING && due < array->size)
        plan = plan_shrink(array, due, census);
    if (plan.action == PLAN_NOTHING && aim == SAVE_BYTES &&
        budget_limits_bytes(table_budget(table)))
        plan = plan_saving(table, array, most == 0);
    return plan;
}
