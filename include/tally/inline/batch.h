/* The stages of a batch, which overlap the cache misses of many calls.
 *
 * A batch is cut into runs of up to 256 keys. Each run has a read section of its own, so that a
 * long batch does not hold up freeing. A run's keys go through three stages, a block at a time, and
 * each stage prefetches what the next will read:
 *
 *   send    hash the key, and prefetch its head
 *   look    match the head's tags, and prefetch the slot
 *   finish  make the rest of the attempt, and if that gives up, the whole call
 *
 * For a lookup, the second stage also drops the keys that match no tag, without a branch. The keys
 * that remain are nearly all present, so a mixture of hits and misses causes no mispredictions.
 *
 * The first two stages take a `task` that has no key, just for its verb, kind and shape. */
#ifndef TALLY_INLINE_BATCH_H
#define TALLY_INLINE_BATCH_H

#include <tally/inline/attempt.h>

TALLY_INLINE_BEGIN

enum { TALLY_RUN_KEYS = 256, TALLY_READ_BLOCK = 64, TALLY_WRITE_BLOCK = 16 };

/* What the stages keep of each key of a run. */
struct tally_kept_keys {
    uint64_t hashes[TALLY_RUN_KEYS];
    uint32_t indexes[TALLY_RUN_KEYS], states[TALLY_RUN_KEYS];
    uint16_t matches[TALLY_RUN_KEYS];
    uint8_t tag_bits[TALLY_RUN_KEYS]; /* of strings */
    uint8_t open[TALLY_RUN_KEYS];     /* the keys of a lookup that looking has not settled */
};

struct tally_run {
    const tally_table *table;
    struct tally_stripe
        *stripe; /* NULL if the thread may make no attempts on this table, for now */
    struct tally_array *array;
    uint64_t seed, size, *slots;
    size_t count, sent, looked;
    size_t ready; /* keys that can be finished; for a lookup, places in `open` */
    struct tally_kept_keys *kept;
};

/* For a key that may be past its head: in an overflow bucket, or in the array of a resize. */
TALLY_API void tally_inline_fetch_further(const struct tally_array *array, uint64_t hash);

/* The thread's counters if it may make the attempts of a batch, and otherwise NULL. */
TALLY_INLINE struct tally_stripe *tally_run_gate(const tally_table *table,
                                                 const struct tally_task *task)
{
    struct tally_attempt_state attempt;
    return tally_gate(table, task, &attempt) && (task->verb == TALLY_DO_GET || !attempt.is_limited)
               ? attempt.stripe
               : NULL;
}

/* In a read section, with `table`, `stripe`, `count` and `kept` set. */
TALLY_INLINE void tally_run_begin(struct tally_run *run)
{
    run->array = TALLY_LOAD(&tally_front_of(run->table)->array);
    run->seed = tally_front_of(run->table)->seed;
    run->size = run->array->size;
    run->slots = run->array->slots;
    run->sent = run->looked = run->ready = 0;
}

TALLY_INLINE uint64_t *tally_run_slots(const struct tally_run *run, const struct tally_task *task,
                                       size_t n)
{
    return run->slots + (uint64_t)run->kept->indexes[n] * TALLY_HEAD_SLOTS * task->shape.words;
}

/* ---- Sending ---- */

/* Where the next block ends. It begins at `sent`. */
TALLY_INLINE size_t tally_run_block_end(const struct tally_run *run, const struct tally_task *task)
{
    const size_t end =
        run->sent + (size_t)(task->verb == TALLY_DO_GET ? TALLY_READ_BLOCK : TALLY_WRITE_BLOCK);
    return end < run->count ? end : run->count;
}

/* `word` is the first of the next key's. */
TALLY_INLINE void tally_run_send(struct tally_run *run, const struct tally_task *task,
                                 uint64_t word)
{
    const uint64_t hash = tally_mix(word, run->seed), index = tally_part(hash, run->size);
    tally_fetch(tally_head_at(run->array, index), tally_verb_overwrites(task->verb));
    run->kept->hashes[run->sent] = hash;
    run->kept->indexes[run->sent++] = (uint32_t)index;
}

/* ---- Looking ---- */

/* NOLINTBEGIN(clang-analyzer-core.*): it cannot see that a stage has set what the next reads. */

TALLY_INLINE void tally_run_look_at(const struct tally_run *run, struct tally_task task, size_t n,
                                    struct tally_attempt_state *attempt)
{
    task.tag_bit = task.is_string ? run->kept->tag_bits[n] : 0;
    attempt->hash = run->kept->hashes[n];
    attempt->head = tally_head_at(run->array, run->kept->indexes[n]);
    tally_attempt_look(&task, attempt);
    run->kept->states[n] = attempt->state;
    run->kept->matches[n] = (uint16_t)attempt->matches;
}

TALLY_INLINE void tally_run_look_to_read(struct tally_run *run, const struct tally_task *task,
                                         size_t end)
{
    struct tally_kept_keys *kept = run->kept;
    size_t place = run->ready;
    for (size_t n = run->looked; n < end; n++) {
        struct tally_attempt_state attempt;
        tally_run_look_at(run, *task, n, &attempt);
        kept->open[run->ready] = (uint8_t)n;
        run->ready += (attempt.matches | tally_may_have_overflowed(attempt.state, attempt.hash) |
                       (TALLY_LOAD(&attempt.head->state) ^ (attempt.state | TALLY_LIVE))) != 0;
    }
    for (; place < run->ready; place++) {
        const size_t n = kept->open[place], words = task->shape.words;
        const size_t slot = tally_first_slot(kept->matches[n] | 1U << (TALLY_HEAD_SLOTS - 1));
        tally_fetch_words(tally_run_slots(run, task, n) + slot * words, task->shape.words, false);
        tally_fetch(kept->matches[n] ? (const void *)kept : run->array->next + kept->indexes[n],
                    false);
    }
}

TALLY_INLINE void tally_run_look_to_write(struct tally_run *run, const struct tally_task *task,
                                          size_t end)
{
    for (size_t n = run->looked; n < end; n++) {
        struct tally_attempt_state attempt;
        size_t slot;
        tally_run_look_at(run, *task, n, &attempt);
        /* Keys to count or update are mostly present. Others may well be half and half. */
        if ((task->verb == TALLY_DO_INCREMENT || task->verb == TALLY_DO_UPDATE) &&
            TALLY_LIKELY(attempt.matches)) {
            slot = tally_first_slot(attempt.matches);
        } else {
            const unsigned wanted =
                attempt.matches ? attempt.matches : tally_free_slots(attempt.head);
            if (TALLY_UNLIKELY(!wanted || attempt.state == 0)) {
                tally_inline_fetch_further(run->array, attempt.hash);
                continue;
            }
            slot = tally_choose_slot(wanted, attempt.hash, task->shape);
        }
        const uint64_t *words = tally_run_slots(run, task, n) + slot * task->shape.words;
        tally_fetch_words(words, task->shape.words, tally_verb_overwrites(task->verb));
        /* An add of a key that is present only reads, and must not take lines from other cores. */
        if (!tally_verb_overwrites(task->verb))
            tally_fetch(attempt.matches ? (const void *)run->kept : attempt.head, true);
    }
    run->ready = end;
}

/* Looks at the keys before `end`. */
TALLY_INLINE void tally_run_look(struct tally_run *run, const struct tally_task *task, size_t end)
{
    if (task->verb == TALLY_DO_GET)
        tally_run_look_to_read(run, task, end);
    else
        tally_run_look_to_write(run, task, end);
    run->looked = end;
}

/* ---- Finishing ---- */

/* Takes the attempt on the n-th key as far as tally_attempt_begin() would. */
TALLY_INLINE void tally_run_resume(const struct tally_run *run, const struct tally_task *task,
                                   size_t n, struct tally_attempt_state *attempt)
{
    tally_attempt_reset(attempt);
    if (TALLY_UNLIKELY(!run->stripe))
        return;
    attempt->is_in_batch = true;
    attempt->stripe = run->stripe;
    attempt->hash = run->kept->hashes[n];
    attempt->head = tally_head_at(run->array, run->kept->indexes[n]);
    attempt->slots = tally_run_slots(run, task, n);
    attempt->state = run->kept->states[n];
    attempt->matches = run->kept->matches[n];
    /* Storing a value of several words changes the state, and a batch's keys often repeat. */
    if (task->verb == TALLY_DO_UPDATE && task->shape.words > task->shape.key_words + 1)
        tally_attempt_look(task, attempt);
    tally_attempt_search(task, attempt);
}

/* NOLINTEND(clang-analyzer-core.*) */

/* The whole of the last stage's attempt, for any task but an update. */
TALLY_INLINE enum tally_result tally_run_finish(const struct tally_run *run, struct tally_task task,
                                                size_t n)
{
    struct tally_attempt_state attempt;
    tally_run_resume(run, &task, n, &attempt);
    if (attempt.is_locked)
        tally_attempt_write(run->table, &task, &attempt);
    tally_attempt_follow_up(run->table, &task, &attempt);
    return attempt.result;
}

TALLY_INLINE_END

#endif
