/* get_many, for any kind of key.
 *
 * Keys go through three stages, a block at a time, so that the memory each stage needs was sent for
 * by the one before:
 *
 *   send    hash, and fetch the first cache line of the head
 *   sift    settle the keys that its tags rule out; for the rest, fetch the line with their slot
 *   finish  find() each of the rest
 *
 * Sifting takes no branch on the data, and what it leaves is nearly always present, so a mixture of
 * hits and misses costs no mispredictions. */
#ifndef TALLY_LIB_OPS_BATCH_H
#define TALLY_LIB_OPS_BATCH_H

#include "ops/lookup.h"

/* A batch leaves its read section after each run, so that a long one holds up no grace period. */
enum { BLOCK_KEYS = 16, RUN_KEYS = 1024, STAGES = 3, BLOCKS = 4 };

/* All but the pointers to the program's arrays are constants, which specialise the loops. */
struct key_batch {
    tally_kind kind;
    enum rule rule;
    struct key (*key_at)(const tally_table *table, const void *keys, size_t i);
    const void *keys;
    uint64_t *values;
    bool *found;
    void **objects;
};

struct key_block {
    size_t first, count;
    struct {
        uint64_t word, hash;
        const void *data;
        size_t length;
        const struct bucket *head;
    } keys[BLOCK_KEYS];
    size_t open_count;
    uint8_t open[BLOCK_KEYS]; /* the keys that sifting left */
};

static ALWAYS_INLINE void block_send(const tally_table *table, struct key_batch batch,
                                     struct key_block *block)
{
    const struct array *array = table_array(table);
    for (size_t i = 0; i < block->count; i++) {
        const struct key key = batch.key_at(table, batch.keys, block->first + i);
        block->keys[i].word = key.word;
        block->keys[i].hash = hash_mix(key.word, table->seed);
        if (batch.rule != BY_WORD) {
            block->keys[i].data = key.data;
            block->keys[i].length = key.length;
        }
        block->keys[i].head = array_head(array, block->keys[i].hash);
        __builtin_prefetch(block->keys[i].head);
    }
}

static ALWAYS_INLINE void block_sift(struct key_block *block)
{
    size_t open_count = 0;
    for (size_t i = 0, count = block->count; i < count; i++) {
        const struct bucket *head = block->keys[i].head;
        const uint64_t hash = block->keys[i].hash;
        const bucket_version version = bucket_read_version(head);
        const uint64_t tags = bucket_tags(head);
        const slot_set slots = tags_matching(tags, tag_pattern_of(hash));
        __builtin_prefetch(
            (const char *)head +
            (slots >= (slot_set)1 << OVERFLOW_SLOTS * SLOT_SET_STRIDE ? CACHE_LINE : 0));
        block->open[open_count] = (uint8_t)i;
        open_count += (slots | (tags & filter_bit((uint8_t)hash))) != 0;
        if (UNLIKELY(!bucket_unchanged(head, version)))
            open_count += (slots | (tags & filter_bit((uint8_t)hash))) == 0;
    }
    block->open_count = open_count;
}

struct batch_hits {
    size_t all, in_overflow;
};

static ALWAYS_INLINE void block_finish(struct call call, struct key_batch batch,
                                       const struct key_block *block, struct batch_hits *hits)
{
    for (size_t n = 0; n < block->open_count; n++) {
        const size_t i = block->open[n];
        const bool has_data = batch.rule != BY_WORD;
        struct key key = key_make(batch.kind, batch.rule, block->keys[i].word,
                                  has_data ? block->keys[i].data : NULL,
                                  has_data ? block->keys[i].length : 0, NULL);
        key.hash = block->keys[i].hash;
        struct place place;
        if (UNLIKELY(!find(call.table, &key, &place)))
            continue;
        hits->all++;
        hits->in_overflow += place.bucket != place.head;
        const uint64_t value = found_value(call, &key, &place);
        if (batch.found)
            batch.found[block->first + i] = true;
        if (batch.values)
            batch.values[block->first + i] = value;
        if (batch.objects)
            batch.objects[block->first + i] = as_pointer(value);
    }
}

static ALWAYS_INLINE size_t lookup_run(struct call call, struct key_batch batch, size_t first,
                                       size_t count)
{
    struct key_block blocks[BLOCKS];
    struct batch_hits hits = {0};
    const size_t block_count = divide_up(count, BLOCK_KEYS);
    for (size_t b = 0; b < block_count + STAGES - 1; b++) {
        if (b < block_count) {
            struct key_block *block = &blocks[b % BLOCKS];
            block->first = first + b * BLOCK_KEYS;
            block->count = min_u64(BLOCK_KEYS, count - b * BLOCK_KEYS);
            block_send(call.table, batch, block);
            if (batch.found)
                memset(batch.found + block->first, false, block->count);
            for (size_t i = 0; batch.objects && i < block->count; i++)
                batch.objects[block->first + i] = NULL;
        }
        if (b >= 1 && b <= block_count)
            block_sift(&blocks[(b - 1) % BLOCKS]);
        if (b >= 2)
            block_finish(call, batch, &blocks[(b - 2) % BLOCKS], &hits);
    }
    call_count(call, GET_HIT_HEAD, hits.all - hits.in_overflow);
    call_count(call, GET_HIT_OVERFLOW, hits.in_overflow);
    call_count(call, GET_MISSED, count - hits.all);
    return hits.all;
}

static ALWAYS_INLINE size_t lookup_many(const tally_table *table, struct key_batch batch,
                                        size_t count, const char *name)
{
    size_t hits = 0;
    for (size_t first = 0; first < count; first += RUN_KEYS) {
        const struct call call = call_begin(table, READS, name);
        hits += lookup_run(call, batch, first, min_u64(RUN_KEYS, count - first));
        call_end(call);
    }
    return hits;
}

#endif
