/* get and acquire, for any kind of key. */
#ifndef TALLY_LIB_OPS_LOOKUP_H
#define TALLY_LIB_OPS_LOOKUP_H

#include "ops/search.h"

/* Gives the caller the value of an entry. Most values are the payload. A map's is in its record,
 * and passes in and out of every call by the address of a buffer. */
static ALWAYS_INLINE void give_value(struct call call, tally_kind kind, uint64_t payload, void *out)
{
    if (kind != TALLY_MAP_KIND) {
        set_if_wanted(out, payload);
    } else if (LIKELY(out)) {
        map_read(call.table->policy->map, as_pointer(payload), out);
        call_observe(call);
    }
}

static ALWAYS_INLINE enum counter hit_outcome(const struct place *place)
{
    return place->bucket == place->head ? GET_HIT_HEAD : GET_HIT_OVERFLOW;
}

/* Ends the call if the search has settled it. */
static ALWAYS_INLINE enum search_result get_end(struct call call, tally_kind kind,
                                                const struct place *place,
                                                enum search_result result, void *out)
{
    if (result == FOUND) {
        give_value(call, kind, place->payload, out);
        call_count(call, hit_outcome(place), 1);
        call_end(call);
    } else if (result == ABSENT) {
        call_count(call, GET_MISSED, 1);
        call_end(call);
    }
    return result;
}

/* Each kind of key makes its attempts itself, so that the first needs no stack frame. */
static ALWAYS_INLINE enum search_result attempt_get(enum mode mode, const tally_table *table,
                                                    struct key key, void *out)
{
    struct call call;
    struct place place;
    const enum search_result result = attempt_begin(mode, table, &key, LOOKS, &call, &place);
    return get_end(call, key.kind, &place, result, out);
}

bool tally_lookup_acquire(const tally_table *table, struct key key, uint64_t *value);

#endif
