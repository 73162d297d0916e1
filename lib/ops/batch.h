/* get_many, put_many and increment_many, for any kind of key.
 *
 * A batch is cut into runs, each with a read section of its own, so that a long one holds up no
 * grace period. A run's keys go through three stages, a block at a time, so that the memory each
 * stage needs was sent for by the one before:
 *
 *   send    hash, and fetch the head
 *   look    take an attempt's first look, and fetch the slot that it will use
 *   finish  make the rest of the attempt, and if that gives up, the whole call
 *
 * For a lookup, looking also settles the keys that the tags rule out, without a branch. What it
 * leaves is nearly always present, so a mixture of hits and misses costs no mispredictions. */
#ifndef TALLY_LIB_OPS_BATCH_H
#define TALLY_LIB_OPS_BATCH_H

#include "ops/attempt.h"
#include "ops/keys.h"
#include "rcu/throttle.h"
#include "resize/resize.h"

#include <string.h>

enum { RUN_KEYS = 256, READ_BLOCK = 64, WRITE_BLOCK = 16, FORECAST_KEYS = 1024 };

/* All but the pointers to the program's arrays are constants, which specialise the loops. */
struct key_batch {
    enum tally_verb verb; /* get, put or increment */
    tally_kind kind;
    const char *caller;
    const void *keys;      /* an array of integers, or of pointers to strings or objects' keys */
    const size_t *lengths; /* of strings; NULL if they end with a NUL */
    /* The whole call on the i-th key, which returns as attempt_call() does. */
    tally_status (*call)(tally_table *table, const struct key_batch *batch, size_t i,
                         uint64_t *value);
    const uint64_t *operands; /* the values or amounts of a write; NULL for 0 or for 1 */
    /* What a lookup fills in. */
    uint64_t *values;
    bool *found;
    void **objects;
};

/* What the stages keep of each key of a run. */
struct kept_keys {
    uint64_t hashes[RUN_KEYS];
    uint32_t indexes[RUN_KEYS], states[RUN_KEYS];
    uint16_t matches[RUN_KEYS];
    uint8_t open[RUN_KEYS];      /* the keys of a lookup that looking left */
    uint64_t words[RUN_KEYS][2]; /* not for integers */
    size_t lengths[RUN_KEYS];    /* of strings */
};

struct run {
    tally_table *table;
    struct tally_line *line; /* NULL if the thread may make no attempts on this table, for now */
    struct array *array;
    uint64_t *slots;
    size_t first;
    size_t opened, finished; /* places in `open` */
    size_t hits;
    struct kept_keys *kept;
};

static ALWAYS_INLINE struct tally_shape batch_shape(struct key_batch batch)
{
    return batch.kind == TALLY_STR ? STRING_SHAPE : PAIR_SHAPE;
}

static ALWAYS_INLINE const void *batch_pointer(const struct key_batch *batch, size_t i)
{
    return ((const void *const *)batch->keys)[i];
}

static ALWAYS_INLINE size_t batch_length(const struct key_batch *batch, size_t i)
{
    return batch->lengths ? batch->lengths[i] : strlen(batch_pointer(batch, i));
}

static ALWAYS_INLINE uint64_t batch_operand(struct key_batch batch, size_t i)
{
    return batch.operands ? batch.operands[i] : batch.verb == TALLY_DO_INCREMENT;
}

/* The task for the n-th key of a run, if that needs no `accept`. */
static ALWAYS_INLINE struct tally_task run_task(const struct run *run, struct key_batch batch,
                                                size_t n)
{
    const uint64_t *words = batch.kind == TALLY_U64 ? (const uint64_t *)batch.keys + run->first + n
                                                    : run->kept->words[n];
    const bool is_full =
        batch.kind == TALLY_STR && run->kept->lengths[n] == TALLY_LONGEST_SHORT_KEY;
    return (struct tally_task){batch.verb, batch.kind, batch_shape(batch), words,
                               .tag_bit = is_full ? TALLY_TAG_OF_16_BYTES : 0};
}

static ALWAYS_INLINE uint64_t *run_slots(const struct run *run, struct key_batch batch, size_t n)
{
    return run->slots +
           (uint64_t)run->kept->indexes[n] * TALLY_HEAD_SLOTS * batch_shape(batch).words;
}

/* ---- Sending ---- */

static ALWAYS_INLINE void block_send(const struct run *run, struct key_batch batch, size_t n,
                                     size_t end)
{
    const tally_table *table = run->table;
    const uint64_t seed = table->seed, size = run->array->size;
    struct kept_keys *kept = run->kept;
    for (; n < end; n++) {
        if (batch.kind == TALLY_OBJ) {
            kept->words[n][0] =
                table->policy->hash(batch_pointer(&batch, run->first + n), table->policy->context);
        } else if (batch.kind == TALLY_STR) {
            struct key key;
            key.words[1] = 0;
            kept->lengths[n] = batch_length(&batch, run->first + n);
            string_task(batch.verb, table, batch_pointer(&batch, run->first + n), kept->lengths[n],
                        &key);
            tally_copy(kept->words[n], key.words, sizeof kept->words[n]);
        }
        const uint64_t hash = tally_mix(run_task(run, batch, n).key[0], seed),
                       index = tally_part(hash, size);
        tally_fetch(array_head(run->array, index), batch.verb != TALLY_DO_GET);
        kept->hashes[n] = hash;
        kept->indexes[n] = (uint32_t)index;
    }
}

/* ---- Looking ---- */

static ALWAYS_INLINE struct tally_try look_at(const struct run *run, struct key_batch batch,
                                              size_t n)
{
    const struct tally_task task = run_task(run, batch, n);
    struct tally_try attempt = {.hash = run->kept->hashes[n],
                                .head = array_head(run->array, run->kept->indexes[n])};
    tally_try_look(&task, &attempt);
    run->kept->states[n] = attempt.state;
    run->kept->matches[n] = (uint16_t)attempt.matches;
    return attempt;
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

static ALWAYS_INLINE void block_look_to_read(struct run *run, struct key_batch batch, size_t n,
                                             size_t end)
{
    const struct tally_shape shape = batch_shape(batch);
    struct kept_keys *kept = run->kept;
    size_t next = run->opened;
    for (; n < end; n++) {
        const struct tally_try attempt = look_at(run, batch, n);
        kept->open[run->opened] = (uint8_t)n;
        run->opened += (attempt.matches | tally_may_have_overflowed(attempt.state, attempt.hash) |
                        (head_state(attempt.head) ^ (attempt.state | TALLY_LIVE))) != 0;
    }
    for (; next < run->opened; next++) {
        /* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): the loop above has set it. */
        n = kept->open[next];
        const size_t slot = tally_first_slot(kept->matches[n] | 1U << (TALLY_HEAD_SLOTS - 1));
        tally_fetch_words(run_slots(run, batch, n) + slot * shape.words, shape.words, false);
        tally_fetch(kept->matches[n] ? (const void *)kept : run->array->next + kept->indexes[n],
                    false);
    }
}

static ALWAYS_INLINE void block_look_to_write(const struct run *run, struct key_batch batch,
                                              size_t n, size_t end)
{
    const struct tally_shape shape = batch_shape(batch);
    for (; n < end; n++) {
        const struct tally_try attempt = look_at(run, batch, n);
        size_t slot;
        /* Keys to count are mostly present, and keys to put may well be half and half. */
        if (batch.verb == TALLY_DO_INCREMENT && LIKELY(attempt.matches)) {
            slot = tally_first_slot(attempt.matches);
        } else {
            const unsigned wanted =
                attempt.matches ? attempt.matches : tally_free_slots(attempt.head);
            if (UNLIKELY(!wanted || attempt.state == STATE_MOVED)) {
                fetch_further(run->array, attempt.hash);
                continue;
            }
            slot = tally_choose_slot(wanted, attempt.hash, shape);
        }
        tally_fetch_words(run_slots(run, batch, n) + slot * shape.words, shape.words, true);
    }
}

/* ---- Finishing ---- */

static ALWAYS_INLINE enum tally_result resume(const struct run *run, struct key_batch batch,
                                              struct tally_task task, size_t n)
{
    const struct kept_keys *kept = run->kept;
    struct tally_try attempt = {.line = run->line,
                                .fenced = false,
                                .hash = kept->hashes[n],
                                .head = array_head(run->array, kept->indexes[n]),
                                .slots = run_slots(run, batch, n),
                                .state = kept->states[n],
                                .matches = kept->matches[n],
                                .result = TALLY_GAVE_UP};
    tally_try_search(&task, &attempt);
    if (attempt.is_locked)
        tally_try_write(run->table, &task, &attempt);
    if (UNLIKELY(attempt.leftovers))
        tally_inline_finish(run->table, attempt.head, task.key[0], attempt.leftovers);
    return attempt.result;
}

/* *value is a write's operand, or is set by a lookup. */
static ALWAYS_INLINE enum tally_result finish_attempt(const struct run *run, struct key_batch batch,
                                                      size_t n, uint64_t *value)
{
    struct tally_task task = run_task(run, batch, n);
    task.value = value;
    task.out = batch.verb == TALLY_DO_GET ? value : NULL;
    if (batch.kind == TALLY_U64 || (batch.kind == TALLY_STR && key_is_short(run->kept->lengths[n])))
        return resume(run, batch, task, n);
    struct key key;
    key.policy = run->table->policy;
    key.data = batch_pointer(&batch, run->first + n);
    key.length = batch.kind == TALLY_STR ? run->kept->lengths[n] : 0;
    task.sought = &key;
    task.accept = batch.kind == TALLY_STR ? has_long_string : has_matching_object;
    task.needs_record = batch.kind == TALLY_STR;
    return resume(run, batch, task, n);
}

/* The copies keep the batch and the value in registers on the usual path. */
static ALWAYS_INLINE tally_status call_whole(tally_table *table, struct key_batch batch, size_t i,
                                             uint64_t *value)
{
    const struct key_batch copy = batch;
    uint64_t passed = *value;
    const tally_status status = batch.call(table, &copy, i, &passed);
    *value = passed;
    return status;
}

static ALWAYS_INLINE void give_hit(struct run *run, struct key_batch batch, size_t i,
                                   uint64_t value)
{
    run->hits++;
    if (batch.found)
        batch.found[i] = true;
    if (batch.values)
        batch.values[i] = value;
    if (batch.objects)
        batch.objects[i] = as_pointer(value);
}

/* Goes on to this place in `open`. Keys that need the whole call wait until the others are done. */
static ALWAYS_INLINE void block_read(struct run *run, struct key_batch batch, size_t end,
                                     uint8_t *late, size_t *late_count)
{
    for (; run->finished < end; run->finished++) {
        const size_t n = run->kept->open[run->finished];
        uint64_t value = 0;
        const enum tally_result result =
            LIKELY(run->line) ? finish_attempt(run, batch, n, &value) : TALLY_GAVE_UP;
        if (UNLIKELY(result == TALLY_GAVE_UP)) {
            fetch_further(run->array, run->kept->hashes[n]);
            late[(*late_count)++] = (uint8_t)n;
        } else if (LIKELY(result == TALLY_WAS_PRESENT)) {
            give_hit(run, batch, run->first + n, value);
        }
    }
}

/* Returns how far it got, and sets *status if that is short of the end. */
static ALWAYS_INLINE size_t block_write(struct run *run, struct key_batch batch, size_t n,
                                        size_t end, tally_status *status)
{
    for (; n < end; n++) {
        uint64_t operand = batch_operand(batch, run->first + n);
        if (LIKELY(run->line) && LIKELY(finish_attempt(run, batch, n, &operand) != TALLY_GAVE_UP))
            continue;
        const tally_status result = call_whole(run->table, batch, run->first + n, &operand);
        if (UNLIKELY(result < 0)) {
            *status = result;
            break;
        }
    }
    return n;
}

/* ---- Runs ---- */

static ALWAYS_INLINE struct run run_begin(const tally_table *table, struct key_batch batch,
                                          size_t first, struct kept_keys *kept)
{
    struct run run = {table_to_count(table), .array = table_array(table), .first = first,
                      .kept = kept};
    run.slots = run.array->slots;
    struct tally_try attempt;
    if (tally_gate(table, &(struct tally_task){batch.verb, .kind = batch.kind}, &attempt) &&
        (batch.verb == TALLY_DO_GET || !attempt.is_limited))
        run.line = attempt.line;
    return run;
}

/* Returns the number of hits. */
static ALWAYS_INLINE size_t read_run(const tally_table *table, struct key_batch batch, size_t first,
                                     size_t count)
{
    struct kept_keys kept;
    uint8_t late[RUN_KEYS];
    size_t late_count = 0;
    const struct call call = call_begin(table, READS, batch.caller);
    struct run run = run_begin(table, batch, first, &kept);
    if (batch.found)
        memset(batch.found + first, false, count);
    for (size_t i = 0; batch.objects && i < count; i++)
        batch.objects[first + i] = NULL;
    for (size_t sent = 0, looked = 0; looked < count || run.finished < run.opened;) {
        const size_t to_send = min_u64(sent + READ_BLOCK, count), to_finish = run.opened;
        block_send(&run, batch, sent, to_send);
        block_look_to_read(&run, batch, looked, sent);
        block_read(&run, batch, to_finish, late, &late_count);
        looked = sent;
        sent = to_send;
    }
    for (size_t i = 0; i < late_count; i++) {
        uint64_t value = 0;
        if (call_whole(run.table, batch, first + late[i], &value) == TALLY_EXISTS)
            give_hit(&run, batch, first + late[i], value);
    }
    call_count(call, TALLY_COUNT_GET_MISSED, count - run.opened);
    call_end();
    return run.hits;
}

/* Returns the number that it carried out. */
static ALWAYS_INLINE size_t write_run(tally_table *table, struct key_batch batch, size_t first,
                                      size_t count, tally_status *status)
{
    struct kept_keys kept;
    size_t done = 0;
    call_begin(table, WRITES, batch.caller);
    struct run run = run_begin(table, batch, first, &kept);
    /* Without attempts, writes may retire things, and so are made outside the section, where they
     * can settle. Their memory is sent for first. */
    if (UNLIKELY(!run.line)) {
        count = min_u64(count, 2 * WRITE_BLOCK);
        block_send(&run, batch, 0, count);
        block_look_to_write(&run, batch, 0, count);
        call_end();
        return block_write(&run, batch, 0, count, status);
    }
    for (size_t sent = 0, looked = 0; done < count && *status == TALLY_OK;) {
        const size_t to_send = min_u64(sent + WRITE_BLOCK, count);
        block_send(&run, batch, sent, to_send);
        block_look_to_write(&run, batch, looked, sent);
        done = block_write(&run, batch, done, looked, status);
        looked = sent;
        sent = to_send;
    }
    call_end();
    settle_if_due();
    return done;
}

static ALWAYS_INLINE size_t lookup_many(const tally_table *table, struct key_batch batch,
                                        size_t count)
{
    table_check_kind(table, batch.kind, batch.caller);
    size_t hits = 0;
    for (size_t first = 0; first < count; first += RUN_KEYS)
        hits += read_run(table, batch, first, min_u64(RUN_KEYS, count - first));
    return hits;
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
    size_t written = 0;
    tally_status status = TALLY_OK;
    while (written < count && status == TALLY_OK) {
        const size_t run = min_u64(RUN_KEYS, count - written);
        if (forecast)
            relaxed_store(&forecast->keys, count - written - run);
        written += write_run(table, batch, written, run, &status);
    }
    /* This stands for the fence that each attempt left out of its unlock. */
    fence_stores();
    if (forecast)
        tally_resize_after_forecast(table, forecast);
    if (done)
        *done = written;
    return status;
}

#endif
