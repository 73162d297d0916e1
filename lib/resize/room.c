#include "resize/room.h"

#include "resize/resize.h"
#include "storage/chain.h"
#include "storage/sizing.h"
#include "table/troubles.h"

static bool is_longest(const struct array *array, uint64_t index)
{
    return chain_length(array, index) >= LONGEST_CHAIN &&
           tally_chain_words(array, index) >= LONGEST_CHAIN;
}

/* Whether the table needs to grow and cannot afford to. A cache that evicts on TALLY_FULL would
 * otherwise spend on entries every byte that it frees, and get ever denser as its values shrank. */
static bool is_cramped(const tally_table *table, const struct array *array, uint64_t index)
{
    const uint64_t entries = allowance_used(&table_budget(table)->entries);
    const bool must_grow = entries > DENSEST_LOAD * array->size ||
                           ((head_state(array_head(array, index)) & TALLY_FILTER) &&
                            is_longest(array, index) && size_may_spread(array->size, entries));
    return must_grow && !atomic_load(&table->resizing) && !tally_plan_can_grow(array);
}

/* A shrink's deposit covers the entries that there were. One that comes later may find a free slot
 * in the old array and need an overflow bucket in the new, so it pays for its share of one, with
 * the directory. The shrink sets its flag and then reads the count, and a writer raises the count
 * and then reads the flag, so every entry is covered one way or the other. */
static bool pay_toll(struct array *array)
{
    const uint64_t toll = overflow_bytes(array->shape) / 2;
    if (!budget_take_bytes(array->overflow.budget, toll))
        return false;
    atomic_fetch_add(&array->overflow.tolls, toll);
    return true;
}

bool tally_room_admits(const tally_table *table, struct array *array, uint64_t index)
{
    return atomic_load(&array->is_shrinking) ? pay_toll(array) : !is_cramped(table, array, index);
}

static bool fits_when_empty(const tally_table *table, uint64_t bytes)
{
    const uint64_t limit = allowance_most(&table_budget(table)->bytes);
    const uint64_t bare =
        table_charged_bytes(table) +
        tally_array_fixed_bytes(plan_first_size(table), table_format(table)->shape);
    return bare <= limit && bytes <= limit - bare;
}

tally_status tally_room_after_refusal(tally_table *table, uint64_t bytes)
{
    const struct budget *budget = table_budget(table);
    if (!budget_limits_bytes(budget))
        return TALLY_FULL;
    if (!fits_when_empty(table, bytes))
        return TALLY_TOO_BIG;
    const struct array *before = table_array(table);
    if (before == NO_ARRAY)
        return TALLY_FULL;

    const enum progress progress = tally_resize_review_for(table, SAVE_BYTES);
    tally_note_resizing(table);
    if (table_array(table) != before)
        return TALLY_BUSY;
    if (allowance_used(&budget->entries) > 0)
        return TALLY_FULL;
    /* The caller has nothing left to evict, so it must see out the resize that holds the bytes. */
    if (progress == STUCK)
        tally_back_off(SPIN_ROUNDS);
    const bool fits_now = allowance_used(&budget->bytes) + bytes <= allowance_most(&budget->bytes);
    return fits_now || progress == STUCK || progress == ADVANCED ? TALLY_BUSY : TALLY_FULL;
}
