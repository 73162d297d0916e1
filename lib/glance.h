/* The fast way to search: one look at the key's head, which settles nine calls in ten.
 *
 * It is find() for the case where nothing is out of the ordinary, and gives up on anything else: a
 * thread or table that is not warmed up, a second tag that matches, a link, a state that changed in
 * any way. The call then starts again in full. */
#ifndef TALLY_LIB_GLANCE_H
#define TALLY_LIB_GLANCE_H

#include "call.h"
#include "find.h"

enum sighting { SEEN, NOT_THERE, UNSURE };

enum intent {
    LOOKS,
    MAY_WRITE,  /* according to what it finds */
    WILL_WRITE, /* so it asks for the cache lines outright, rather than share them first */
};

static ALWAYS_INLINE enum sighting glance_at_head(const tally_table *table, const struct key *key,
                                                  enum intent intent, struct place *place)
{
    struct bucket *head = place->head;
    const tag_pattern pattern = tag_pattern_of(key->hash);
    const uint32_t state = bucket_read_state(head);
    if (UNLIKELY(state == STATE_MOVED))
        return UNSURE;
    place->version = version_of(state);
    const slot_set slots = bucket_match(head, pattern);
    PAUSE(AFTER_TAGS_READ);
    if (!slots) {
        if (UNLIKELY(tags_may_have_spilled(bucket_tags(head), key->hash)))
            return UNSURE;
        return LIKELY(bucket_state_is(head, state)) ? NOT_THERE : UNSURE;
    }
    place->bucket = head;
    place->index = slots_first(slots);
    if (UNLIKELY(!acquire_equals_u64(&place_slot(place)->word, key->word)))
        return UNSURE;
    PAUSE(AFTER_WORD_READ);
    place->payload = slot_payload(place_slot(place));
    PAUSE(AFTER_PAYLOAD_READ);
    if (UNLIKELY(!bucket_state_is(head, state)))
        return UNSURE;
    if (intent == WILL_WRITE && key->kind == TALLY_STR)
        prefetch_to_write(as_pointer(place->payload));
    return LIKELY(key_accepts(table, key, place->payload)) ? SEEN : UNSURE;
}

/* Begins a call and searches. If the result is UNSURE, the call has not begun. */
static ALWAYS_INLINE enum sighting glance(const tally_table *table, struct key *key, bool nested,
                                          enum intent intent, struct call *call,
                                          struct place *place)
{
    *call = (struct call){.table = as_pointer(as_bits(table)), .quick = true, .nested = nested};
    *place = (struct place){0};
    const uint32_t gate = tally_self.gate;
    if (UNLIKELY(!counters_cover(&table->counters, gate)) ||
        (!nested && !quick_section_enter(&call->section)))
        return UNSURE;
    call->line = counters_line(&table->counters, gate);

    key->hash = hash_mix(key->word, table->seed);
    place->array = table_array(table);
    place->head = array_head(place->array, key->hash);
    if (intent == WILL_WRITE)
        bucket_prefetch_to_write(place->head);
    else
        bucket_prefetch(place->head);

    const bool suits = (intent == LOOKS ? table->kind : table->plain_kind) == key->kind;
    const enum sighting sighting =
        LIKELY(suits) ? glance_at_head(table, key, intent, place) : UNSURE;
    PAUSE(AFTER_FIND);
    if (UNLIKELY(sighting == UNSURE))
        call_end(*call);
    return sighting;
}

/* Each call is written once, as an attempt that is compiled in each manner that it uses. */
enum manner {
    QUICKLY,
    NESTED, /* quickly, in a read section that is known to be open */
    IN_FULL,
};

/* Begins an attempt and searches. Only a quick one is ever UNSURE. */
static ALWAYS_INLINE enum sighting attempt_begin(enum manner manner, const tally_table *table,
                                                 struct key *key, enum intent intent,
                                                 struct call *call, struct place *place)
{
    if (manner != IN_FULL)
        return glance(table, key, manner == NESTED, intent, call, place);
    table_check_kind(table, key->kind, key->caller);
    *call = call_begin(table, intent == LOOKS ? READS : WRITES, key->caller);
    key->hash = hash_mix(key->word, table->seed);
    return find(table, key, place) ? SEEN : NOT_THERE;
}

#endif
