/* The lock-free search, with which every call on a key begins. */
#ifndef TALLY_LIB_OPS_SEARCH_H
#define TALLY_LIB_OPS_SEARCH_H

#include "ops/call.h"
#include "table/table.h"

/* What makes an entry with the right word the right entry. */
enum rule {
    BY_WORD,    /* nothing more */
    BY_TAIL,    /* it has this tail */
    BY_BYTES,   /* its tail leads to a record with these bytes */
    BY_MATCH,   /* the table's `match` accepts its object, or its record's key, for this key */
    BY_PAYLOAD, /* its payload is this pointer */
};

/* `kind` and `rule` are constants wherever speed matters, and specialise the inline code. */
struct key {
    tally_kind kind;
    enum rule rule;
    uint64_t word;
    const void *data;
    size_t length;      /* of a string, or of a map's records */
    struct tail tail;   /* for BY_TAIL */
    const char *caller; /* the name of the public call, for messages */
    uint64_t hash;      /* filled in as the search begins */
};

static ALWAYS_INLINE struct key key_make(tally_kind kind, enum rule rule, uint64_t word,
                                         const void *data, size_t length, const char *caller)
{
    return (struct key){kind, rule, word, data, length, {0, 0}, caller, 0};
}

static ALWAYS_INLINE struct key key_with_tail(uint64_t word, struct tail tail, const char *caller)
{
    return (struct key){TALLY_STR, BY_TAIL, word, NULL, 0, {tail.rest, tail.length}, caller, 0};
}

/* Field by field. A struct that is passed on whole, even on a rare path, lives in memory on all. */
static ALWAYS_INLINE struct key key_copy(const struct key *key)
{
    return (struct key){key->kind,   key->rule,
                        key->word,   key->data,
                        key->length, {key->tail.rest, key->tail.length},
                        key->caller, 0};
}

/* Where a search ended. The last three fields are set only if it found the key, and `payload` not
 * by a fast search that goes on to lock: see search_head_fast(). */
struct place {
    struct array *array;
    struct bucket *head;
    bucket_version version;
    struct bucket *bucket;
    size_t index;
    uint64_t payload;
};

static ALWAYS_INLINE struct slot *place_slot(const struct place *place, tally_kind kind)
{
    return bucket_slot(place->bucket, width_of(kind), place->index);
}

/* Reads the rest of a slot whose word is the key's. */
static ALWAYS_INLINE struct entry key_candidate(const struct key *key, const struct bucket *bucket,
                                                size_t index)
{
    SYNC_POINT(AFTER_WORD_READ);
    struct entry entry = {
        key->word, slot_payload(bucket_slot(bucket, width_of(key->kind), index)), {0, 0}};
    SYNC_POINT(AFTER_PAYLOAD_READ);
    if (width_of(key->kind) == WIDE)
        entry.tail = bucket_tail(bucket, index);
    return entry;
}

enum search_result {
    FOUND,
    ABSENT,
    GO_ON, /* not in the buckets seen so far, and there are more */
    RETRY, /* the chain changed or moved, or the fast path gave up: what was read means nothing */
};

/* Keys that share a hash and yet differ are rare, so that is when to doubt the program's `equal`.
 */
static ALWAYS_INLINE bool map_key_matches(const struct policy *policy,
                                          const struct map_record *record, const void *key)
{
    if (LIKELY(policy->match(record->key, key, NULL)))
        return true;
    if (!policy->match(key, key, NULL))
        tally_misuse(
            "TALLY_MAP",
            "`equal` must return true for equal keys, but returned false for a key and itself");
    return false;
}

static ALWAYS_INLINE bool key_accepts(const tally_table *table, const struct key *key,
                                      struct entry entry)
{
    switch (key->rule) {
    case BY_TAIL:
        return tails_are_equal(entry.tail, key->tail);
    case BY_BYTES:
        return long_key_matches(entry.tail, key->data, key->length);
    case BY_MATCH:
        if (key->kind == TALLY_MAP_KIND)
            return map_key_matches(table->policy, as_pointer(entry.payload), key->data);
        return table->policy->match(as_pointer(entry.payload), key->data, table->policy->context);
    case BY_PAYLOAD:
        return entry.payload == as_bits(key->data);
    default:
        return true;
    }
}

/* FOUND, RETRY or GO_ON. The version is checked before an entry is followed or believed. */
static ALWAYS_INLINE enum search_result search_bucket(const tally_table *table,
                                                      const struct key *key, struct place *place,
                                                      struct bucket *bucket, uint64_t tags)
{
    SYNC_POINT(AFTER_TAGS_READ);
    for (slot_set slots = tags_matching(tags, tag_pattern_of(key->hash)); slots;
         slots = slots_rest(slots)) {
        const size_t index = slots_first(slots);
        if (UNLIKELY(slot_word(bucket_slot(bucket, width_of(key->kind), index)) != key->word))
            continue;
        const struct entry entry = key_candidate(key, bucket, index);
        if (UNLIKELY(!bucket_unchanged(place->head, place->version)))
            return RETRY;
        if (key->rule != BY_WORD)
            race_checker_observe(table);
        if (LIKELY(key_accepts(table, key, entry))) {
            place->bucket = bucket;
            place->index = index;
            place->payload = entry.payload;
            return FOUND;
        }
    }
    return GO_ON;
}

/* One look at the key's head in place->array. */
static ALWAYS_INLINE enum search_result search_head(const tally_table *table, const struct key *key,
                                                    struct place *place)
{
    place->head = array_head_of_width(place->array, key->hash, width_of(key->kind));
    /* Fetch the later slots alongside the tags, rather than after them. */
    bucket_prefetch(place->head, width_of(key->kind));
    place->version = bucket_read_version(place->head);
    const uint64_t tags = bucket_tags(place->head);
    const enum search_result result = search_bucket(table, key, place, place->head, tags);
    if (result != GO_ON || tags_may_have_spilled(tags, key->hash))
        return result;
    return LIKELY(bucket_unchanged(place->head, place->version)) ? ABSENT : RETRY;
}

/* An overflow bucket may be in another chain by now, so the version is checked before each is
 * followed. */
static ALWAYS_INLINE enum search_result search_overflow(const tally_table *table,
                                                        const struct key *key, struct place *place)
{
    enum search_result result = GO_ON;
    for (struct bucket *bucket = place->head; result == GO_ON;) {
        const uint32_t next = bucket_next(bucket);
        SYNC_POINT(AFTER_NEXT_READ);
        if (!bucket_unchanged(place->head, place->version))
            return RETRY;
        if (next == NO_OVERFLOW)
            return ABSENT;
        bucket = overflow_at(&place->array->overflow, next);
        result = search_bucket(table, key, place, bucket, bucket_tags(bucket));
    }
    return result;
}

/* Call it in a read section. It tries again only after a writer has completed a step. */
static ALWAYS_INLINE bool find(const tally_table *table, const struct key *key, struct place *place)
{
    ASSERT(section_is_open());
    *place = (struct place){.array = table_array(table)};
    for (;;) {
        enum search_result result = search_head(table, key, place);
        if (UNLIKELY(result == GO_ON))
            result = search_overflow(table, key, place);
        if (LIKELY(result != RETRY)) {
            SYNC_POINT(AFTER_FIND);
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

/* The fast way to search: one look at the key's chain, which settles nearly every call.
 *
 * It is find() for the case where nothing is out of the ordinary, and gives up on anything else: a
 * thread or table that is not warmed up, a second tag that matches in the head, a state that
 * changed in any way. The call then starts again on the slow path. */

enum intent {
    LOOKS,
    MAY_WRITE,  /* according to what it finds */
    WILL_WRITE, /* so it asks for the cache lines outright, rather than share them first */
};

static ALWAYS_INLINE void head_prefetch(const struct bucket *head, enum width width,
                                        enum intent intent)
{
    if (intent == WILL_WRITE)
        bucket_prefetch_to_write(head, width);
    else
        bucket_prefetch(head, width);
}

static ALWAYS_INLINE enum search_result search_head_fast(const tally_table *table,
                                                         const struct key *key, enum intent intent,
                                                         struct place *place)
{
    struct bucket *head = place->head;
    const tag_pattern pattern = tag_pattern_of(key->hash);
    const uint32_t state = bucket_read_state(head);
    if (UNLIKELY(state == STATE_MOVED))
        return RETRY;
    place->version = version_of(state);
    const slot_set slots = bucket_match(head, pattern);
    SYNC_POINT(AFTER_TAGS_READ);
    if (!slots) {
        if (UNLIKELY(tags_may_have_spilled(bucket_tags(head), key->hash)))
            return GO_ON;
        return LIKELY(bucket_state_is(head, state)) ? ABSENT : RETRY;
    }
    place->bucket = head;
    place->index = slots_first(slots);
    if (UNLIKELY(!acquire_equals_u64(&place_slot(place, key->kind)->word, key->word)))
        return RETRY;
    /* Such a write goes on to lock at this version, which is its second look at the state. */
    if (intent == WILL_WRITE && key->kind == TALLY_U64)
        return FOUND;
    if (intent == WILL_WRITE && key->rule == BY_TAIL)
        return LIKELY(tails_are_equal(bucket_tail(head, place->index), key->tail)) ? FOUND : RETRY;
    const struct entry entry = key_candidate(key, head, place->index);
    place->payload = entry.payload;
    if (UNLIKELY(!bucket_state_is(head, state)))
        return RETRY;
    if (key->kind == TALLY_MAP_KIND)
        map_prefetch(table->policy->map, as_pointer(entry.payload), intent == WILL_WRITE);
    return LIKELY(key_accepts(table, key, entry)) ? FOUND : RETRY;
}

static ALWAYS_INLINE bool kind_suits(const tally_table *table, const struct key *key,
                                     enum intent intent)
{
    if (intent == LOOKS)
        return table->kind == key->kind;
    return atomic_load_explicit(&table->plain_kind, memory_order_relaxed) == key->kind;
}

/* Begins a call and searches. If the result is RETRY, the call has not begun. */
static ALWAYS_INLINE enum search_result search_fast(const tally_table *table, struct key *key,
                                                    bool nested, bool stops_at_head,
                                                    enum intent intent, struct call *call,
                                                    struct place *place)
{
    *call = (struct call){.table = table_to_count(table), .fast = true, .nested = nested};
    *place = (struct place){0};
    const uint32_t fast_number = tally_self.fast_number;
    if (!thread_is_fast())
        return RETRY;
    if (!nested)
        call->section = fast_section_enter();

    key->hash = hash_mix(key->word, table->seed);
    place->array = table_array(table);
    place->head = array_head_of_width(place->array, key->hash, width_of(key->kind));
    head_prefetch(place->head, width_of(key->kind), intent);

    /* These loads come after the prefetch, so that it falls in the window of the call before. */
    enum search_result result = RETRY;
    if (LIKELY(kind_suits(table, key, intent)) &&
        counters_find(&table->counters, fast_number, &call->line))
        result = search_head_fast(table, key, intent, place);
    if (UNLIKELY(result == GO_ON) && !stops_at_head)
        result = search_overflow(table, key, place);
    SYNC_POINT(AFTER_FIND);
    if (UNLIKELY(result == RETRY))
        call_end(*call);
    return result;
}

/* Each call is written once, as an attempt that is compiled in each mode that it uses. */
enum mode {
    FAST_PATH,
    NESTED_FAST_PATH, /* in a read section that is known to be open */
    HEAD_ONLY,        /* the fast path, but past the head it returns GO_ON with the call open */
    SLOW_PATH,
};

/* Begins an attempt and searches. Only a fast one is ever RETRY. */
static ALWAYS_INLINE enum search_result attempt_begin(enum mode mode, const tally_table *table,
                                                      struct key *key, enum intent intent,
                                                      struct call *call, struct place *place)
{
    if (mode != SLOW_PATH)
        return search_fast(table, key, mode == NESTED_FAST_PATH, mode == HEAD_ONLY, intent, call,
                           place);
    table_check_kind(table, key->kind, key->caller);
    *call = call_begin(table, intent == LOOKS ? READS : WRITES, key->caller);
    key->hash = hash_mix(key->word, table->seed);
    return find(table, key, place) ? FOUND : ABSENT;
}

#endif
