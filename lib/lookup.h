/* get and acquire, for any kind of key. */
#ifndef TALLY_LIB_LOOKUP_H
#define TALLY_LIB_LOOKUP_H

#include "glance.h"

static ALWAYS_INLINE uint64_t found_value(struct call call, const struct key *key,
                                          const struct place *place)
{
    const uint64_t value = payload_value(key->kind, place->payload);
    if (key->kind == TALLY_STR)
        call_observe(call);
    return value;
}

static ALWAYS_INLINE enum counter hit_outcome(const struct place *place)
{
    return place->bucket == place->head ? GET_HIT_HEAD : GET_HIT_LINK;
}

/* Each kind of key makes both attempts itself, so that the quick one needs no stack frame. */
static ALWAYS_INLINE enum sighting attempt_get(enum manner manner, const tally_table *table,
                                               struct key key, uint64_t *out)
{
    struct call call;
    struct place place;
    const enum sighting sighting = attempt_begin(manner, table, &key, LOOKS, &call, &place);
    if (sighting == SEEN) {
        const uint64_t value = found_value(call, &key, &place);
        call_count(call, hit_outcome(&place), 1);
        call_end(call);
        set_if_wanted(out, value);
    } else if (sighting == NOT_THERE) {
        call_count(call, GET_MISSED, 1);
        call_end(call);
    }
    return sighting;
}

bool tally_lookup_acquire(const tally_table *table, struct key key, uint64_t *value);

#endif
