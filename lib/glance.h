/* The fast path: one look at the key's head, which settles nine calls in ten.
 *
 * It is find() for the case where nothing is out of the ordinary, and gives up on anything else: a
 * thread or table that is not warmed up, a second tag that matches, a link, a state that changed in
 * any way. The caller then starts again in full. Having no loops and no rare cases, it needs few
 * enough registers to save none. */
#ifndef TALLY_LIB_GLANCE_H
#define TALLY_LIB_GLANCE_H

#include "find.h"

struct glance {
    struct quick_section section;
    struct counter_line *line;
    struct bucket *head;
    uint32_t state;
    size_t index;     /* if FOUND */
    uint64_t payload; /* likewise */
};

enum sighting { SEEN, NOT_THERE, UNSURE };

static ALWAYS_INLINE enum sighting glance_at_head(const tally_table *table, const struct key *key,
                                                  struct glance *glance)
{
    const struct bucket *head = glance->head;
    const tag_pattern pattern = tag_pattern_of(key->hash);
    glance->state = bucket_read_state(head);
    if (UNLIKELY(glance->state == STATE_MOVED))
        return UNSURE;
    const slot_set slots = bucket_match(head, pattern);
    PAUSE(AFTER_TAGS_READ);
    if (!slots) {
        if (UNLIKELY(tags_may_have_spilled(bucket_tags(head), key->hash)))
            return UNSURE;
        return LIKELY(acquire_equals_u32(&head->state, glance->state)) ? NOT_THERE : UNSURE;
    }
    glance->index = slots_first(slots);
    const struct slot *slot = &head->slots[glance->index];
    if (UNLIKELY(!acquire_equals_u64(&slot->word, key->word)))
        return UNSURE;
    PAUSE(AFTER_WORD_READ);
    glance->payload = slot_payload(slot);
    PAUSE(AFTER_PAYLOAD_READ);
    if (UNLIKELY(!acquire_equals_u32(&head->state, glance->state)))
        return UNSURE;
    return LIKELY(key_accepts(table, key, glance->payload)) ? SEEN : UNSURE;
}

/* `kind` is the table's kind, or its plain_kind, and must be the key's. Unless the result is UNSURE
 * a read section is left open, for glance_end() or glance_leave() to close. */
static ALWAYS_INLINE enum sighting glance_begin(const tally_table *table, const uint8_t *kind,
                                                struct key *key, struct glance *glance)
{
    const uint32_t gate = tally_self.gate;
    if (UNLIKELY(!counters_cover(&table->counters, gate)) || !quick_section_enter(&glance->section))
        return UNSURE;
    /* Both of the head's cache lines are sent for as early as can be. */
    key->hash = hash_mix(key->word, table->seed);
    glance->head = array_head(table_array(table), key->hash);
    bucket_prefetch(glance->head);

    glance->line = counters_line(&table->counters, gate);
    const enum sighting sighting =
        LIKELY(*kind == key->kind) ? glance_at_head(table, key, glance) : UNSURE;
    if (UNLIKELY(sighting == UNSURE))
        quick_section_leave(&glance->section);
    return sighting;
}

static ALWAYS_INLINE void glance_leave(const struct glance *glance)
{
    quick_section_leave(&glance->section);
}

static ALWAYS_INLINE void glance_end(const struct glance *glance, enum counter outcome)
{
    line_add(glance->line, outcome, 1);
    quick_section_leave(&glance->section);
}

/* Ends a glance that saw the key, and hands over its value. */
static ALWAYS_INLINE void glance_deliver(const struct glance *glance, tally_kind kind,
                                         enum counter outcome, uint64_t *out)
{
    const uint64_t value = payload_value(kind, glance->payload);
    glance_end(glance, outcome);
    set_if_wanted(out, value);
}

static ALWAYS_INLINE enum sighting glance_get(const tally_table *table, struct key key,
                                              uint64_t *value)
{
    struct glance glance;
    const enum sighting sighting = glance_begin(table, &table->kind, &key, &glance);
    if (sighting == SEEN)
        glance_deliver(&glance, key.kind, GET_HIT_HEAD, value);
    else if (sighting == NOT_THERE)
        glance_end(&glance, GET_MISSED);
    return sighting;
}

#endif
