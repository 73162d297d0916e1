/* The lock-free search, with which every call on a key begins. */
#ifndef TALLY_LIB_FIND_H
#define TALLY_LIB_FIND_H

#include "record.h"
#include "table.h"

/* What makes an entry with the right word the right entry. */
enum rule {
    BY_WORD,    /* nothing more */
    BY_BYTES,   /* its record has these bytes */
    BY_MATCH,   /* the table's `match` accepts its object for this key */
    BY_PAYLOAD, /* its payload is this pointer */
};

/* `kind` and `rule` are constants wherever speed matters, and specialise the inline code. */
struct key {
    tally_kind kind;
    enum rule rule;
    uint64_t word;
    const void *data;
    size_t length;
    const char *caller; /* the name of the public call, for messages */
    uint64_t hash;      /* filled in as the search begins */
};

static ALWAYS_INLINE struct key key_make(tally_kind kind, enum rule rule, uint64_t word,
                                         const void *data, size_t length, const char *caller)
{
    return (struct key){kind, rule, word, data, length, caller, 0};
}

/* Field by field. A struct that is passed on whole, even on a rare path, lives in memory on all. */
static ALWAYS_INLINE struct key key_copy(const struct key *key)
{
    return key_make(key->kind, key->rule, key->word, key->data, key->length, key->caller);
}

/* Where a search ended. The last three fields are set only if it found the key. */
struct place {
    struct array *array;
    struct bucket *head;
    bucket_version version;
    struct bucket *bucket;
    size_t index;
    uint64_t payload;
};

static inline struct slot *place_slot(const struct place *place)
{
    return &place->bucket->slots[place->index];
}

enum search {
    FOUND,
    ABSENT,
    GO_ON,   /* not in the buckets seen so far, and there are more */
    CHANGED, /* the chain changed or moved, so what was read means nothing */
};

static ALWAYS_INLINE bool key_accepts(const tally_table *table, const struct key *key,
                                      uint64_t payload)
{
    switch (key->rule) {
    case BY_BYTES:
        return record_has_key(as_pointer(payload), key->data, key->length);
    case BY_MATCH:
        return table->policy->match(as_pointer(payload), key->data, table->policy->context);
    case BY_PAYLOAD:
        return payload == as_bits(key->data);
    default:
        return true;
    }
}

/* FOUND, CHANGED or GO_ON. The version is checked before a payload is followed or believed. */
static ALWAYS_INLINE enum search search_bucket(const tally_table *table, const struct key *key,
                                               struct place *place, struct bucket *bucket,
                                               uint64_t tags)
{
    PAUSE(AFTER_TAGS_READ);
    for (slot_set slots = tags_matching(tags, tag_pattern_of(key->hash)); slots;
         slots = slots_rest(slots)) {
        const size_t index = slots_first(slots);
        if (UNLIKELY(slot_word(&bucket->slots[index]) != key->word))
            continue;
        PAUSE(AFTER_WORD_READ);
        const uint64_t payload = slot_payload(&bucket->slots[index]);
        PAUSE(AFTER_PAYLOAD_READ);
        if (UNLIKELY(!bucket_unchanged(place->head, place->version)))
            return CHANGED;
        if (key->rule != BY_WORD)
            race_checker_observe(table);
        if (LIKELY(key_accepts(table, key, payload))) {
            place->bucket = bucket;
            place->index = index;
            place->payload = payload;
            return FOUND;
        }
    }
    return GO_ON;
}

/* One look at the key's head in place->array. */
static ALWAYS_INLINE enum search search_head(const tally_table *table, const struct key *key,
                                             struct place *place)
{
    place->head = array_head(place->array, key->hash);
    /* Fetch slots 3 to 6 alongside the tags, rather than after them. */
    __builtin_prefetch((const char *)place->head + CACHE_LINE);
    place->version = bucket_read_version(place->head);
    const uint64_t tags = bucket_tags(place->head);
    const enum search result = search_bucket(table, key, place, place->head, tags);
    if (result != GO_ON || tags_may_have_spilled(tags, key->hash))
        return result;
    return LIKELY(bucket_unchanged(place->head, place->version)) ? ABSENT : CHANGED;
}

/* A link may be in another chain by now, so the version is checked before each is followed. */
static ALWAYS_INLINE enum search search_links(const tally_table *table, const struct key *key,
                                              struct place *place)
{
    enum search result = GO_ON;
    for (struct bucket *bucket = place->head; result == GO_ON;) {
        const uint32_t next = bucket_next(bucket);
        PAUSE(AFTER_NEXT_READ);
        if (!bucket_unchanged(place->head, place->version))
            return CHANGED;
        if (next == NO_LINK)
            return ABSENT;
        bucket = link_at(&place->array->links, next);
        result = search_bucket(table, key, place, bucket, bucket_tags(bucket));
    }
    return result;
}

/* Call it in a read section. It tries again only after a writer has completed a step. */
static ALWAYS_INLINE bool find(const tally_table *table, const struct key *key, struct place *place)
{
    *place = (struct place){.array = table_array(table)};
    for (;;) {
        enum search result = search_head(table, key, place);
        if (UNLIKELY(result == GO_ON))
            result = search_links(table, key, place);
        if (LIKELY(result != CHANGED)) {
            PAUSE(AFTER_FIND);
            race_checker_observe(table);
            return result == FOUND;
        }
        if (bucket_is_moved(place->head))
            place->array = array_successor(place->array);
    }
}

static inline void set_if_wanted(uint64_t *out, uint64_t value)
{
    if (LIKELY(out))
        *out = value;
}

#endif
