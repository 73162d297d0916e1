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
    bool is_string; /* these two are for tally_tag() */
    unsigned tag_bit;
    tally_accept_fn *accept; /* NULL if keys are equal just when their words are */
    const void *sought;
    bool needs_record;    /* so only the general path can add the key */
    bool caller_releases; /* the value that it is given in `old` */
    void *value;          /* to store or to add; for an update, room in which to show the value */
    void *out;            /* for the value that was there, or an increment's sum; may be NULL */
    uint64_t *old;        /* another place for a value of one word that is replaced or removed */
    tally_update_fn *function;
    void *context;
};

/* What is left for tally_inline_finish() to do, once the chain is unlocked. */
enum { TALLY_WAKE = 1, TALLY_NOTE_ADD = 2, TALLY_NOTE_REMOVE = 4, TALLY_SETTLE = 8 };

enum tally_result { TALLY_WAS_ABSENT, TALLY_WAS_PRESENT, TALLY_GAVE_UP };

/* An attempt in progress. It and its task must dissolve into registers and constants. g++ keeps a
 * struct in memory if it is a const variable, or if it is pointed to and then returned. */
struct tally_try {
    enum tally_result result;
    bool is_in_batch;

    bool has_begun; /* it passed the gate, and opened a read section */
    bool is_limited;
    struct tally_line *line;
    uint64_t *section, section_before;

    /* What its first look showed. */
    uint64_t hash;
    struct tally_head *head;
    uint64_t *slots;
    uint32_t state;
    unsigned matches; /* the slots that have the key's tag */

    bool was_present;
    bool is_locked; /* then `index` is the key's slot, or the free one for it */
    size_t index;
    uint32_t id; /* the thread's, while an update function runs */
    unsigned leftovers;
};

/* The rare steps, which stay in the library. The first two are made under the chain's lock, and the
 * second unlocks it. */
TALLY_API void tally_inline_tell_sweeps(const tally_table *table, const uint64_t *slot,
                                        unsigned tag_bit);
TALLY_API void tally_inline_remove(const tally_table *table, struct tally_head *head, size_t slot,
                                   tally_action action);
TALLY_API void tally_inline_finish(const tally_table *table, struct tally_head *head, uint64_t word,
                                   unsigned leftovers);

TALLY_INLINE const struct tally_front *tally_front_of(const tally_table *table)
{
    return (const struct tally_front *)(const void *)table;
}

TALLY_INLINE bool tally_verb_overwrites(enum tally_verb verb)
{
    return verb == TALLY_DO_PUT || verb == TALLY_DO_INCREMENT || verb == TALLY_DO_UPDATE;
}

/* One comparison shows that the thread is ready and has counters of its own in the table, that the
 * table is of this kind and this layout, and that the task needs nothing more than an attempt. */
TALLY_INLINE bool tally_gate(const tally_table *table, const struct tally_task *task,
                             struct tally_try *attempt)
{
    const bool reads = task->verb == TALLY_DO_GET;
    uint32_t ignored = 0;
    if (reads)
        ignored |= TALLY_SEAT_WEIGHING;
    if (reads || task->verb == TALLY_DO_ADD || task->caller_releases)
        ignored |= TALLY_SEAT_OWNING;
    if (reads || tally_verb_overwrites(task->verb))
        ignored |= TALLY_SEAT_LIMITED;
    const uint32_t id = tally_thread.id;
    const struct tally_directory *directory = TALLY_LOAD(&tally_front_of(table)->directory);
    const struct tally_seat *seat =
        (const struct tally_seat *)(const void *)((const char *)(directory + 1) +
                                                  (id & directory->mask));
    const uint32_t owner = TALLY_LOAD(&seat->owner);
    if (TALLY_UNLIKELY(((owner ^ id) & ~ignored) !=
                       ((uint32_t)task->kind << TALLY_SEAT_KIND_SHIFT |
                        (uint32_t)TALLY_LAYOUT << TALLY_SEAT_LAYOUT_SHIFT)))
        return false;
    attempt->line = seat->line;
    attempt->is_limited = owner & ignored & TALLY_SEAT_LIMITED;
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
    attempt->result = attempt->was_present ? TALLY_WAS_PRESENT : TALLY_WAS_ABSENT;
}

TALLY_INLINE void tally_try_note(struct tally_try *attempt, unsigned leftover)
{
    if (tally_counter_is_kept(TALLY_COUNT_GET_MISSED) && TALLY_UNLIKELY(--attempt->line->skips < 0))
        attempt->leftovers |= leftover;
}

TALLY_INLINE void tally_try_unlock(struct tally_try *attempt, uint32_t change)
{
    if (TALLY_UNLIKELY(tally_unlock(attempt->head, change, !attempt->is_in_batch)))
        attempt->leftovers |= TALLY_WAKE;
    TALLY_SYNC_POINT(AFTER_UNLOCK);
}

/* Ends the reading that the first look began. It fails if the chain had moved, or if a value was
 * being rewritten. */
TALLY_INLINE bool tally_try_is_valid(const struct tally_try *attempt)
{
    return TALLY_LIKELY(TALLY_LOAD(&attempt->head->state) == (attempt->state | TALLY_LIVE));
}

/* Whether remove_if must spare an entry that this task stores to. */
TALLY_INLINE bool tally_sweeps_must_hear(const tally_table *table, const struct tally_task *task)
{
    return (task->verb == TALLY_DO_UPDATE || task->kind == TALLY_MAP_KIND) &&
           TALLY_UNLIKELY(__atomic_load_n(&tally_front_of(table)->sweeps, __ATOMIC_SEQ_CST));
}

/* ---- Searching, in a read section ---- */

/* With the attempt's `hash` and `head` set. */
TALLY_INLINE void tally_try_look(const struct tally_task *task, struct tally_try *attempt)
{
    attempt->state = __atomic_load_n(&attempt->head->state, __ATOMIC_SEQ_CST);
    TALLY_SYNC_POINT(AFTER_STATE_READ);
    attempt->matches = tally_slots_with(tally_tags_of(attempt->head),
                                        tally_tag(attempt->hash, task->is_string, task->tag_bit));
    TALLY_SYNC_POINT(AFTER_TAGS_READ);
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

/* For a slot that passed that test. */
TALLY_INLINE void tally_try_found(const struct tally_task *task, struct tally_try *attempt,
                                  const uint64_t *slot)
{
    struct tally_shape shape = task->shape;
    const bool only_reads = task->verb == TALLY_DO_GET || task->verb == TALLY_DO_ADD;
    const bool is_object = task->kind == TALLY_OBJ; /* then the value stands for the key too */
    /* Two arrays, so that the value can stay in registers even if `accept` keeps the key out. */
    uint64_t key[TALLY_MOST_KEY_WORDS], value[TALLY_MOST_VALUE_WORDS];
    if (task->accept)
        tally_read_words(key + 1, slot + 1, shape.key_words - 1 + is_object);
    if (only_reads && !is_object)
        tally_read_words(value, slot + shape.key_words, shape.words - shape.key_words);
    if ((only_reads || task->accept) && !tally_try_is_valid(attempt))
        return;
    if (task->accept && TALLY_UNLIKELY(!task->accept(key, task->sought)))
        return;
    TALLY_SYNC_POINT(AFTER_FIND);
    attempt->was_present = true;
    if (only_reads) {
        tally_try_count(attempt, tally_outcome_if_present(task->verb));
        if (task->out)
            tally_copy_to_words(task->out, is_object ? key + 1 : value,
                                8 * (shape.words - shape.key_words));
        return;
    }
    /* The general path keeps overflowed chains dense, and shrinks tables whose chains empty. */
    if (task->verb == TALLY_DO_REMOVE &&
        TALLY_UNLIKELY((attempt->state & TALLY_FILTER) ||
                       tally_free_slots(attempt->head) + (1U << attempt->index) == TALLY_ALL_SLOTS))
        return;
    attempt->is_locked = TALLY_LIKELY(tally_try_lock(attempt->head, attempt->state));
}

/* For a key that is not in the head. */
TALLY_INLINE void tally_try_not_found(const struct tally_task *task, struct tally_try *attempt)
{
    TALLY_SYNC_POINT(AFTER_FIND);
    if (task->verb == TALLY_DO_GET || task->verb == TALLY_DO_REMOVE) {
        if (TALLY_LIKELY(!tally_may_have_overflowed(attempt->state, attempt->hash)) &&
            tally_try_is_valid(attempt))
            tally_try_count(attempt, tally_outcome_if_absent(task->verb));
        return;
    }
    /* A head with a free slot has no overflow, so the key is absent. A map refuses a key that is
     * not equal to itself. */
    const unsigned free_slots = tally_free_slots(attempt->head);
    if (TALLY_UNLIKELY(!free_slots) || TALLY_UNLIKELY(attempt->is_limited) || task->needs_record ||
        (task->kind == TALLY_MAP_KIND && task->accept && !task->accept(task->key, task->sought)))
        return;
    attempt->index = tally_choose_slot(free_slots, attempt->hash, task->shape);
    /* A prefetch can overtake the lock of the call before, and a store cannot. */
    tally_fetch_words(attempt->slots + attempt->index * task->shape.words, task->shape.words, true);
    attempt->is_locked = TALLY_LIKELY(tally_try_lock(attempt->head, attempt->state));
}

/* After the first look, however long ago that was. It settles a task that needs no lock, or locks
 * the chain for tally_try_write(), or gives up. */
TALLY_INLINE void tally_try_search(const struct tally_task *task, struct tally_try *attempt)
{
    for (unsigned matches = attempt->matches; matches; matches &= matches - 1) {
        attempt->index = tally_first_slot(matches);
        const uint64_t *slot = attempt->slots + attempt->index * task->shape.words;
        if (task->shape.words > 4 && !attempt->is_in_batch) /* which has fetched it already */
            tally_fetch_words(slot, task->shape.words, tally_verb_overwrites(task->verb));
        if (TALLY_LIKELY(tally_slot_has_key(slot, task))) {
            tally_try_found(task, attempt, slot);
            return;
        }
    }
    tally_try_not_found(task, attempt);
}

/* ---- Writing, under the lock ---- */

/* It is counted first, so that a count above 0 means that an entry can be found. */
TALLY_INLINE void tally_try_remove(struct tally_try *attempt)
{
    tally_try_count(attempt, TALLY_COUNT_REMOVE_REMOVED);
    TALLY_SYNC_POINT(AFTER_REMOVAL_COUNTED);
    tally_set_tag(attempt->head, attempt->index, 0);
    TALLY_SYNC_POINT(AFTER_TAG_CLEARED);
    tally_try_unlock(attempt, TALLY_VERSION);
    tally_try_note(attempt, TALLY_NOTE_REMOVE);
}

/* Does the task, and unlocks. An update's function has run by now, and asked to store. */
TALLY_INLINE void tally_try_write(const tally_table *table, const struct tally_task *task,
                                  struct tally_try *attempt)
{
    uint64_t *const slot = attempt->slots + attempt->index * task->shape.words;
    uint64_t *const stored = slot + task->shape.key_words;
    const unsigned words = task->shape.words - task->shape.key_words;
    const void *value = task->value;
    uint64_t sum;
    uint32_t change = TALLY_VERSION;
    if (attempt->was_present && task->old)
        *task->old = TALLY_LOAD(stored);
    /* *out is set before any other thread can see the new value, of which it may be a field. */
    if (task->verb == TALLY_DO_INCREMENT) {
        sum = (attempt->was_present ? TALLY_LOAD(stored) : 0) + *(const uint64_t *)task->value;
        value = &sum;
        if (task->out)
            *(uint64_t *)task->out = sum;
    } else if (attempt->was_present && task->out) {
        tally_read_words(task->out, stored, words);
    }
    if (task->verb == TALLY_DO_REMOVE) {
        tally_try_remove(attempt);
        return;
    }
    if (attempt->was_present) {
        change = tally_overwrite(attempt->head, stored, value, words);
        tally_try_count(attempt, tally_outcome_if_present(task->verb));
    } else {
        /* The tag comes last: a reader that sees it also sees the slot. */
        tally_write_words(slot, task->key, task->shape.key_words);
        tally_write_words(stored, value, words);
        tally_set_tag(attempt->head, attempt->index,
                      tally_tag(attempt->hash, task->is_string, task->tag_bit));
        TALLY_SYNC_POINT(AFTER_TAG_SET);
        tally_try_count(attempt, tally_outcome_if_absent(task->verb));
        tally_try_note(attempt, TALLY_NOTE_ADD);
    }
    if (tally_sweeps_must_hear(table, task))
        tally_inline_tell_sweeps(table, slot, task->tag_bit);
    tally_try_unlock(attempt, change);
}

/* Comes before an update's function, whose calls then fail at the gate. The library refuses those
 * that write. */
TALLY_INLINE void tally_try_show_value(const struct tally_task *task, struct tally_try *attempt)
{
    struct tally_shape shape = task->shape;
    const uint64_t zeros[TALLY_MOST_VALUE_WORDS] = {0};
    if (attempt->was_present)
        tally_read_words(task->value,
                         attempt->slots + attempt->index * shape.words + shape.key_words,
                         shape.words - shape.key_words);
    else
        tally_copy_to_words(task->value, zeros, 8 * (shape.words - shape.key_words));
    attempt->id = tally_thread.id;
    tally_thread.id = TALLY_UPDATING;
}

/* Comes after it, and does as it said. */
TALLY_INLINE void tally_try_obey(const tally_table *table, const struct tally_task *task,
                                 struct tally_try *attempt, tally_action action)
{
    tally_thread.id = attempt->id;
    if (TALLY_UNLIKELY(tally_thread.must_settle)) /* the function may have called tally_defer() */
        attempt->leftovers |= TALLY_SETTLE;
    if (task->old) /* as if replaced by itself, unless it is replaced below */
        *task->old = *(const uint64_t *)task->value;
    if (TALLY_LIKELY(action == TALLY_STORE)) {
        tally_try_write(table, task, attempt);
    } else if (action == TALLY_KEEP || (action == TALLY_REMOVE && !attempt->was_present)) {
        tally_try_count(attempt, attempt->was_present ? TALLY_COUNT_UPDATE_PRESENT
                                                      : TALLY_COUNT_UPDATE_ABSENT);
        tally_try_unlock(attempt, 0);
    } else {
        tally_inline_remove(table, attempt->head, attempt->index, action);
        attempt->leftovers |= TALLY_SETTLE;
        attempt->result = attempt->was_present ? TALLY_WAS_PRESENT : TALLY_WAS_ABSENT;
    }
}

/* ---- The whole attempt ---- */

TALLY_INLINE struct tally_head *tally_head_at(struct tally_array *array, uint64_t index)
{
    return (struct tally_head *)(void *)(array + 1) + index;
}

TALLY_INLINE void tally_try_reset(struct tally_try *attempt)
{
    struct tally_try fresh = {TALLY_GAVE_UP, false, false, false, NULL,  NULL, 0, 0, NULL,
                              NULL,          0,     0,     false, false, 0,    0, 0};
    *attempt = fresh;
}

/* As far as the lock. */
TALLY_INLINE void tally_try_begin(const tally_table *table, const struct tally_task *task,
                                  struct tally_try *attempt)
{
    const struct tally_front *front = tally_front_of(table);
    tally_try_reset(attempt);
    attempt->hash = tally_mix(task->key[0], front->seed);
    if (!tally_gate(table, task, attempt))
        return;
    attempt->section = tally_thread.section;
    attempt->section_before = tally_open_section(attempt->section);
    attempt->has_begun = true;
    if (task->verb != TALLY_DO_GET && TALLY_UNLIKELY((uint32_t)attempt->section_before != 0))
        tally_thread.writes++;
    struct tally_array *array = TALLY_LOAD(&front->array);
    const uint64_t index = tally_part(attempt->hash, array->size);
    attempt->head = tally_head_at(array, index);
    attempt->slots = array->slots + index * TALLY_HEAD_SLOTS * task->shape.words;
    if (tally_verb_overwrites(task->verb))
        tally_fetch(attempt->head, true);
    /* An add to a full head goes on to its overflow bucket, which is then one wait nearer. */
    if (task->verb == TALLY_DO_ADD)
        tally_fetch(array->next + index, false);
    /* Slots of one word are only two lines in all. An object or a long key is one more wait away,
     * so there too it pays not to guess. */
    if (task->shape.words == 1 ||
        (task->accept && (task->kind == TALLY_OBJ || task->is_string) && task->shape.words <= 6))
        tally_fetch_all(attempt->slots, task->shape.words);
    else
        tally_fetch_preferred(attempt->slots, attempt->hash, task->shape,
                              tally_verb_overwrites(task->verb));
    tally_try_look(task, attempt);
    tally_try_search(task, attempt);
}

TALLY_INLINE void tally_try_leftovers(const tally_table *table, const struct tally_task *task,
                                      const struct tally_try *attempt)
{
    if (TALLY_UNLIKELY(attempt->leftovers))
        tally_inline_finish(table, attempt->head, task->key[0], attempt->leftovers);
}

TALLY_INLINE void tally_try_end(const tally_table *table, const struct tally_task *task,
                                const struct tally_try *attempt)
{
    if (!attempt->has_begun)
        return;
    /* A function of the program's may have opened or closed a section of its own. */
    if (task->verb == TALLY_DO_UPDATE || task->accept)
        tally_add_own(attempt->section, UINT64_MAX);
    else
        TALLY_PUBLISH(attempt->section, attempt->section_before);
    tally_try_leftovers(table, task, attempt);
}

TALLY_INLINE enum tally_result tally_attempt(const tally_table *table, struct tally_task task)
{
    struct tally_try attempt;
    tally_try_begin(table, &task, &attempt);
    if (attempt.is_locked && task.verb == TALLY_DO_UPDATE) {
        tally_try_show_value(&task, &attempt);
        tally_try_obey(table, &task, &attempt,
                       task.function(attempt.was_present, (uint64_t *)task.value, task.context));
    } else if (attempt.is_locked) {
        tally_try_write(table, &task, &attempt);
    }
    tally_try_end(table, &task, &attempt);
    return attempt.result;
}

/* A task with nothing optional, to which the caller may add. */
TALLY_INLINE struct tally_task tally_task_of(enum tally_verb verb, tally_kind kind,
                                             unsigned key_words, unsigned value_words,
                                             const uint64_t *key, void *value, void *out)
{
    struct tally_task task = {verb,
                              kind,
                              {key_words, key_words + value_words},
                              key,
                              kind == TALLY_STR,
                              0,
                              NULL,
                              NULL,
                              false,
                              false,
                              value,
                              out,
                              NULL,
                              NULL,
                              NULL};
    return task;
}

/* What add, put, increment and update return: the attempt's result, or if it gave up, the other. */
#define TALLY_STATUS_OR(attempt, otherwise)                         \
    __extension__({                                                 \
        const enum tally_result tally_tried = attempt;              \
        TALLY_UNLIKELY(tally_tried == TALLY_GAVE_UP) ? (otherwise)  \
        : tally_tried == TALLY_WAS_PRESENT           ? TALLY_EXISTS \
                                                     : TALLY_OK;              \
    })

TALLY_INLINE_END

#endif
