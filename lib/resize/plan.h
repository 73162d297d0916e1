/* What a table should do about its size, and what that costs under max_bytes. Nothing here changes
 * the table. All of it runs in a read section. */
#ifndef TALLY_LIB_RESIZE_PLAN_H
#define TALLY_LIB_RESIZE_PLAN_H

#include "table/table.h"

enum aim {
    KEEP_FAST,
    /* Under max_bytes, also rebuild the array if that gives back a good share of its bytes. A pool
     * never frees an overflow bucket, so nothing else does. */
    SAVE_BYTES,
};

struct plan {
    enum { PLAN_NOTHING, PLAN_SURVEY, PLAN_MOVE } action;
    uint64_t size; /* to move to, which may be the present size */
};

struct plan tally_plan(const tally_table *table, enum aim aim);

/* What a resize must take from the budget as it starts. The old array stays charged until the end,
 * and its bytes go towards the new one, so this is only the difference, and often 0. */
uint64_t tally_plan_deposit(const struct array *from, uint64_t size);

/* Whether max_bytes leaves room for the smallest step of growth. */
bool tally_plan_can_grow(const struct array *array);

/* The size of a new table's array, once it has one. */
static inline uint64_t plan_first_size(const tally_table *table)
{
    return max_u64(atomic_load(&table->floor), 1);
}

#endif
