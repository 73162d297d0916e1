/* The attempt: one try at a call on a key, looking only in the key's head.
 *
 * That is enough for nearly every call. If the attempt meets anything unusual, such as an overflow
 * bucket, a resize or another writer, it gives up having changed nothing, and the library's general
 * path makes the call from the start.
 *
 * On a table larger than the caches, speed depends on how many calls the processor can overlap, so
 * every instruction here counts. tally_attempt(), near the end, is the place to start reading. */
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

/* For keys that cannot be compared word by word. It says whether a slot, whose first word matches,
 * holds the key that the task's `sought` describes. It is given a copy of the slot's key from word
 * 1 on, and in an object table the object's address. Word 0 of the copy is not always set. */
typedef bool tally_accept_fn(const uint64_t *slot, const void *sought);

/* One call on one key. Apart from the pointers to data, the fields are constants where the attempt
 * is inlined, so the compiler drops the code for every other case. */
struct tally_task {
    enum tally_verb verb;
    tally_kind kind;
    struct tally_shape shape;
    const uint64_t *key;
    bool is_string; /* these two are for tally_tag() */
    unsigned tag_bit;
    tally_accept_fn *accept; /* NULL if keys are equal just when their words are */
    const void *sought;
    bool needs_record;    /* adding the key takes an allocation, so an attempt cannot */
    bool caller_releases; /* the caller will retire the value that it finds in `old` */
    void *value;          /* to store or to add; for an update, room in which to show the value */
    void *out;            /* for the value that was there, or an increment's sum; may be NULL */
    uint64_t *old;        /* gets a one-word value that is replaced or removed; may be NULL */
    tally_update_fn *function;
    void *context;
};

/* Work that an attempt leaves to tally_inline_finish(), once the chain is unlocked: waking a writer
 * that sleeps for the lock, sampling an add or a remove for the statistics, and helping to free
 * what the thread has retired. */
enum { TALLY_WAKE = 1, TALLY_NOTE_ADD = 2, TALLY_NOTE_REMOVE = 4, TALLY_THROTTLE = 8 };

enum tally_result { TALLY_WAS_ABSENT, TALLY_WAS_PRESENT, TALLY_GAVE_UP };

/* An attempt in progress. For speed, the compiler must keep this and the task in registers. g++
 * does not if a struct is a const variable, or if its address is taken and it is then returned, so
 * the inlined code avoids both. */
struct tally_attempt_state {
    enum tally_result result;
    bool is_in_batch;

    bool has_begun; /* it passed the gate, and opened a read section */
    bool is_limited;
    struct tally_stripe *stripe;
    uint64_t *section, section_before;

    /* What tally_attempt_look() read. */
    uint64_t hash;
    struct tally_head *head;
    uint64_t *slots;
    uint32_t state;
    unsigned matches; /* the slots that have the key's tag */

    bool was_present;
    bool is_locked; /* then `index` is the key's slot, or the free one for it */
    size_t index;
    uint32_t id; /* the thread's, while an update function runs */
    unsigned follow_ups;
};

/* The rare steps, which stay in the library. The first two are called with the chain locked, and
 * the second unlocks it. */
TALLY_API void tally_inline_tell_sweeps(const tally_table *table, const uint64_t *slot,
                                        unsigned tag_bit);
TALLY_API void tally_inline_remove(const tally_table *table, struct tally_head *head, size_t slot,
                                   tally_action action);
TALLY_API void tally_inline_finish(const tally_table *table, struct tally_head *head, uint64_t word,
                                   unsigned follow_ups);

TALLY_INLINE const struct tally_front *tally_front_of(const tally_table *table)
{
    return (const struct tally_front *)(const void *)table;
}

TALLY_INLINE bool tally_verb_overwrites(enum tally_verb verb)
{
    return verb == TALLY_DO_PUT || verb == TALLY_DO_INCREMENT || verb == TALLY_DO_UPDATE;
}

/* The gate: whether this thread may make this attempt. One comparison with the owner of its seat
 * shows that the thread is registered and has counters of its own in the table, that the table has
 * the task's kind and this header's layout, and that the table has no option which needs the
 * general path. Flags that do not matter to the verb are ignored. */
TALLY_INLINE bool tally_gate(const tally_table *table, const struct tally_task *task,
                             struct tally_attempt_state *attempt)
{
    const bool reads = task->verb == TALLY_DO_GET;
    uint32_t ignored = 0;
    if (reads)
        ignored |= TALLY_SEAT_SIZED;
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
    attempt->stripe = seat->stripe;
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

/* Call one of these before a write, in case the thread is in a walk of the same table. */
TALLY_INLINE void tally_tell_walk(const tally_table *table)
{
    tally_thread.changes += tally_thread.walked == table;
}

TALLY_INLINE void tally_tell_walk_of_key(const tally_table *table, uint64_t first_word)
{
    if (tally_thread.walked != table ||
        (tally_thread.has_written && tally_thread.written == first_word))
        return;
    tally_thread.changes++;
    tally_thread.has_written = true;
    tally_thread.written = first_word;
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

TALLY_INLINE void tally_attempt_count(struct tally_attempt_state *attempt,
                                      enum tally_counter counter)
{
    if (tally_counter_is_kept(counter))
        tally_add_own(&attempt->stripe->counts[counter], 1);
    attempt->result = attempt->was_present ? TALLY_WAS_PRESENT : TALLY_WAS_ABSENT;
}

/* Counts down to the next add or remove that the statistics are to note, if they are compiled
 * in. */
TALLY_INLINE void tally_attempt_note(struct tally_attempt_state *attempt, unsigned follow_up)
{
    if (tally_counter_is_kept(TALLY_COUNT_GET_MISSED) &&
        TALLY_UNLIKELY(--attempt->stripe->skips < 0))
        attempt->follow_ups |= follow_up;
}

TALLY_INLINE void tally_attempt_unlock(struct tally_attempt_state *attempt, uint32_t change)
{
    if (TALLY_UNLIKELY(tally_unlock(attempt->head, change, !attempt->is_in_batch)))
        attempt->follow_ups |= TALLY_WAKE;
    TALLY_SYNC_POINT(AFTER_UNLOCK);
}

/* The seqlock's second read: whether all that was read since tally_attempt_look() is valid. It is
 * not if the state has changed. Nor is it if the chain had moved or a value was being rewritten:
 * TALLY_LIVE was then clear, so adding that bit makes the comparison fail. */
TALLY_INLINE bool tally_attempt_is_valid(const struct tally_attempt_state *attempt)
{
    return TALLY_LIKELY(TALLY_LOAD(&attempt->head->state) == (attempt->state | TALLY_LIVE));
}

/* Whether a remove_if may be running, and would have to spare an entry that this task stores to. */
TALLY_INLINE bool tally_store_may_be_watched(const tally_table *table,
                                             const struct tally_task *task)
{
    return (task->verb == TALLY_DO_UPDATE || task->kind == TALLY_MAP_KIND) &&
           TALLY_UNLIKELY(__atomic_load_n(&tally_front_of(table)->sweeps, __ATOMIC_SEQ_CST));
}

/* ---- Searching, in a read section ---- */

/* Reads the head's state, and finds the slots that have the key's tag. The attempt's `hash` and
 * `head` must be set. */
TALLY_INLINE void tally_attempt_look(const struct tally_task *task,
                                     struct tally_attempt_state *attempt)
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

/* For a slot that tally_slot_has_key() accepted. A get, or an add, ends here. Any other task goes
 * on to lock the chain. */
TALLY_INLINE void tally_attempt_found(const struct tally_task *task,
                                      struct tally_attempt_state *attempt, const uint64_t *slot)
{
    struct tally_shape shape = task->shape;
    const bool only_reads = task->verb == TALLY_DO_GET || task->verb == TALLY_DO_ADD;
    const bool is_object = task->kind == TALLY_OBJ; /* `accept` then needs the value too */
    /* Separate arrays, so that the value can stay in registers even if `accept` needs the key in
     * memory. */
    uint64_t key[TALLY_MOST_KEY_WORDS], value[TALLY_MOST_VALUE_WORDS];
    if (task->accept)
        tally_read_words(key + 1, slot + 1, shape.key_words - 1 + is_object);
    if (only_reads && !is_object)
        tally_read_words(value, slot + shape.key_words, shape.words - shape.key_words);
    if ((only_reads || task->accept) && !tally_attempt_is_valid(attempt))
        return;
    if (task->accept && TALLY_UNLIKELY(!task->accept(key, task->sought)))
        return;
    TALLY_SYNC_POINT(AFTER_FIND);
    attempt->was_present = true;
    if (only_reads) {
        tally_attempt_count(attempt, tally_outcome_if_present(task->verb));
        if (task->out)
            tally_copy_to_words(task->out, is_object ? key + 1 : value,
                                8 * (shape.words - shape.key_words));
        return;
    }
    /* Give up on a remove if the chain has overflow buckets, since an entry must then be pulled
     * forward, or if this is its last entry, since the table may then have to shrink. */
    if (task->verb == TALLY_DO_REMOVE &&
        TALLY_UNLIKELY((attempt->state & TALLY_FILTER) ||
                       tally_free_slots(attempt->head) + (1U << attempt->index) == TALLY_ALL_SLOTS))
        return;
    attempt->is_locked = TALLY_LIKELY(tally_try_lock(attempt->head, attempt->state));
}

/* For a key that is not in the head. */
TALLY_INLINE void tally_attempt_not_found(const struct tally_task *task,
                                          struct tally_attempt_state *attempt)
{
    TALLY_SYNC_POINT(AFTER_FIND);
    if (task->verb == TALLY_DO_GET || task->verb == TALLY_DO_REMOVE) {
        if (TALLY_LIKELY(!tally_may_have_overflowed(attempt->state, attempt->hash)) &&
            tally_attempt_is_valid(attempt))
            tally_attempt_count(attempt, tally_outcome_if_absent(task->verb));
        return;
    }
    /* A head with a free slot has no overflow, so the key is absent. If a map's key is not equal to
     * itself, give up, and the general path refuses it. */
    const unsigned free_slots = tally_free_slots(attempt->head);
    if (TALLY_UNLIKELY(!free_slots) || TALLY_UNLIKELY(attempt->is_limited) || task->needs_record ||
        (task->kind == TALLY_MAP_KIND && task->accept && !task->accept(task->key, task->sought)))
        return;
    attempt->index = tally_choose_slot(free_slots, attempt->hash, task->shape);
    /* Fetch the slot now. The store to it cannot begin until the previous call has unlocked, but a
     * prefetch can. */
    tally_fetch_words(attempt->slots + attempt->index * task->shape.words, task->shape.words, true);
    attempt->is_locked = TALLY_LIKELY(tally_try_lock(attempt->head, attempt->state));
}

/* Follows tally_attempt_look(), at once or, in a batch, much later. It finishes a task that needs
 * no lock, or locks the chain for tally_attempt_write(), or gives up. */
TALLY_INLINE void tally_attempt_search(const struct tally_task *task,
                                       struct tally_attempt_state *attempt)
{
    for (unsigned matches = attempt->matches; matches; matches &= matches - 1) {
        attempt->index = tally_first_slot(matches);
        const uint64_t *slot = attempt->slots + attempt->index * task->shape.words;
        if (task->shape.words > 4 && !attempt->is_in_batch) /* a batch has prefetched it */
            tally_fetch_words(slot, task->shape.words, tally_verb_overwrites(task->verb));
        if (TALLY_LIKELY(tally_slot_has_key(slot, task))) {
            tally_attempt_found(task, attempt, slot);
            return;
        }
    }
    tally_attempt_not_found(task, attempt);
}

/* ---- Writing, under the lock ---- */

/* The remove is counted before the entry goes, so whenever the table's count is above 0, there is
 * an entry to find. */
TALLY_INLINE void tally_attempt_remove(struct tally_attempt_state *attempt)
{
    tally_attempt_count(attempt, TALLY_COUNT_REMOVE_REMOVED);
    TALLY_SYNC_POINT(AFTER_REMOVAL_COUNTED);
    tally_set_tag(attempt->head, attempt->index, 0);
    TALLY_SYNC_POINT(AFTER_TAG_CLEARED);
    tally_attempt_unlock(attempt, TALLY_VERSION);
    tally_attempt_note(attempt, TALLY_NOTE_REMOVE);
}

/* Does the task, and unlocks. An update's function has run by now, and asked to store. */
TALLY_INLINE void tally_attempt_write(const tally_table *table, const struct tally_task *task,
                                      struct tally_attempt_state *attempt)
{
    uint64_t *const slot = attempt->slots + attempt->index * task->shape.words;
    uint64_t *const stored = slot + task->shape.key_words;
    const unsigned words = task->shape.words - task->shape.key_words;
    const void *value = task->value;
    uint64_t sum;
    uint32_t change = TALLY_VERSION;
    if (attempt->was_present && task->old)
        *task->old = TALLY_LOAD(stored);
    /* `out` may point into the object that is being stored, so it is set before that is
     * published. */
    if (task->verb == TALLY_DO_INCREMENT) {
        sum = (attempt->was_present ? TALLY_LOAD(stored) : 0) + *(const uint64_t *)task->value;
        value = &sum;
        if (task->out)
            *(uint64_t *)task->out = sum;
    } else if (attempt->was_present && task->out) {
        tally_read_words(task->out, stored, words);
    }
    if (task->verb == TALLY_DO_REMOVE) {
        tally_attempt_remove(attempt);
        return;
    }
    if (attempt->was_present) {
        change = tally_overwrite(attempt->head, stored, value, words);
        tally_attempt_count(attempt, tally_outcome_if_present(task->verb));
    } else {
        /* The tag comes last: a reader that sees it also sees the slot. */
        tally_write_words(slot, task->key, task->shape.key_words);
        tally_write_words(stored, value, words);
        tally_set_tag(attempt->head, attempt->index,
                      tally_tag(attempt->hash, task->is_string, task->tag_bit));
        TALLY_SYNC_POINT(AFTER_TAG_SET);
        tally_attempt_count(attempt, tally_outcome_if_absent(task->verb));
        tally_attempt_note(attempt, TALLY_NOTE_ADD);
    }
    if (tally_store_may_be_watched(table, task))
        tally_inline_tell_sweeps(table, slot, task->tag_bit);
    tally_attempt_unlock(attempt, change);
}

/* Call this before an update's function. It copies the value for the function, and changes the
 * thread's id so that the function's own calls fail at the gate. */
TALLY_INLINE void tally_attempt_before_update(const struct tally_task *task,
                                              struct tally_attempt_state *attempt)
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

/* Call this after the function, with what it returned. It carries that out, and unlocks. */
TALLY_INLINE void tally_attempt_after_update(const tally_table *table,
                                             const struct tally_task *task,
                                             struct tally_attempt_state *attempt,
                                             tally_action action)
{
    tally_thread.id = attempt->id;
    if (TALLY_UNLIKELY(tally_thread.must_throttle)) /* the function may have called tally_defer() */
        attempt->follow_ups |= TALLY_THROTTLE;
    /* If nothing is stored below, *old must equal the value, so that the caller retires nothing. */
    if (task->old)
        *task->old = *(const uint64_t *)task->value;
    if (TALLY_LIKELY(action == TALLY_STORE)) {
        tally_attempt_write(table, task, attempt);
    } else if (action == TALLY_KEEP || (action == TALLY_REMOVE && !attempt->was_present)) {
        tally_attempt_count(attempt, attempt->was_present ? TALLY_COUNT_UPDATE_PRESENT
                                                          : TALLY_COUNT_UPDATE_ABSENT);
        tally_attempt_unlock(attempt, 0);
    } else {
        tally_inline_remove(table, attempt->head, attempt->index, action);
        attempt->follow_ups |= TALLY_THROTTLE;
        attempt->result = attempt->was_present ? TALLY_WAS_PRESENT : TALLY_WAS_ABSENT;
    }
}

/* ---- The whole attempt ---- */

TALLY_INLINE struct tally_head *tally_head_at(struct tally_array *array, uint64_t index)
{
    return (struct tally_head *)(void *)(array + 1) + index;
}

TALLY_INLINE void tally_attempt_reset(struct tally_attempt_state *attempt)
{
    struct tally_attempt_state fresh = {TALLY_GAVE_UP, false, false, false, NULL,  NULL, 0, 0, NULL,
                                        NULL,          0,     0,     false, false, 0,    0, 0};
    *attempt = fresh;
}

/* The first half of an attempt: the gate, the read section, the search and, for a write, the
 * lock. */
TALLY_INLINE void tally_attempt_begin(const tally_table *table, const struct tally_task *task,
                                      struct tally_attempt_state *attempt)
{
    const struct tally_front *front = tally_front_of(table);
    tally_attempt_reset(attempt);
    attempt->hash = tally_mix(task->key[0], front->seed);
    if (!tally_gate(table, task, attempt))
        return;
    attempt->section = tally_thread.section;
    attempt->section_before = tally_open_section(attempt->section);
    attempt->has_begun = true;
    if (task->verb != TALLY_DO_GET && TALLY_UNLIKELY((uint32_t)attempt->section_before != 0))
        tally_tell_walk_of_key(table, task->key[0]);
    struct tally_array *array = TALLY_LOAD(&front->array);
    const uint64_t index = tally_part(attempt->hash, array->size);
    attempt->head = tally_head_at(array, index);
    attempt->slots = array->slots + index * TALLY_HEAD_SLOTS * task->shape.words;
    if (tally_verb_overwrites(task->verb))
        tally_fetch(attempt->head, true);
    /* If the head is full, the add will need the number of its overflow bucket. */
    if (task->verb == TALLY_DO_ADD)
        tally_fetch(array->next + index, false);
    /* Prefetch all twelve slots if they fill just two cache lines, or if a further miss on an
     * object or a long key will follow. Otherwise prefetch only the slot that the hash prefers. */
    if (task->shape.words == 1 ||
        (task->accept && (task->kind == TALLY_OBJ || task->is_string) && task->shape.words <= 6))
        tally_fetch_all(attempt->slots, task->shape.words);
    else
        tally_fetch_preferred(attempt->slots, attempt->hash, task->shape,
                              tally_verb_overwrites(task->verb));
    tally_attempt_look(task, attempt);
    tally_attempt_search(task, attempt);
}

TALLY_INLINE void tally_attempt_follow_up(const tally_table *table, const struct tally_task *task,
                                          const struct tally_attempt_state *attempt)
{
    if (TALLY_UNLIKELY(attempt->follow_ups))
        tally_inline_finish(table, attempt->head, task->key[0], attempt->follow_ups);
}

TALLY_INLINE void tally_attempt_end(const tally_table *table, const struct tally_task *task,
                                    const struct tally_attempt_state *attempt)
{
    if (!attempt->has_begun)
        return;
    /* A function of the program's may have opened or closed a section meanwhile, so after one the
     * counter is decremented rather than restored. */
    if (task->verb == TALLY_DO_UPDATE || task->accept)
        tally_add_own(attempt->section, UINT64_MAX);
    else
        TALLY_PUBLISH(attempt->section, attempt->section_before);
    tally_attempt_follow_up(table, task, attempt);
}

TALLY_INLINE enum tally_result tally_attempt(const tally_table *table, struct tally_task task)
{
    struct tally_attempt_state attempt;
    tally_attempt_begin(table, &task, &attempt);
    if (attempt.is_locked && task.verb == TALLY_DO_UPDATE) {
        tally_attempt_before_update(&task, &attempt);
        tally_attempt_after_update(
            table, &task, &attempt,
            task.function(attempt.was_present, (uint64_t *)task.value, task.context));
    } else if (attempt.is_locked) {
        tally_attempt_write(table, &task, &attempt);
    }
    tally_attempt_end(table, &task, &attempt);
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

/* The status of an add, put, increment or update: the result of `attempt`, or if that gave up, of
 * `otherwise`. */
#define TALLY_STATUS_OR(attempt, otherwise)                         \
    __extension__({                                                 \
        const enum tally_result tally_tried = attempt;              \
        TALLY_UNLIKELY(tally_tried == TALLY_GAVE_UP) ? (otherwise)  \
        : tally_tried == TALLY_WAS_PRESENT           ? TALLY_EXISTS \
                                                     : TALLY_OK;              \
    })

TALLY_INLINE_END

#endif
