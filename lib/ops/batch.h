/* get_many, put_many and increment_many, for any kind of key.
 *
 * Keys go through three stages, a block at a time, so that the memory each stage needs was sent for
 * by the one before:
 *
 *   send    hash, and fetch the head
 *   sift    read its tags, and fetch the overflow bucket if the key may be there. A lookup also
 *           settles the keys that the tags rule out
 *   finish  make the call for each of the rest
 *
 * Sifting takes no branch on the data, and what it leaves of a lookup is nearly always present, so
 * a mixture of hits and misses costs no mispredictions. */
#ifndef TALLY_LIB_OPS_BATCH_H
#define TALLY_LIB_OPS_BATCH_H

#include "ops/prefetch.h"
#include "ops/write_calls.h"

#include <string.h>

/* A lookup leaves its read section after each run, so that a long one holds up no grace period. */
enum { BLOCK_KEYS = 16, RUN_KEYS = 1024, STAGES = 3, BLOCKS = 4 };

enum batch_purpose { GET_MANY, PUT_MANY, INCREMENT_MANY };

/* All but the pointers to the program's arrays are constants, which specialise the loops. */
struct key_batch {
    enum batch_purpose purpose;
    tally_kind kind;
    enum rule rule;
    const char *caller;
    struct key (*key_at)(const tally_table *table, const void *keys, size_t i);
    const void *keys;
    /* What a lookup fills in. */
    uint64_t *values;
    bool *found;
    void **objects;
    /* The values or amounts of a write. */
    const uint64_t *operands;
};

struct key_block {
    size_t first, count;
    struct {
        uint64_t word, hash;
        const void *data;
        size_t length;
        struct tail tail;
    } keys[BLOCK_KEYS];
    size_t open_count;
    uint8_t open[BLOCK_KEYS]; /* the keys of a lookup that sifting left */
};

struct batch_progress {
    size_t hits, in_overflow; /* of a lookup */
    size_t done;              /* of a write, like `status` */
    tally_status status;
};

static ALWAYS_INLINE struct key block_key(struct key_batch batch, enum rule rule,
                                          const struct key_block *block, size_t i)
{
    const bool has_data = rule == BY_BYTES || rule == BY_MATCH;
    struct key key =
        rule == BY_TAIL
            ? key_with_tail(block->keys[i].word, block->keys[i].tail, batch.caller)
            : key_make(batch.kind, rule, block->keys[i].word, has_data ? block->keys[i].data : NULL,
                       has_data ? block->keys[i].length : 0, batch.caller);
    key.hash = block->keys[i].hash;
    return key;
}

/* A batch of strings has a rule for its long keys, and BY_TAIL serves the others. */
static ALWAYS_INLINE bool block_key_is_short(struct key_batch batch, const struct key_block *block,
                                             size_t i)
{
    return batch.rule == BY_BYTES && key_is_short(block->keys[i].length);
}

/* ---- The stages. The first two need a read section. ---- */

static ALWAYS_INLINE void block_send(const tally_table *table, struct key_batch batch,
                                     struct key_block *block)
{
    const struct array *array = table_array(table);
    const struct array *successor = array_successor(array);
    for (size_t i = 0; i < block->count; i++) {
        const struct key key = batch.key_at(table, batch.keys, block->first + i);
        block->keys[i].word = key.word;
        block->keys[i].hash = hash_mix(key.word, table->seed);
        if (batch.rule != BY_WORD) {
            block->keys[i].data = key.data;
            block->keys[i].length = key.length;
        }
        if (batch.rule == BY_BYTES)
            block->keys[i].tail = key.tail;
        /* A lookup that misses needs only the head's first cache line. */
        if (batch.purpose == GET_MANY && LIKELY(!successor))
            __builtin_prefetch(
                array_head_of_width(array, block->keys[i].hash, width_of(batch.kind)));
        else
            send_for_head(array, successor, width_of(batch.kind), block->keys[i].hash,
                          batch.purpose == GET_MANY ? LOOKS : WILL_WRITE);
    }
}

static ALWAYS_INLINE void block_sift(const tally_table *table, struct key_batch batch,
                                     struct key_block *block)
{
    const struct array *array = table_array(table);
    const enum width width = width_of(batch.kind);
    uint32_t overflow[BLOCK_KEYS];
    size_t open_count = 0, overflow_count = 0;
    for (size_t i = 0, count = block->count; i < count; i++) {
        const uint64_t hash = block->keys[i].hash;
        const struct bucket *head = array_head_of_width(array, hash, width);
        const bucket_version version = bucket_read_version(head);
        const uint64_t tags = bucket_tags(head);
        const slot_set slots = tags_matching(tags, tag_pattern_of(hash));
        const bool spilled = tags_may_have_spilled(tags, hash);
        overflow[overflow_count] = bucket_next(head);
        /* An insertion goes to the end of the chain, whatever the filter says. */
        overflow_count += (overflow[overflow_count] != NO_OVERFLOW) & (slots == 0) &
                          (spilled | (batch.purpose != GET_MANY));
        if (batch.purpose != GET_MANY)
            continue;
        bucket_prefetch_match(head, width, slots);
        const bool open = (slots != 0) | spilled;
        block->open[open_count] = (uint8_t)i;
        open_count += open;
        if (UNLIKELY(!bucket_unchanged(head, version)))
            open_count += !open;
    }
    block->open_count = open_count;
    for (size_t i = 0; i < overflow_count; i++)
        overflow_prefetch(overflow_at(&array->overflow, overflow[i]), width);
}

static ALWAYS_INLINE bool block_find(const tally_table *table, struct key key, struct place *place)
{
    return find(table, &key, place);
}

static ALWAYS_INLINE void block_look_up(struct call call, struct key_batch batch,
                                        const struct key_block *block,
                                        struct batch_progress *progress)
{
    if (batch.found)
        memset(batch.found + block->first, false, block->count);
    for (size_t i = 0; batch.objects && i < block->count; i++)
        batch.objects[block->first + i] = NULL;
    for (size_t n = 0; n < block->open_count; n++) {
        const size_t i = block->open[n];
        struct place place;
        if (UNLIKELY(block_key_is_short(batch, block, i)
                         ? !block_find(call.table, block_key(batch, BY_TAIL, block, i), &place)
                         : !block_find(call.table, block_key(batch, batch.rule, block, i), &place)))
            continue;
        progress->hits++;
        progress->in_overflow += place.bucket != place.head;
        const uint64_t value = place.payload;
        if (batch.found)
            batch.found[block->first + i] = true;
        if (batch.values)
            batch.values[block->first + i] = value;
        if (batch.objects)
            batch.objects[block->first + i] = as_pointer(value);
    }
}

static ALWAYS_INLINE tally_status batch_write_key(tally_table *table, struct key_batch batch,
                                                  struct key key, uint64_t operand)
{
    if (key.length > TALLY_MAX_KEY_LENGTH)
        return TALLY_INVALID;
    return write_key(batch.purpose == PUT_MANY ? PUT : INCREMENT, table, key, operand, NULL);
}

/* Each write has a read section of its own, so that it can settle as a single call would. */
static ALWAYS_INLINE void block_write(tally_table *table, struct key_batch batch,
                                      const struct key_block *block,
                                      struct batch_progress *progress)
{
    for (size_t i = 0; i < block->count; i++) {
        const uint64_t operand =
            batch.purpose == PUT_MANY || batch.operands ? batch.operands[block->first + i] : 1;
        const tally_status status =
            block_key_is_short(batch, block, i)
                ? batch_write_key(table, batch, block_key(batch, BY_TAIL, block, i), operand)
                : batch_write_key(table, batch, block_key(batch, batch.rule, block, i), operand);
        if (UNLIKELY(status < 0)) {
            progress->status = status;
            progress->done = block->first + i;
            return;
        }
    }
}

/* ---- The pipeline ---- */

/* A lookup's caller has a read section open, and a write's has none. */
static ALWAYS_INLINE struct batch_progress batch_run(struct call call, struct key_batch batch,
                                                     size_t first, size_t count)
{
    struct key_block blocks[BLOCKS];
    struct batch_progress progress = {.done = first + count};
    const size_t block_count = divide_up(count, BLOCK_KEYS);
    for (size_t b = 0; b < block_count + STAGES - 1 && progress.status == TALLY_OK; b++) {
        if (batch.purpose != GET_MANY)
            section_enter();
        if (b < block_count) {
            struct key_block *block = &blocks[b % BLOCKS];
            block->first = first + b * BLOCK_KEYS;
            block->count = min_u64(BLOCK_KEYS, count - b * BLOCK_KEYS);
            block_send(call.table, batch, block);
        }
        if (b >= 1 && b <= block_count)
            block_sift(call.table, batch, &blocks[(b - 1) % BLOCKS]);
        if (batch.purpose != GET_MANY)
            section_leave();
        if (b >= 2 && batch.purpose == GET_MANY)
            block_look_up(call, batch, &blocks[(b - 2) % BLOCKS], &progress);
        else if (b >= 2)
            block_write(call.table, batch, &blocks[(b - 2) % BLOCKS], &progress);
    }
    return progress;
}

static ALWAYS_INLINE size_t lookup_many(const tally_table *table, struct key_batch batch,
                                        size_t count)
{
    table_check_kind(table, batch.kind, batch.caller);
    size_t hits = 0;
    for (size_t first = 0; first < count; first += RUN_KEYS) {
        const size_t run = min_u64(RUN_KEYS, count - first);
        const struct call call = call_begin(table, READS, batch.caller);
        const struct batch_progress progress = batch_run(call, batch, first, run);
        call_count(call, GET_HIT_HEAD, progress.hits - progress.in_overflow);
        call_count(call, GET_HIT_OVERFLOW, progress.in_overflow);
        call_count(call, GET_MISSED, run - progress.hits);
        call_end(call);
        hits += progress.hits;
    }
    return hits;
}

static ALWAYS_INLINE tally_status write_many(tally_table *table, struct key_batch batch,
                                             size_t count, size_t *done)
{
    table_check_kind(table, batch.kind, batch.caller);
    thread_admit(WRITES, batch.caller);
    /* Keys to count mostly repeat, and a limit should not be spent on a guess. */
    struct forecast *forecast =
        batch.purpose == PUT_MANY && count > RUN_KEYS && !table_budget(table)
            ? tally_forecast_open(table)
            : NULL;
    struct batch_progress progress = {0};
    while (progress.done < count && progress.status == TALLY_OK) {
        const size_t left = count - progress.done;
        const size_t run = forecast ? min_u64(RUN_KEYS, left) : left;
        if (forecast)
            relaxed_store(&forecast->keys, left - run);
        progress = batch_run((struct call){.table = table}, batch, progress.done, run);
    }
    if (forecast)
        tally_resize_after_forecast(table, forecast);

    if (done)
        *done = progress.done;
    return progress.status;
}

#endif
