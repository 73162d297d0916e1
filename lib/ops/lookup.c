#include "ops/lookup.h"

#include "ops/call.h"
#include "ops/search.h"

static ALWAYS_INLINE bool lookup_end(struct call call, const struct tally_task *task,
                                     const struct place *place, bool found)
{
    if (found && task->out) {
        entry_read_value(table_format(call.table), place->copy, task->out);
        race_checker_observe(call.table);
    }
    call_count(call,
               !found                                ? TALLY_COUNT_GET_MISSED
               : place->bucket.header == place->head ? TALLY_COUNT_GET_HIT_HEAD
                                                     : TALLY_COUNT_GET_HIT_OVERFLOW,
               1);
    call_end();
    return found;
}

bool tally_lookup(const tally_table *table, const struct tally_task *task, const char *caller)
{
    table_check_kind(table, task->kind, caller);
    const struct call call = call_begin(table, READS, caller);
    struct place place;
    const bool found = tally_find(table, task, &place);
    return lookup_end(call, task, &place, found);
}

/* An object that refuses is dying. If it is still the entry, the key is as good as absent; if it
 * has been replaced meanwhile, its replacement is the answer. */
bool tally_lookup_acquire(const tally_table *table, const struct tally_task *task,
                          const char *caller)
{
    table_check_kind(table, task->kind, caller);
    const struct policy *policy = table->policy;
    if (!policy->acquire)
        tally_misuse(caller, "the table's options have no acquire function");
    const struct call call = call_begin(table, READS, caller);
    struct place place;
    const uint64_t *value = &place.copy[task->shape.key_words];
    bool found = tally_find(table, task, &place);
    while (found && !policy->acquire(as_pointer(*value), policy->context)) {
        const uint64_t refused = *value;
        found = tally_find(table, task, &place) && *value != refused;
    }
    return lookup_end(call, task, &place, found);
}
