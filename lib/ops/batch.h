/* get_many, put_many and increment_many, for any kind of key.
 *
 * Keys go through three stages, a block at a time, so that the memory each stage needs was sent for
 * by the one before:
 *
 *   send    hash, and fetch the head
 *   sift    read its tags, and fetch the slot that the call will use. A lookup also settles the
 *           keys that the tags rule out
 *   finish  make an attempt for each of the rest, and failing that the whole call
 *
 * Sifting takes no branch on whether a key is present, and what it leaves of a lookup nearly always
 * is, so a mixture of hits and misses costs no mispredictions. Only hashes pass from one stage to
 * the next, so the table may be resized in between. */
#ifndef TALLY_LIB_OPS_BATCH_H
#define TALLY_LIB_OPS_BATCH_H

#include "ops/attempt.h"
#include "ops/keys.h"
#include "rcu/throttle.h"
#include "resize/resize.h"

#include <string.h>

enum { BLOCK_KEYS = 32, BLOCKS = 4, FORECAST_KEYS = 1024 };

/* What the stages keep of a key. */
struct batch_key {
    uint64_t hash;
    uint64_t words[2];
    size_t length; /* of a string */
};

struct key_block {
    size_t first, count;
    size_t open_count;
    uint8_t open[BLOCK_KEYS]; /* the keys of a lookup that sifting left */
    struct batch_key keys[BLOCK_KEYS];
};

/* All but the pointers to the program's arrays are constants, which specialise the loops. */
struct key_batch {
    enum tally_verb verb; /* get, put or increment */
    tally_kind kind;
    const char *caller;
    const void *keys;      /* an array of integers, or of pointers to strings or objects' keys */
    const size_t *lengths; /* of strings; NULL if they end with a NUL */
    /* The whole call on the i-th key, which returns as attempt_call() does. */
    tally_status (*call)(tally_table *table, const struct key_batch *batch, size_t i,
                         const struct batch_key *key, uint64_t operand, uint64_t *out);
    const uint64_t *operands; /* the values or amounts of a write; NULL for 0 or for 1 */
    /* What a lookup fills in. */
    uint64_t *values;
    bool *found;
    void **objects;
};

struct batch_progress {
    size_t hits; /* of a lookup */
    size_t done; /* of a write, like `status` */
    tally_status status;
};

static ALWAYS_INLINE struct tally_shape batch_shape(struct key_batch batch)
{
    return batch.kind == TALLY_STR ? STRING_SHAPE : PAIR_SHAPE;
}

static ALWAYS_INLINE const void *batch_pointer(const struct key_batch *batch, size_t i)
{
    return ((const void *const *)batch->keys)[i];
}

static ALWAYS_INLINE unsigned batch_tag_bit(struct key_batch batch, const struct batch_key *key)
{
    return batch.kind == TALLY_STR && key->length == TALLY_LONGEST_SHORT_KEY ? TALLY_TAG_OF_16_BYTES
                                                                             : 0;
}

/* ---- Sending and sifting, in a read section ---- */

static ALWAYS_INLINE void read_key(const tally_table *table, struct key_batch batch, size_t i,
                                   struct batch_key *out)
{
    if (batch.kind == TALLY_U64) {
        out->words[0] = ((const uint64_t *)batch.keys)[i];
    } else if (batch.kind == TALLY_OBJ) {
        out->words[0] = table->policy->hash(batch_pointer(&batch, i), table->policy->context);
    } else {
        const char *string = batch_pointer(&batch, i);
        struct key key;
        out->length = batch.lengths ? batch.lengths[i] : strlen(string);
        key.words[1] = 0;
        string_task(batch.verb, table, string, out->length, &key);
        memcpy(out->words, key.words, sizeof out->words);
    }
}

static ALWAYS_INLINE void block_send(const tally_table *table, struct key_batch batch,
                                     struct key_block *block)
{
    const struct array *array = table_array(table);
    const uint64_t seed = table->seed, size = array->size;
    for (size_t i = 0, count = block->count; i < count; i++) {
        struct batch_key *key = &block->keys[i];
        read_key(table, batch, block->first + i, key);
        key->hash = tally_mix(key->words[0], seed);
        tally_fetch(array_head(array, tally_part(key->hash, size)), batch.verb != TALLY_DO_GET);
    }
}

/* For a key that may be past its head: in an overflow bucket, or in the array of a resize. */
static OUT_OF_LINE __attribute__((unused)) void fetch_further(const struct array *array,
                                                              uint64_t hash)
{
    const uint64_t index = array_index_of(array, hash);
    if (head_is_moved(array_head(array, index)))
        array_prefetch_key(array_successor(array), hash);
    else
        array_prefetch_overflow(array, index);
}

static ALWAYS_INLINE void block_sift(const tally_table *table, struct key_batch batch,
                                     struct key_block *block)
{
    const struct array *array = table_array(table);
    const struct tally_shape shape = batch_shape(batch);
    const uint64_t size = array->size, *const slots = array->slots;
    size_t open_count = 0, far_count = 0;
    uint8_t far[BLOCK_KEYS];
    for (size_t i = 0, count = block->count; i < count; i++) {
        const uint64_t hash = block->keys[i].hash, index = tally_part(hash, size);
        const struct tally_head *head = array_head(array, index);
        const uint32_t state = head_begin_reading(head);
        const tally_tags tags = tally_tags_of(head);
        const unsigned matches = tally_slots_with(
            tags, tally_tag(hash, batch.kind, batch_tag_bit(batch, &block->keys[i])));
        const uint64_t *first = slots + index * TALLY_HEAD_SLOTS * shape.words;
        if (batch.verb == TALLY_DO_GET) {
            const uint32_t doubt =
                (state & tally_filter_bit(hash)) | (head_state(head) ^ (state | TALLY_LIVE));
            const uint64_t *slot = first + tally_first_slot(matches | 1U << 15) * shape.words;
            tally_fetch_words(matches ? slot : slots, shape.words, false);
            block->open[open_count] = far[far_count] = (uint8_t)i;
            open_count += (matches | doubt) != 0;
            far_count += (matches == 0) & (doubt != 0);
        } else {
            const unsigned free_slots = tally_slots_with(tags, 0);
            const size_t slot =
                tally_choose_slot(matches ? matches : free_slots | !free_slots, hash, shape);
            tally_fetch_words(first + slot * shape.words, shape.words, true);
            far[far_count] = (uint8_t)i;
            far_count += ((matches | free_slots) == 0) | (state == STATE_MOVED);
        }
    }
    block->open_count = open_count;
    for (size_t i = 0; i < far_count; i++)
        fetch_further(array, block->keys[far[i]].hash);
}

/* ---- Finishing ---- */

/* In a read section, past the gate. Returns whether it settled the call. */
static ALWAYS_INLINE bool attempt_with(tally_table *table, struct tally_task task,
                                       struct tally_line *line, const struct batch_key *key,
                                       bool *was_present)
{
    struct array *array = table_array(table);
    const uint64_t index = array_index_of(array, key->hash);
    struct tally_try attempt = {line, .fenced = false, .head = array_head(array, index)};
    tally_try_in_head(table, &task, &attempt,
                      array->slots + index * TALLY_HEAD_SLOTS * task.shape.words, key->hash);
    if (UNLIKELY(attempt.leftovers))
        tally_inline_finish(table, attempt.head, key->words[0], attempt.leftovers);
    *was_present = attempt.was_present;
    return attempt.is_done;
}

static ALWAYS_INLINE bool attempt_key(tally_table *table, struct key_batch batch, size_t i,
                                      struct tally_line *line, const struct batch_key *kept,
                                      uint64_t *value, bool *was_present)
{
    struct key key;
    struct tally_task task = task_with(batch.verb, batch.kind, batch_shape(batch), &key, NULL);
    task.key = kept->words;
    task.value = value;
    task.out = batch.verb == TALLY_DO_GET ? value : NULL;
    task.tag_bit = batch_tag_bit(batch, kept);
    if (batch.kind == TALLY_U64 || (batch.kind == TALLY_STR && key_is_short(kept->length)))
        return attempt_with(table, task, line, kept, was_present);
    key.policy = table->policy;
    key.data = batch_pointer(&batch, i);
    key.length = batch.kind == TALLY_STR ? kept->length : 0;
    task.accept = batch.kind == TALLY_STR ? has_long_string : has_matching_object;
    task.needs_record = batch.kind == TALLY_STR;
    return attempt_with(table, task, line, kept, was_present);
}

/* NULL if the thread may make no attempts on this table, for now. */
static ALWAYS_INLINE struct tally_line *batch_gate(const tally_table *table, struct key_batch batch)
{
    struct tally_line *line = NULL;
    tally_gate(table, &(struct tally_task){batch.verb, .kind = batch.kind}, &line);
    return line;
}

/* In the read section in which the block was sifted. */
static ALWAYS_INLINE void block_look_up(struct call call, struct key_batch batch,
                                        const struct key_block *block,
                                        struct batch_progress *progress)
{
    struct tally_line *line = batch_gate(call.table, batch);
    if (batch.found)
        memset(batch.found + block->first, false, block->count);
    for (size_t i = 0; batch.objects && i < block->count; i++)
        batch.objects[block->first + i] = NULL;
    call_count(call, TALLY_COUNT_GET_MISSED, block->count - block->open_count);
    for (size_t n = 0, count = block->open_count; n < count; n++) {
        const struct batch_key *key = &block->keys[block->open[n]];
        const size_t i = block->first + block->open[n];
        uint64_t value = 0;
        bool found;
        if (UNLIKELY(!line || !attempt_key(call.table, batch, i, line, key, &value, &found))) {
            const struct key_batch copy = batch;
            uint64_t late = 0;
            found = batch.call(call.table, &copy, i, key, 0, &late) == TALLY_EXISTS;
            value = late;
        }
        if (UNLIKELY(!found))
            continue;
        progress->hits++;
        if (batch.found)
            batch.found[i] = true;
        if (batch.values)
            batch.values[i] = value;
        if (batch.objects)
            batch.objects[i] = as_pointer(value);
    }
}

/* In a read section, which it leaves around each whole call so that the call can settle. */
static ALWAYS_INLINE void block_write(tally_table *table, struct key_batch batch,
                                      const struct key_block *block,
                                      struct batch_progress *progress)
{
    struct tally_line *line = batch_gate(table, batch);
    for (size_t n = 0, count = block->count; n < count; n++) {
        const size_t i = block->first + n;
        uint64_t operand = batch.operands ? batch.operands[i] : batch.verb == TALLY_DO_INCREMENT;
        bool was_present;
        if (LIKELY(line &&
                   attempt_key(table, batch, i, line, &block->keys[n], &operand, &was_present)))
            continue;
        const struct key_batch copy = batch;
        call_end();
        const tally_status status = batch.call(table, &copy, i, &block->keys[n], operand, NULL);
        section_enter();
        if (UNLIKELY(status < 0)) {
            progress->status = status;
            progress->done = i;
            return;
        }
    }
}

/* ---- The pipeline ---- */

/* Each round has a read section of its own, so that a long batch holds up no grace period. */
static ALWAYS_INLINE struct batch_progress
batch_run(const tally_table *table, struct key_batch batch, size_t first, size_t count)
{
    const bool writes = batch.verb != TALLY_DO_GET;
    struct key_block blocks[BLOCKS];
    struct batch_progress progress = {.done = first + count};
    const size_t block_count = divide_up(count, BLOCK_KEYS);
    for (size_t b = 0; b < block_count + 2 && progress.status == TALLY_OK; b++) {
        const struct call call = call_begin(table, writes ? WRITES : READS, batch.caller);
        if (b < block_count) {
            struct key_block *block = &blocks[b % BLOCKS];
            block->first = first + b * BLOCK_KEYS;
            block->count = min_u64(BLOCK_KEYS, count - b * BLOCK_KEYS);
            block_send(table, batch, block);
        }
        if (b >= 1 && b <= block_count)
            block_sift(table, batch, &blocks[(b - 1) % BLOCKS]);
        if (b >= 2 && writes)
            block_write(call.table, batch, &blocks[(b - 2) % BLOCKS], &progress);
        else if (b >= 2)
            block_look_up(call, batch, &blocks[(b - 2) % BLOCKS], &progress);
        call_end();
        if (writes)
            settle_if_due();
    }
    return progress;
}

static ALWAYS_INLINE size_t lookup_many(const tally_table *table, struct key_batch batch,
                                        size_t count)
{
    table_check_kind(table, batch.kind, batch.caller);
    return batch_run(table, batch, 0, count).hits;
}

static ALWAYS_INLINE tally_status write_many(tally_table *table, struct key_batch batch,
                                             size_t count, size_t *done)
{
    table_check_kind(table, batch.kind, batch.caller);
    thread_admit(WRITES, batch.caller);
    /* Keys to count mostly repeat, and a limit should not be spent on a guess. */
    struct forecast *forecast =
        batch.verb == TALLY_DO_PUT && count > FORECAST_KEYS && !table_budget(table)
            ? tally_forecast_open(table)
            : NULL;
    struct batch_progress progress = {0};
    while (progress.done < count && progress.status == TALLY_OK) {
        const size_t left = count - progress.done;
        const size_t run = forecast ? min_u64(FORECAST_KEYS, left) : left;
        if (forecast)
            relaxed_store(&forecast->keys, left - run);
        progress = batch_run(table, batch, progress.done, run);
    }
    /* This stands for the fence that each attempt left out of its unlock. */
    fence_stores();
    if (forecast)
        tally_resize_after_forecast(table, forecast);
    if (done)
        *done = progress.done;
    return progress.status;
}

#endif
