#include "lookup.h"

/* An object that refuses is dying. If it is still the entry, the key is as good as absent; if it
 * has been replaced meanwhile, its replacement is the answer. */
bool tally_lookup_acquire(const tally_table *table, const struct key *key, uint64_t *value,
                          const char *name)
{
    const struct policy *policy = table->policy;
    if (!policy->acquire)
        tally_misuse(name, "the table's options have no acquire function");

    const struct call call = call_begin(table, READS, name);
    struct place place;
    bool acquired = false;
    bool refused = false;
    for (uint64_t last = 0; !acquired && find(table, key, &place);) {
        const uint64_t current = found_value(table, key, &place);
        if (refused && current == last)
            break;
        acquired = policy->acquire(as_pointer(current), policy->context);
        if (acquired)
            set_if_wanted(value, current);
        refused = !acquired;
        last = current;
    }
    call_count(call, lookup_outcome(acquired, &place), 1);
    call_end();
    return acquired;
}
