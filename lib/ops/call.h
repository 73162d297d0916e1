/* The frame that every call on a key runs in: its checks, its read section and its counters. */
#ifndef TALLY_LIB_OPS_CALL_H
#define TALLY_LIB_OPS_CALL_H

#include "table/table.h"

struct call {
    tally_table *table;
    struct counter_line *line; /* NULL for the shared one */
    /* A constant, true if the call began on the fast path. The thread then has its own line and no
     * race checker, and a writer's table has no `size` or limit, so all the code for those drops
     * out. */
    bool fast;
    bool nested; /* a constant, true if a fast call relies on its caller's read section */
    struct fast_section section;
};

/* Checks the caller and opens a read section, which call_end() closes. */
static ALWAYS_INLINE struct call call_begin(const tally_table *table, enum access access,
                                            const char *name)
{
    struct call call = {.table = table_to_count(table)};
    if (!table_has_fast_path(table, &call.line))
        call.line = tally_table_admit(table, access, name);
    section_enter();
    return call;
}

static ALWAYS_INLINE void call_end(struct call call)
{
    if (!call.fast)
        section_leave();
    else if (!call.nested)
        fast_section_leave(call.section);
}

static ALWAYS_INLINE void call_count(struct call call, enum counter counter, uint64_t amount)
{
    if (call.fast)
        line_add(call.line, counter, amount);
    else
        counters_add(&call.table->counters, call.line, counter, amount);
}

static ALWAYS_INLINE struct budget *call_budget(struct call call)
{
    return call.fast ? NULL : table_budget(call.table);
}

static ALWAYS_INLINE void call_publish(struct call call)
{
    if (!call.fast)
        race_checker_publish(call.table);
}

static ALWAYS_INLINE void call_observe(struct call call)
{
    if (!call.fast)
        race_checker_observe(call.table);
}

#endif
