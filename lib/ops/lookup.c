#include "ops/lookup.h"

/* An object that refuses is dying. If it is still the entry, the key is as good as absent; if it
 * has been replaced meanwhile, its replacement is the answer. */
bool tally_lookup_acquire(const tally_table *table, struct key key, uint64_t *value)
{
    struct call call;
    struct place place;
    bool found = attempt_begin(SLOW_PATH, table, &key, LOOKS, &call, &place) == FOUND;
    const struct policy *policy = table->policy;
    if (!policy->acquire)
        tally_misuse(key.caller, "the table's options have no acquire function");

    uint64_t candidate = found ? place.payload : 0;
    while (found && !policy->acquire(as_pointer(candidate), policy->context)) {
        const uint64_t refused = candidate;
        found = find(table, &key, &place);
        candidate = found ? place.payload : refused;
        found = candidate != refused;
    }
    if (found)
        set_if_wanted(value, candidate);
    call_count(call, found ? hit_outcome(&place) : GET_MISSED, 1);
    call_end(call);
    return found;
}
