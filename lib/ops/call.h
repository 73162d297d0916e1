/* What every call on the general path does first and last: it checks that the thread may make the
 * call, finds the thread's counters, and holds a read section. */
#ifndef TALLY_LIB_OPS_CALL_H
#define TALLY_LIB_OPS_CALL_H

#include "table/table.h"

struct call {
    tally_table *table;
    struct stripe *stripe; /* NULL for the shared one */
};

/* Checks the caller and opens a read section, which call_end() closes. */
static ALWAYS_INLINE struct call call_begin(const tally_table *table, enum access access,
                                            const char *name)
{
    struct call call = {.table = table_to_count(table)};
    if (!counters_find(&table->counters, tally_thread.id, &call.stripe))
        call.stripe = tally_table_admit(table, access, name);
    section_enter();
    return call;
}

static ALWAYS_INLINE void call_end(void)
{
    section_leave();
}

static ALWAYS_INLINE void call_count(struct call call, enum tally_counter counter, uint64_t amount)
{
    counters_add(&call.table->counters, call.stripe, counter, amount);
}

#endif
