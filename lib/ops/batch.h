/* get_many, put_many and increment_many, for integers, strings and objects. <tally/inline/batch.h>
 * has the stages, and explains them. */
#ifndef TALLY_LIB_OPS_BATCH_H
#define TALLY_LIB_OPS_BATCH_H

#include "ops/attempt.h"
#include "ops/keys.h"
#include "rcu/throttle.h"
#include "resize/resize.h"

#include <string.h>
#include <tally/inline/batch.h>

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

struct kept_keys {
    struct tally_kept_keys stages;
    uint64_t words[TALLY_RUN_KEYS][2]; /* not for integers */
    size_t lengths[TALLY_RUN_KEYS];    /* of strings */
};

struct run {
    struct tally_run stages;
    struct tally_task task; /* for no key in particular */
    size_t first;           /* the index in the batch of its first key */
    size_t finished, hits;
    struct kept_keys *kept;
};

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

/* Of the n-th key of a run. */
static ALWAYS_INLINE const uint64_t *run_words(const struct run *run, struct key_batch batch,
                                               size_t n)
{
    return batch.kind == TALLY_U64 ? (const uint64_t *)batch.keys + run->first + n
                                   : run->kept->words[n];
}

/* ---- The stages ---- */

static ALWAYS_INLINE void send_up_to(struct run *run, struct key_batch batch, size_t end)
{
    const tally_table *table = run->stages.table;
    struct kept_keys *kept = run->kept;
    while (run->stages.sent < end) {
        const size_t n = run->stages.sent, i = run->first + n;
        if (batch.kind == TALLY_OBJ) {
            kept->words[n][0] =
                table->policy->hash(batch_pointer(&batch, i), table->policy->context);
        } else if (batch.kind == TALLY_STR) {
            struct key key;
            key.words[1] = 0;
            kept->lengths[n] = batch_length(&batch, i);
            kept->stages.tag_bits[n] =
                (uint8_t)string_task(batch.verb, table, batch_pointer(&batch, i), kept->lengths[n],
                                     &key)
                    .tag_bit;
            tally_copy(kept->words[n], key.words, sizeof kept->words[n]);
        }
        tally_run_send(&run->stages, &run->task, run_words(run, batch, n)[0]);
    }
}

/* Sends a block, and looks at the one before. Returns how far the blocks before that reach, which
 * are ready to be finished. */
static ALWAYS_INLINE size_t advance(struct run *run, struct key_batch batch)
{
    const size_t sent = run->stages.sent, ready = run->stages.ready;
    send_up_to(run, batch, tally_run_block_end(&run->stages, &run->task));
    tally_run_look(&run->stages, &run->task, sent);
    return ready;
}

/* *value is a write's operand, or is set by a lookup. */
static ALWAYS_INLINE enum tally_result finish_attempt(const struct run *run, struct key_batch batch,
                                                      size_t n, uint64_t *value)
{
    struct tally_task task = run->task;
    task.key = run_words(run, batch, n);
    task.tag_bit = batch.kind == TALLY_STR ? run->kept->stages.tag_bits[n] : 0;
    task.value = value;
    task.out = batch.verb == TALLY_DO_GET ? value : NULL;
    if (batch.kind == TALLY_U64 || (batch.kind == TALLY_STR && key_is_short(run->kept->lengths[n])))
        return tally_run_finish(&run->stages, task, n);
    struct key key;
    key.policy = run->stages.table->policy;
    key.data = batch_pointer(&batch, run->first + n);
    key.length = batch.kind == TALLY_STR ? run->kept->lengths[n] : 0;
    task.sought = &key;
    task.accept = batch.kind == TALLY_STR ? has_long_string : has_matching_object;
    task.needs_record = batch.kind == TALLY_STR;
    return tally_run_finish(&run->stages, task, n);
}

/* The copies keep the batch and the value in registers on the usual path. */
static ALWAYS_INLINE tally_status call_whole(const struct run *run, struct key_batch batch,
                                             size_t n, uint64_t *value)
{
    const struct key_batch copy = batch;
    uint64_t passed = *value;
    const tally_status status =
        batch.call(table_to_count(run->stages.table), &copy, run->first + n, &passed);
    *value = passed;
    return status;
}

static ALWAYS_INLINE void give_hit(struct run *run, struct key_batch batch, size_t n,
                                   uint64_t value)
{
    const size_t i = run->first + n;
    run->hits++;
    if (batch.found)
        batch.found[i] = true;
    if (batch.values)
        batch.values[i] = value;
    if (batch.objects)
        batch.objects[i] = as_pointer(value);
}

/* Goes on to this place in `open`. Keys that need the whole call wait until the others are done. */
static ALWAYS_INLINE void read_up_to(struct run *run, struct key_batch batch, size_t end,
                                     uint8_t *late, size_t *late_count)
{
    for (; run->finished < end; run->finished++) {
        const size_t n = run->kept->stages.open[run->finished];
        uint64_t value = 0;
        const enum tally_result result = finish_attempt(run, batch, n, &value);
        if (UNLIKELY(result == TALLY_GAVE_UP)) {
            tally_inline_fetch_further(run->stages.array, run->kept->stages.hashes[n]);
            late[(*late_count)++] = (uint8_t)n;
        } else if (LIKELY(result == TALLY_WAS_PRESENT)) {
            give_hit(run, batch, n, value);
        }
    }
}

/* Returns TALLY_OK, or stops at a failure. */
static ALWAYS_INLINE tally_status write_up_to(struct run *run, struct key_batch batch, size_t end)
{
    for (; run->finished < end; run->finished++) {
        uint64_t operand = batch_operand(batch, run->first + run->finished);
        if (LIKELY(finish_attempt(run, batch, run->finished, &operand) != TALLY_GAVE_UP))
            continue;
        const tally_status status = call_whole(run, batch, run->finished, &operand);
        if (UNLIKELY(status < 0))
            return status;
    }
    return TALLY_OK;
}

/* ---- Runs ---- */

static ALWAYS_INLINE struct run run_begin(const tally_table *table, struct key_batch batch,
                                          size_t first, size_t count, struct kept_keys *kept)
{
    struct run run = {.stages = {table, .count = count, .kept = &kept->stages},
                      .task = tally_task_of(batch.verb, batch.kind, batch.kind == TALLY_STR ? 2 : 1,
                                            1, NULL, NULL, NULL),
                      .first = first,
                      .kept = kept};
    run.stages.stripe = tally_run_gate(table, &run.task);
    tally_run_begin(&run.stages);
    return run;
}

/* Returns the number of hits. */
static ALWAYS_INLINE size_t read_run(const tally_table *table, struct key_batch batch, size_t first,
                                     size_t count)
{
    struct kept_keys kept;
    uint8_t late[TALLY_RUN_KEYS];
    size_t late_count = 0;
    const struct call call = call_begin(table, READS, batch.caller);
    struct run run = run_begin(table, batch, first, count, &kept);
    if (batch.found)
        memset(batch.found + first, false, count);
    for (size_t i = 0; batch.objects && i < count; i++)
        batch.objects[first + i] = NULL;
    while (run.stages.looked < count || run.finished < run.stages.ready)
        read_up_to(&run, batch, advance(&run, batch), late, &late_count);
    for (size_t i = 0; i < late_count; i++) {
        uint64_t value = 0;
        if (call_whole(&run, batch, late[i], &value) == TALLY_EXISTS)
            give_hit(&run, batch, late[i], value);
    }
    call_count(call, TALLY_COUNT_GET_MISSED, count - run.stages.ready);
    call_end();
    return run.hits;
}

/* Returns the number that it carried out. */
static ALWAYS_INLINE size_t write_run(tally_table *table, struct key_batch batch, size_t first,
                                      size_t count, tally_status *status)
{
    struct kept_keys kept;
    call_begin(table, WRITES, batch.caller);
    tally_tell_walk(table);
    struct run run = run_begin(table, batch, first, count, &kept);
    /* Without attempts, writes may retire things, and so are made outside the section, where they
     * can settle. Their memory is fetched first. */
    if (UNLIKELY(!run.stages.stripe)) {
        count = min_u64(count, 2 * TALLY_WRITE_BLOCK);
        send_up_to(&run, batch, count);
        tally_run_look(&run.stages, &run.task, count);
        call_end();
        *status = write_up_to(&run, batch, count);
        return run.finished;
    }
    while (run.finished < count && *status == TALLY_OK)
        *status = write_up_to(&run, batch, advance(&run, batch));
    call_end();
    throttle_if_due();
    return run.finished;
}

static ALWAYS_INLINE size_t lookup_many(const tally_table *table, struct key_batch batch,
                                        size_t count)
{
    table_check_kind(table, batch.kind, batch.caller);
    size_t hits = 0;
    for (size_t first = 0; first < count; first += TALLY_RUN_KEYS)
        hits += read_run(table, batch, first, min_u64(TALLY_RUN_KEYS, count - first));
    return hits;
}

static ALWAYS_INLINE tally_status write_many(tally_table *table, struct key_batch batch,
                                             size_t count, size_t *done)
{
    table_check_kind(table, batch.kind, batch.caller);
    thread_admit(WRITES, batch.caller);
    /* Keys to count mostly repeat, and a limit should not be spent on a guess. */
    const bool is_loading = batch.verb == TALLY_DO_PUT && !table_budget(table);
    size_t written = 0;
    tally_status status = TALLY_OK;
    while (written < count && status == TALLY_OK) {
        const size_t run = min_u64(TALLY_RUN_KEYS, count - written);
        if (is_loading)
            tally_keys_to_come = count - written - run;
        written += write_run(table, batch, written, run, &status);
    }
    tally_fence(); /* in place of the one that each write left out of its unlock */
    tally_keys_to_come = 0;
    if (done)
        *done = written;
    return status;
}

#endif
