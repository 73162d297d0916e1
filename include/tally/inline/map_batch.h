/* The batches of maps and sets. They take their keys through the stages of batch.h in the program's
 * own code, where the shape of a slot is a constant and an update function can be inlined. */
#ifndef TALLY_INLINE_MAP_BATCH_H
#define TALLY_INLINE_MAP_BATCH_H

#include <tally/inline/batch.h>
#include <tally/inline/map_type.h>

TALLY_INLINE_BEGIN

/* The program's array of keys may not be in the cache either, so it is prefetched this far ahead.
 */
enum { TALLY_KEYS_AHEAD = 64 };

struct tally_map_kept_keys {
    struct tally_kept_keys stages;
    uint64_t words[TALLY_RUN_KEYS]; /* the first of each key's */
};

/* An iterator, which gives the keys that are ready for the last stage. */
struct tally_map_batch {
    tally_map_type type;
    struct tally_task task; /* for no key in particular */
    bool is_inlined;
    const char *keys;
    size_t count;
    struct tally_run run;
    uint64_t *words;
    size_t first;         /* the index in the batch of the run's first key */
    size_t finished, end; /* how far the last stage has got, and may go before the others do more */
    size_t n;             /* the place in the run of the key that was last given */
};

TALLY_INLINE void tally_map_batch_begin(struct tally_map_batch *batch, enum tally_verb verb,
                                        const tally_table *table, tally_map_type type,
                                        const void *keys, size_t count,
                                        struct tally_map_kept_keys *kept)
{
    struct tally_run none = {table, NULL, NULL, 0, 0, NULL, 0, 0, 0, 0, &kept->stages};
    batch->type = type;
    batch->task = tally_map_task_for(verb, type, NULL, NULL, NULL, NULL, NULL);
    batch->is_inlined =
        TALLY_CALLS_ARE_INLINED && TALLY_MAP_FITS_SLOTS(type.key_size, type.value_size);
    batch->keys = (const char *)keys;
    batch->count = count;
    batch->run = none;
    batch->words = kept->words;
    batch->first = batch->finished = batch->end = batch->n = 0;
}

TALLY_INLINE const void *tally_map_batch_key(const struct tally_map_batch *batch, size_t n)
{
    return batch->keys + (batch->first + n) * batch->type.key_size;
}

/* Without attempts a run is short. It has no stages and no read section: its keys are prefetched,
 * and each then gets a whole call. */
TALLY_INLINE void tally_map_run_begin(struct tally_map_batch *batch)
{
    struct tally_run *run = &batch->run;
    run->stripe = batch->is_inlined ? tally_run_gate(run->table, &batch->task) : NULL;
    const size_t left = batch->count - batch->first;
    const size_t most = run->stripe ? (size_t)TALLY_RUN_KEYS : (size_t)TALLY_WRITE_BLOCK;
    run->count = left < most ? left : most;
    if (run->stripe) {
        tally_read_lock();
        if (batch->task.verb != TALLY_DO_GET)
            tally_tell_walk(run->table);
        tally_run_begin(run);
        return;
    }
    for (size_t n = 0; n < run->count; n++) {
        tally_map_prefetch(run->table, tally_map_batch_key(batch, n), 0);
        run->kept->open[n] = (uint8_t)n;
    }
    run->sent = run->looked = run->ready = run->count;
}

/* Ends the present run, however far it has got. The last call on a batch must be this one. */
TALLY_INLINE void tally_map_run_end(struct tally_map_batch *batch)
{
    struct tally_run *run = &batch->run;
    if (run->stripe) {
        if (batch->task.verb != TALLY_DO_GET)
            tally_fence(); /* in place of the one that each write left out of its unlock */
        else if (tally_counter_is_kept(TALLY_COUNT_GET_MISSED))
            tally_add_own(&run->stripe->counts[TALLY_COUNT_GET_MISSED], run->count - run->ready);
        tally_read_unlock();
    }
    batch->first += run->count;
    batch->finished = batch->end = 0;
}

/* Sets *i to the index of the next key. A lookup leaves out most of those that are absent. */
TALLY_INLINE bool tally_map_batch_next(struct tally_map_batch *batch, size_t *i)
{
    struct tally_run *run = &batch->run;
    while (TALLY_UNLIKELY(batch->finished == batch->end)) {
        if (run->looked == run->count && batch->finished == run->ready) {
            if (batch->first + run->count == batch->count)
                return false;
            tally_map_run_end(batch);
            tally_map_run_begin(batch);
        }
        batch->end = run->ready;
        if (!batch->is_inlined || !run->stripe)
            continue;
        const size_t sent = run->sent, end = tally_run_block_end(run, &batch->task);
        for (size_t n = sent; n < end; n++) {
            batch->words[n] =
                tally_map_first_word(batch->type, tally_map_batch_key(batch, n), run->seed);
            tally_run_send(run, &batch->task, batch->words[n]);
            if (batch->first + n + TALLY_KEYS_AHEAD < batch->count)
                tally_fetch(tally_map_batch_key(batch, n + TALLY_KEYS_AHEAD), false);
        }
        tally_run_look(run, &batch->task, sent);
    }
    batch->n =
        batch->task.verb == TALLY_DO_GET ? run->kept->open[batch->finished] : batch->finished;
    batch->finished++;
    *i = batch->first + batch->n;
    return true;
}

/* Whether that key gets an attempt. */
TALLY_INLINE bool tally_map_batch_attempts(const struct tally_map_batch *batch)
{
    return TALLY_CALLS_ARE_INLINED && batch->is_inlined && TALLY_LIKELY(batch->run.stripe);
}

/* If so, its task. `words` is room for the key, which must last as long as the task. */
TALLY_INLINE struct tally_task tally_map_batch_task(const struct tally_map_batch *batch,
                                                    tally_accept_fn *accept, uint64_t *words,
                                                    void *value)
{
    const void *key = tally_map_batch_key(batch, batch->n);
    const bool reads = batch->task.verb == TALLY_DO_GET;
    tally_copy_to_words(words + (batch->type.keys == TALLY_HASHED_KEYS), key, batch->type.key_size);
    words[0] = batch->words[batch->n];
    return tally_map_task_for(batch->task.verb, batch->type, accept, key, words,
                              reads ? NULL : value, reads ? value : NULL);
}

/* And its attempt, for any task but an update. A lookup puts what it finds in `value`. */
TALLY_INLINE enum tally_result tally_map_batch_attempt(const struct tally_map_batch *batch,
                                                       tally_accept_fn *accept, void *value)
{
    uint64_t words[TALLY_MOST_KEY_WORDS];
    if (!tally_map_batch_attempts(batch))
        return TALLY_GAVE_UP;
    return tally_run_finish(&batch->run, tally_map_batch_task(batch, accept, words, value),
                            batch->n);
}

/* Ends a batch of writes whose last call, on the i-th key, returned `status`. */
TALLY_INLINE tally_status tally_map_writes_end(struct tally_map_batch *batch, tally_status status,
                                               size_t i, size_t *done)
{
    tally_map_run_end(batch);
    if (done)
        *done = status < 0 ? i : batch->count;
    return status < 0 ? status : TALLY_OK;
}

TALLY_INLINE_END

/* ---- The calls ---- */

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are parts of names. */

/* Declares `batch` and `i`, in a function that has a `table`, `keys` and their `count`. */
#define TALLY_MAP_BATCH(P, verb)     \
    struct tally_map_kept_keys kept; \
    struct tally_map_batch batch;    \
    size_t i = 0;                    \
    tally_map_batch_begin(&batch, verb, P##_const_base(table), P##_tally_type(), keys, count, &kept)

#define TALLY_MAP_GET_MANY(P, N)                                                                  \
    TALLY_TYPED_FN size_t N##_get_many(const P##_table *table, const P##_key *keys, size_t count, \
                                       P##_value *values, bool *found)                            \
    {                                                                                             \
        size_t hits = 0;                                                                          \
        TALLY_MAP_BATCH(P, TALLY_DO_GET);                                                         \
        if (found && count > 0)                                                                   \
            __builtin_memset(found, 0, count);                                                    \
        while (tally_map_batch_next(&batch, &i)) {                                                \
            union P##_tally_buffer out;                                                           \
            out.words[0] = 0; /* nothing else sets the stand-in value of a set */                 \
            P##_value *value = values ? &values[i] : TALLY_TYPED_NULL;                            \
            const enum tally_result result =                                                      \
                tally_map_batch_attempt(&batch, P##_tally_accept, &out);                          \
            if (TALLY_UNLIKELY(result == TALLY_GAVE_UP)                                           \
                    ? !P##_tally_get_late(table, &keys[i], value)                                 \
                    : result == TALLY_WAS_ABSENT)                                                 \
                continue;                                                                         \
            if (result == TALLY_WAS_PRESENT && value)                                             \
                tally_copy(value, &out, sizeof(P##_value));                                       \
            if (found)                                                                            \
                found[i] = true;                                                                  \
            hits++;                                                                               \
        }                                                                                         \
        tally_map_run_end(&batch);                                                                \
        return hits;                                                                              \
    }

#define TALLY_MAP_UPDATE_MANY(P)                                                                  \
    struct P##_tally_nth_updater {                                                                \
        tally_action (*function)(bool found, P##_value *value, size_t index, void *context);      \
        size_t index;                                                                             \
        void *context;                                                                            \
    };                                                                                            \
    TALLY_TYPED_FN tally_action P##_tally_update_nth(bool found, P##_value *value, void *context) \
    {                                                                                             \
        const struct P##_tally_nth_updater *updater =                                             \
            TALLY_TYPED_CAST(struct P##_tally_nth_updater *, context);                            \
        return updater->function(found, value, updater->index, updater->context);                 \
    }                                                                                             \
    TALLY_INLINE tally_status P##_update_many(                                                    \
        P##_table *table, const P##_key *keys, size_t count,                                      \
        tally_action (*function)(bool found, P##_value *value, size_t index, void *context),      \
        void *context, size_t *done)                                                              \
    {                                                                                             \
        tally_status status = TALLY_OK;                                                           \
        TALLY_MAP_BATCH(P, TALLY_DO_UPDATE);                                                      \
        while (status >= 0 && tally_map_batch_next(&batch, &i)) {                                 \
            if (tally_map_batch_attempts(&batch)) {                                               \
                uint64_t words[TALLY_MOST_KEY_WORDS];                                             \
                union P##_tally_buffer room;                                                      \
                struct tally_task task =                                                          \
                    tally_map_batch_task(&batch, P##_tally_accept, words, &room);                 \
                struct tally_attempt_state attempt;                                               \
                tally_run_resume(&batch.run, &task, batch.n, &attempt);                           \
                if (attempt.is_locked) {                                                          \
                    tally_attempt_before_update(&task, &attempt);                                 \
                    tally_attempt_after_update(                                                   \
                        P##_base(table), &task, &attempt,                                         \
                        function(attempt.was_present, &room.value, i, context));                  \
                    tally_attempt_follow_up(P##_base(table), &task, &attempt);                    \
                    continue;                                                                     \
                }                                                                                 \
            }                                                                                     \
            struct P##_tally_nth_updater updater = {function, i, context};                        \
            status = P##_tally_update_late(table, &keys[i], P##_tally_update_nth, &updater);      \
        }                                                                                         \
        return tally_map_writes_end(&batch, status, i, done);                                     \
    }

#define TALLY_SET_BATCHES(P)                                                                      \
    TALLY_MAP_GET_MANY(P, P##_tally)                                                              \
    TALLY_TYPED_FN size_t P##_has_many(const P##_table *table, const P##_key *keys, size_t count, \
                                       bool *found)                                               \
    {                                                                                             \
        return P##_tally_get_many(table, keys, count, TALLY_TYPED_NULL, found);                   \
    }                                                                                             \
    TALLY_TYPED_FN tally_status P##_add_many(P##_table *table, const P##_key *keys, size_t count, \
                                             bool *added, size_t *done)                           \
    {                                                                                             \
        tally_status status = TALLY_OK;                                                           \
        TALLY_MAP_BATCH(P, TALLY_DO_ADD);                                                         \
        while (status >= 0 && tally_map_batch_next(&batch, &i)) {                                 \
            uint64_t nothing = 0;                                                                 \
            status = TALLY_STATUS_OR(                                                             \
                tally_map_batch_attempt(&batch, P##_tally_accept, &nothing),                      \
                tally_map_add(P##_base(table), &keys[i], &nothing, TALLY_TYPED_NULL));            \
            if (added && status >= 0)                                                             \
                added[i] = status == TALLY_OK;                                                    \
        }                                                                                         \
        return tally_map_writes_end(&batch, status, i, done);                                     \
    }

/* NOLINTEND(bugprone-macro-parentheses) */

#endif
