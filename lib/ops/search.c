#include "ops/search.h"

#include "rcu/drafts.h"

enum search_result {
    FOUND,
    ABSENT, /* from the buckets that were searched */
    RETRY,  /* the chain changed or moved, so what was read means nothing */
};

static ALWAYS_INLINE void copy_slot(struct place *place, const uint64_t *slot,
                                    struct tally_shape shape)
{
    const uint64_t *value = slot + shape.key_words;
    const unsigned value_words = shape.words - shape.key_words;
    if (value_words > 1 && UNLIKELY(!(place->state & TALLY_LIVE)))
        value = tally_draft_or(value);
    slot_copy_out(place->copy + 1, slot + 1, shape.key_words - 1);
    slot_copy_out(place->copy + shape.key_words, value, value_words);
}

static ALWAYS_INLINE bool copy_has_key(const uint64_t *copy, const struct tally_task *task,
                                       struct tally_shape shape)
{
    if (task->accept)
        return task->accept(copy, task->sought);
    uint64_t difference = 0;
    for (unsigned i = 1; i < shape.key_words; i++)
        difference |= copy[i] ^ task->key[i];
    return difference == 0;
}

/* The state is checked before a slot is believed, or a pointer in it followed. */
static ALWAYS_INLINE enum search_result search_bucket(const tally_table *table,
                                                      const struct tally_task *task,
                                                      struct tally_shape shape, struct place *place,
                                                      struct bucket bucket)
{
    unsigned matches = tally_slots_with(tally_tags_of(bucket.header), place->tag);
    TALLY_SYNC_POINT(AFTER_TAGS_READ);
    for (; matches; matches &= matches - 1) {
        const uint64_t *slot = bucket.slots + tally_first_slot(matches) * shape.words;
        slot_copy_out(place->copy, slot, 1);
        if (UNLIKELY(place->copy[0] != task->key[0]))
            continue;
        copy_slot(place, slot, shape);
        if (UNLIKELY(!head_is_unchanged(place->head, place->state)))
            return RETRY;
        race_checker_observe(table);
        if (LIKELY(copy_has_key(place->copy, task, shape))) {
            place->bucket = bucket;
            place->slot = tally_first_slot(matches);
            return FOUND;
        }
    }
    return ABSENT;
}

/* An overflow bucket may have been detached and reused by another chain, so the state is checked
 * again before following each link. */
static ALWAYS_INLINE enum search_result search_chain(const tally_table *table,
                                                     const struct tally_task *task,
                                                     struct tally_shape shape, struct place *place)
{
    struct bucket bucket = array_bucket(place->array, place->index);
    slots_prefetch(bucket.slots, place->hash, shape);
    place->head = bucket.header;
    place->state = head_begin_reading(place->head);
    if (UNLIKELY(place->state == STATE_MOVED))
        return RETRY;
    const bool may_have_overflowed = tally_may_have_overflowed(place->state, place->hash);
    for (;;) {
        const enum search_result result = search_bucket(table, task, shape, place, bucket);
        if (result != ABSENT)
            return result;
        const uint32_t next = may_have_overflowed ? TALLY_LOAD(bucket.next) : NO_OVERFLOW;
        TALLY_SYNC_POINT(AFTER_NEXT_READ);
        if (UNLIKELY(!head_is_unchanged(place->head, place->state)))
            return RETRY;
        if (next == NO_OVERFLOW)
            return ABSENT;
        bucket = overflow_at(&place->array->overflow, next);
    }
}

static ALWAYS_INLINE bool find(const tally_table *table, const struct tally_task *task,
                               struct tally_shape shape, struct place *place)
{
    ASSERT(section_is_open());
    place->hash = tally_mix(task->key[0], table->seed);
    place->tag = tally_tag(place->hash, task->is_string, task->tag_bit);
    for (place->array = table_array(table);;) {
        place->index = array_index_of(place->array, place->hash);
        const enum search_result result = search_chain(table, task, shape, place);
        if (LIKELY(result != RETRY)) {
            TALLY_SYNC_POINT(AFTER_FIND);
            race_checker_observe(table);
            return result == FOUND;
        }
        if (head_is_moved(place->head))
            place->array = array_successor(place->array);
    }
}

bool tally_find(const tally_table *table, const struct tally_task *task, struct place *place)
{
    const struct tally_shape shape = task->shape;
    return shape.words == 1                           ? find(table, task, WORD_SHAPE, place)
           : shape.words == 2 && shape.key_words == 1 ? find(table, task, PAIR_SHAPE, place)
           : shape.words == 3 && shape.key_words == 2 ? find(table, task, STRING_SHAPE, place)
                                                      : find(table, task, shape, place);
}
