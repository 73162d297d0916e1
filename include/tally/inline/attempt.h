/* The attempt: one try at a call on a key, in the key's head alone.
 *
 * It settles nearly every call. If it meets anything unusual, such as an overflow bucket, a resize
 * or another writer, it gives up having done nothing, and the library's general path takes over. On
 * a table larger than the caches, speed is set by how many calls the processor can overlap, so each
 * load here counts. */
#ifndef TALLY_INLINE_ATTEMPT_H
#define TALLY_INLINE_ATTEMPT_H

#include <tally/inline/head.h>

TALLY_INLINE_BEGIN

enum tally_verb {
    TALLY_DO_GET,
    TALLY_DO_ADD,
    TALLY_DO_PUT,
    TALLY_DO_INCREMENT,
    TALLY_DO_UPDATE,
    TALLY_DO_REMOVE
};

/* Whether a slot whose first word is the key's holds the key. It is shown a copy. */
typedef bool tally_accept_fn(const uint64_t *slot, const void *sought);

/* What to do. All but the pointers to data are constants, and the compiler drops the code that they
 * rule out. */
struct tally_task {
    enum tally_verb verb;
    tally_kind kind;
    struct tally_shape shape;
    const uint64_t *key;
    unsigned tag_bit;        /* for tally_tag() */
    tally_accept_fn *accept; /* NULL if keys are equal just when their words are */
    const void *sought;
    bool needs_record;    /* so only the general path can add the key */
    bool caller_releases; /* the value that a put or a remove gives back */
    void *value;          /* to store or to add; for an update, room in which to show the value */
    void *out;            /* for the value that was there, or an increment's sum; may be NULL */
    tally_update_fn *function;
    void *context;
};

/* What is left for tally_inline_finish() to do, once the chain is unlocked. */
enum { TALLY_WAKE = 1, TALLY_NOTE_ADD = 2, TALLY_NOTE_REMOVE = 4, TALLY_SETTLE = 8 };

/* An attempt in progress, and then its result. */
struct tally_try {
    struct tally_line *line;
    bool fenced; /* for tally_unlock() */
    struct tally_head *head;
    bool is_done, was_present;
    unsigned leftovers;
    uint64_t old; /* the first word of the value that was there */
};

/* The rare steps, which stay in the library. The first two are made under the chain's lock, and the
 * second unlocks it. */
TALLY_API void tally_inline_tell_sweeps(const tally_table *table, const uint64_t *slot,
                                        unsigned tag_bit);
TALLY_API void tally_inline_remove(tally_table *table, struct tally_head *head, size_t slot,
                                   tally_action action);
TALLY_API void tally_inline_finish(const tally_table *table, struct tally_head *head, uint64_t word,
                                   unsigned leftovers);

TALLY_INLINE const struct tally_front *tally_front_of(const tally_table *table)
{
    return (const struct tally_front *)(const void *)table;
}

/* One comparison shows that the thread is ready and has counters of its own in the table, that the
 * table is of this kind and this layout, and that the task needs nothing more than an attempt. */
TALLY_INLINE bool tally_gate(const tally_table *table, const struct tally_task *task,
                             struct tally_line **line)
{
    const uint32_t ignored = task->verb == TALLY_DO_GET ? TALLY_SEAT_OWNING | TALLY_SEAT_ACCOUNTING
                             : task->verb == TALLY_DO_ADD || task->caller_releases
                                 ? TALLY_SEAT_OWNING
                                 : 0;
    const uint32_t id = tally_thread.id;
    const struct tally_directory *directory = TALLY_LOAD(&tally_front_of(table)->directory);
    const struct tally_seat *seat =
        (const struct tally_seat *)(const void *)((const char *)(directory + 1) +
                                                  (id & directory->mask));
    if (TALLY_UNLIKELY((TALLY_LOAD(&seat->owner) & ~ignored) !=
                       (id | (uint32_t)task->kind << TALLY_SEAT_KIND_SHIFT |
                        (uint32_t)TALLY_LAYOUT << TALLY_SEAT_LAYOUT_SHIFT)))
        return false;
    *line = seat->line;
    return true;
}

/* Opens a read section, and returns the counter as it was. No fence is needed: whoever waits for
 * readers supplies one, through membarrier(). */
TALLY_INLINE uint64_t tally_open_section(uint64_t *section)
{
    const uint64_t before = __atomic_load_n(section, __ATOMIC_RELAXED);
    if (TALLY_LIKELY((uint32_t)before == 0))
        __atomic_store_n(section, __atomic_load_n(tally_thread.epoch, __ATOMIC_RELAXED),
                         __ATOMIC_RELAXED);
    else
        __atomic_store_n(section, before + 1, __ATOMIC_RELAXED);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    return before;
}

/* For a word that only this thread writes. */
TALLY_INLINE void tally_add_own(uint64_t *own, uint64_t amount)
{
#if TALLY_X86
    __asm__ volatile("add{q %1, %0| %0, %1}" : "+m"(*own) : "er"(amount) : "memory");
#else
    TALLY_PUBLISH(own, __atomic_load_n(own, __ATOMIC_RELAXED) + amount);
#endif
}

/* To measure what counting costs, the benchmarks have a build that counts only what it must. */
TALLY_INLINE bool tally_counter_is_kept(enum tally_counter counter)
{
#ifdef TALLY_NO_COUNTERS
    return counter <= TALLY_COUNT_BULK_REMOVED || counter == TALLY_COUNT_RECORDS;
#else
    return counter < TALLY_COUNTERS;
#endif
}

/* The outcome of a call that found its key, and stored if it was an update. */
TALLY_INLINE enum tally_counter tally_outcome_if_present(enum tally_verb verb)
{
    return verb == TALLY_DO_GET      ? TALLY_COUNT_GET_HIT_HEAD
           : verb == TALLY_DO_ADD    ? TALLY_COUNT_ADD_PRESENT
           : verb == TALLY_DO_PUT    ? TALLY_COUNT_PUT_REPLACED
           : verb == TALLY_DO_REMOVE ? TALLY_COUNT_REMOVE_REMOVED
                                     : TALLY_COUNT_UPDATE_REPLACED;
}

TALLY_INLINE enum tally_counter tally_outcome_if_absent(enum tally_verb verb)
{
    return verb == TALLY_DO_GET      ? TALLY_COUNT_GET_MISSED
           : verb == TALLY_DO_ADD    ? TALLY_COUNT_ADD_ADDED
           : verb == TALLY_DO_PUT    ? TALLY_COUNT_PUT_ADDED
           : verb == TALLY_DO_REMOVE ? TALLY_COUNT_REMOVE_ABSENT
                                     : TALLY_COUNT_UPDATE_ADDED;
}

/* ---- Steps ---- */

TALLY_INLINE void tally_try_count(struct tally_try *attempt, enum tally_counter counter)
{
    if (tally_counter_is_kept(counter))
        tally_add_own(&attempt->line->counts[counter], 1);
    attempt->is_done = true;
}

TALLY_INLINE void tally_try_note(struct tally_try *attempt, unsigned leftover)
{
    if (tally_counter_is_kept(TALLY_COUNT_GET_MISSED) && TALLY_UNLIKELY(--attempt->line->skips < 0))
        attempt->leftovers |= leftover;
}

TALLY_INLINE void tally_try_unlock(struct tally_try *attempt, uint32_t change)
{
    if (TALLY_UNLIKELY(tally_unlock(attempt->head, change, attempt->fenced)))
        attempt->leftovers |= TALLY_WAKE;
    TALLY_SYNC_POINT(AFTER_UNLOCK);
}

/* Ends a reading that began at `state`. It fails if the chain had moved or was being rewritten. */
TALLY_INLINE bool tally_try_is_valid(const struct tally_try *attempt, uint32_t state)
{
    return TALLY_LIKELY(TALLY_LOAD(&attempt->head->state) == (state | TALLY_LIVE));
}

/* Any call that the function makes fails at the gate, and the library then refuses writes. */
TALLY_INLINE tally_action tally_run_update(const struct tally_task *task, bool found)
{
    const uint32_t id = tally_thread.id;
    tally_thread.id = TALLY_UPDATING;
    const tally_action action = task->function(found, (uint64_t *)task->value, task->context);
    tally_thread.id = id;
    return action;
}

/* Whether remove_if must spare an entry that this task stores to. */
TALLY_INLINE bool tally_sweeps_must_hear(const tally_table *table, const struct tally_task *task)
{
    return (task->verb == TALLY_DO_UPDATE || task->kind == TALLY_MAP_KIND) &&
           TALLY_UNLIKELY(__atomic_load_n(&tally_front_of(table)->sweeps, __ATOMIC_SEQ_CST));
}

/* Runs an update's function. If that does not store, finishes the attempt and returns false. */
TALLY_INLINE bool tally_try_update(tally_table *table, const struct tally_task *task,
                                   struct tally_try *attempt, size_t index)
{
    const tally_action action = tally_run_update(task, attempt->was_present);
    if (TALLY_UNLIKELY(tally_thread.must_settle)) /* the function may have called tally_defer() */
        attempt->leftovers |= TALLY_SETTLE;
    if (TALLY_LIKELY(action == TALLY_STORE))
        return true;
    if (action == TALLY_KEEP || (action == TALLY_REMOVE && !attempt->was_present)) {
        tally_try_count(attempt, attempt->was_present ? TALLY_COUNT_UPDATE_PRESENT
                                                      : TALLY_COUNT_UPDATE_ABSENT);
        tally_try_unlock(attempt, 0);
    } else {
        tally_inline_remove(table, attempt->head, index, action);
        attempt->leftovers |= TALLY_SETTLE;
        attempt->is_done = true;
    }
    return false;
}

/* ---- A key that is present, for a task that must lock its chain ---- */

TALLY_INLINE void tally_try_change(tally_table *table, const struct tally_task *task,
                                   struct tally_try *attempt, uint64_t *slot, size_t index)
{
    uint64_t *const stored = slot + task->shape.key_words;
    const unsigned words = task->shape.words - task->shape.key_words;
    const void *value = task->value;
    uint64_t sum;
    attempt->old = words > 0 ? TALLY_LOAD(stored) : 0;
    if (task->verb == TALLY_DO_INCREMENT) {
        sum = attempt->old + *(const uint64_t *)task->value;
        value = &sum;
        if (task->out)
            *(uint64_t *)task->out = sum;
    } else if (task->verb == TALLY_DO_UPDATE) {
        tally_read_words(task->value, stored, words);
        if (!tally_try_update(table, task, attempt, index))
            return;
    } else if (task->out) {
        /* Before any other thread can see the new value, of which *out may be a field. */
        tally_read_words(task->out, stored, words);
    }
    /* A remove is counted first, so that a count above 0 means that an entry can be found. */
    tally_try_count(attempt, tally_outcome_if_present(task->verb));
    if (task->verb == TALLY_DO_REMOVE) {
        TALLY_SYNC_POINT(AFTER_REMOVAL_COUNTED);
        tally_set_tag(attempt->head, index, 0);
        TALLY_SYNC_POINT(AFTER_TAG_CLEARED);
        tally_try_unlock(attempt, TALLY_VERSION);
        tally_try_note(attempt, TALLY_NOTE_REMOVE);
        return;
    }
    const uint32_t change = tally_overwrite(attempt->head, stored, value, words);
    if (tally_sweeps_must_hear(table, task))
        tally_inline_tell_sweeps(table, slot, task->tag_bit);
    tally_try_unlock(attempt, change);
}

/* ---- A key that is absent, for a task that may add it ---- */

TALLY_INLINE void tally_try_insert(tally_table *table, const struct tally_task *task,
                                   struct tally_try *attempt, uint64_t *slot, size_t index,
                                   unsigned tag)
{
    const unsigned words = task->shape.words - task->shape.key_words;
    if (task->verb == TALLY_DO_UPDATE) {
        __builtin_memset(task->value, 0, words * sizeof *slot);
        if (!tally_try_update(table, task, attempt, index))
            return;
    }
    if (task->verb == TALLY_DO_INCREMENT && task->out)
        *(uint64_t *)task->out = *(const uint64_t *)task->value;
    /* The tag comes last: a reader that sees it also sees the slot. */
    tally_write_words(slot, task->key, task->shape.key_words);
    tally_write_words(slot + task->shape.key_words, task->value, words);
    tally_set_tag(attempt->head, index, tag);
    TALLY_SYNC_POINT(AFTER_TAG_SET);
    tally_try_count(attempt, tally_outcome_if_absent(task->verb));
    if (tally_sweeps_must_hear(table, task))
        tally_inline_tell_sweeps(table, slot, task->tag_bit);
    tally_try_unlock(attempt, TALLY_VERSION);
    tally_try_note(attempt, TALLY_NOTE_ADD);
}

/* ---- The search ---- */

TALLY_INLINE bool tally_verb_overwrites(enum tally_verb verb)
{
    return verb == TALLY_DO_PUT || verb == TALLY_DO_INCREMENT || verb == TALLY_DO_UPDATE;
}

TALLY_INLINE bool tally_slot_has_key(const uint64_t *slot, const struct tally_task *task)
{
    const unsigned compared = task->accept ? 1 : task->shape.key_words;
    uint64_t difference = 0;
    if (TALLY_LOAD(slot) != task->key[0])
        return false;
    TALLY_SYNC_POINT(AFTER_WORD_READ);
#pragma GCC unroll 8
    for (unsigned i = 1; i < compared; i++)
        difference |= TALLY_LOAD(slot + i) ^ task->key[i];
    return difference == 0;
}

/* In a read section, with attempt->head set. `slots` are that head's. */
TALLY_INLINE void tally_try_in_head(tally_table *table, const struct tally_task *task,
                                    struct tally_try *attempt, uint64_t *slots, uint64_t hash)
{
    const struct tally_shape shape = task->shape;
    const bool only_reads = task->verb == TALLY_DO_GET || task->verb == TALLY_DO_ADD;
    const unsigned tag = tally_tag(hash, task->kind, task->tag_bit);
    const uint32_t state = __atomic_load_n(&attempt->head->state, __ATOMIC_SEQ_CST);
    TALLY_SYNC_POINT(AFTER_STATE_READ);
    const tally_tags tags = tally_tags_of(attempt->head);
    TALLY_SYNC_POINT(AFTER_TAGS_READ);
    for (unsigned matches = tally_slots_with(tags, tag); matches; matches &= matches - 1) {
        const size_t index = tally_first_slot(matches);
        uint64_t *const slot = slots + index * shape.words;
        uint64_t copy[TALLY_MOST_KEY_WORDS + TALLY_MOST_VALUE_WORDS];
        if (shape.words > 4)
            tally_fetch_words(slot, shape.words, tally_verb_overwrites(task->verb));
        if (TALLY_UNLIKELY(!tally_slot_has_key(slot, task)))
            continue;
        if (only_reads || task->accept) {
            const unsigned first = task->accept ? 1 : shape.key_words;
            const unsigned end =
                only_reads || task->kind == TALLY_OBJ ? shape.words : shape.key_words;
            tally_read_words(copy + first, slot + first, end - first);
            if (!tally_try_is_valid(attempt, state) ||
                (task->accept && TALLY_UNLIKELY(!task->accept(copy, task->sought))))
                return;
        }
        TALLY_SYNC_POINT(AFTER_FIND);
        attempt->was_present = true;
        if (only_reads) {
            if (task->out)
                __builtin_memcpy(task->out, copy + shape.key_words,
                                 (shape.words - shape.key_words) * sizeof *copy);
            tally_try_count(attempt, tally_outcome_if_present(task->verb));
            return;
        }
        /* The general path keeps overflowed chains dense, and shrinks tables whose chains empty. */
        if (task->verb == TALLY_DO_REMOVE &&
            TALLY_UNLIKELY((state & TALLY_FILTER) ||
                           (tally_slots_with(tags, 0) | 1U << index) == TALLY_ALL_SLOTS))
            return;
        if (TALLY_LIKELY(tally_try_lock(attempt->head, state)))
            tally_try_change(table, task, attempt, slot, index);
        return;
    }
    TALLY_SYNC_POINT(AFTER_FIND);
    if (task->verb == TALLY_DO_GET || task->verb == TALLY_DO_REMOVE) {
        if (TALLY_LIKELY(!(state & tally_filter_bit(hash))) && tally_try_is_valid(attempt, state))
            tally_try_count(attempt, tally_outcome_if_absent(task->verb));
        return;
    }
    /* A head with a free slot has no overflow, so the key is absent. A map refuses a key that is
     * not equal to itself. */
    const unsigned free_slots = tally_slots_with(tags, 0);
    if (TALLY_UNLIKELY(!free_slots) || task->needs_record ||
        (task->kind == TALLY_MAP_KIND && task->accept && !task->accept(task->key, task->sought)))
        return;
    const size_t index = tally_choose_slot(free_slots, hash, shape);
    /* A prefetch can overtake the lock of the call before, and a store cannot. */
    tally_fetch_words(slots + index * shape.words, shape.words, true);
    if (TALLY_LIKELY(tally_try_lock(attempt->head, state)))
        tally_try_insert(table, task, attempt, slots + index * shape.words, index, tag);
}

/* ---- The whole attempt ---- */

TALLY_INLINE struct tally_head *tally_head_at(struct tally_array *array, uint64_t index)
{
    return (struct tally_head *)(void *)(array + 1) + index;
}

TALLY_INLINE uint64_t *tally_slots_at(const struct tally_array *array, uint64_t index,
                                      struct tally_shape shape)
{
    return array->slots + index * TALLY_HEAD_SLOTS * shape.words;
}

/* One that has done nothing yet. */
TALLY_INLINE struct tally_try tally_try_begin(void)
{
    const struct tally_try attempt = {NULL, true, NULL, false, false, 0, 0};
    return attempt;
}

TALLY_INLINE struct tally_try tally_attempt(const tally_table *table, struct tally_task task)
{
    const struct tally_front *front = tally_front_of(table);
    const uint64_t hash = tally_mix(task.key[0], front->seed);
    struct tally_try attempt = tally_try_begin();
    if (!tally_gate(table, &task, &attempt.line))
        return attempt;
    uint64_t *const section = tally_thread.section;
    const uint64_t before = tally_open_section(section);
    struct tally_array *array = TALLY_LOAD(&front->array);
    const uint64_t index = tally_part(hash, array->size);
    uint64_t *const slots = tally_slots_at(array, index, task.shape);
    attempt.head = tally_head_at(array, index);
    if (tally_verb_overwrites(task.verb))
        tally_fetch(attempt.head, true);
    tally_fetch_preferred(slots, hash, task.shape, tally_verb_overwrites(task.verb));
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): only a write uses it, whose table is not const. */
    tally_try_in_head((tally_table *)(uintptr_t)table, &task, &attempt, slots, hash);
    /* A function of the program's may have opened or closed a section of its own. */
    if (task.function || task.accept)
        tally_add_own(section, UINT64_MAX);
    else
        TALLY_PUBLISH(section, before);
    if (TALLY_UNLIKELY(attempt.leftovers))
        tally_inline_finish(table, attempt.head, task.key[0], attempt.leftovers);
    return attempt;
}

/* A task with nothing optional, to which the caller may add. */
TALLY_INLINE struct tally_task tally_task_of(enum tally_verb verb, tally_kind kind,
                                             unsigned key_words, unsigned value_words,
                                             const uint64_t *key, void *value, void *out)
{
    const struct tally_task task = {verb,  kind,  {key_words, key_words + value_words},
                                    key,   0,     NULL,
                                    NULL,  false, false,
                                    value, out,   NULL,
                                    NULL};
    return task;
}

/* What add, put, increment and update return: the attempt's result, or if it gave up, the other. */
#define TALLY_STATUS_OR(attempt, otherwise)                 \
    __extension__({                                         \
        const struct tally_try tally_tried = attempt;       \
        TALLY_UNLIKELY(!tally_tried.is_done) ? (otherwise)  \
        : tally_tried.was_present            ? TALLY_EXISTS \
                                             : TALLY_OK;               \
    })

TALLY_INLINE_END

#endif
