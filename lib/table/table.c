#include "table/table.h"

void tally_table_add_stripe(tally_table *table, uint32_t number, enum access access)
{
    const struct policy *policy = table->policy;
    const uint32_t owner = number * ID_STEP | (uint32_t)table->kind << TALLY_SEAT_KIND_SHIFT |
                           (uint32_t)TALLY_LAYOUT << TALLY_SEAT_LAYOUT_SHIFT |
                           (policy->release ? TALLY_SEAT_OWNING : 0U) |
                           (policy->size ? TALLY_SEAT_SIZED : 0U) |
                           (policy->budget ? TALLY_SEAT_LIMITED : 0U);
    if (number != NO_NUMBER)
        tally_counters_add_stripe(&table->counters, &table->flags, owner, access);
}

/* A limited table gets none this way: memory matters to it, and its adds are never inlined
 * anyway. */
struct stripe *tally_table_first_stripe(tally_table *table)
{
    struct stripe *stripe = NULL;
    if (counters_stripes(&table->counters) == 0 && !table_budget(table)) {
        tally_table_add_stripe(table, tally_self.number, WRITES);
        counters_find(&table->counters, tally_self.number * ID_STEP, &stripe);
    }
    return stripe;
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

struct stripe *tally_table_admit(const tally_table *table, enum access access, const char *name)
{
    thread_admit(access, name);
    struct stripe *stripe = NULL;
    const uint32_t id = tally_self.number * ID_STEP;
    if (!counters_find(&table->counters, id, &stripe) &&
        tally_counters_stripe_is_earned(&table->counters, access)) {
        tally_table_add_stripe(table_to_count(table), tally_self.number, access);
        counters_find(&table->counters, id, &stripe);
    }
    return stripe;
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
