/* get and acquire, for any kind of key. */
#ifndef TALLY_LIB_LOOKUP_H
#define TALLY_LIB_LOOKUP_H

#include "find.h"

static ALWAYS_INLINE bool lookup_get(const tally_table *table, const struct key *key,
                                     uint64_t *value, const char *name)
{
    const struct call call = call_begin(table, READS, name);
    struct place place;
    const bool found = find(table, key, &place);
    if (found)
        set_if_wanted(value, found_value(table, key, &place));
    call_count(call, lookup_outcome(found, &place), 1);
    call_end();
    return found;
}

bool tally_lookup_acquire(const tally_table *table, const struct key *key, uint64_t *value,
                          const char *name);

#endif
