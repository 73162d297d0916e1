/* The steps from which reads and writes of a chain are built: on slots, on tags, and on the head's
 * state. Those that programs inline as well are in <tally/inline/head.h>.
 *
 *   slot       the words of one entry: see entry.h
 *   head       12 tags, and the state of its whole chain. Its 12 slots lie elsewhere in the array
 *   overflow   a bucket that extends a full chain, named by a 32-bit number. It begins like a head,
 *              with the next one's number in place of the state, and its 3 slots follow
 *   chain      a head and its overflow buckets. Whenever it is unlocked, only its last bucket has
 *              a free slot, no overflow bucket is empty, and the filter is 0 only if it has none
 */
#ifndef TALLY_LIB_STORAGE_BUCKET_H
#define TALLY_LIB_STORAGE_BUCKET_H

#include "base/compiler.h"
#include "base/wait.h"

enum { OVERFLOW_SLOTS = 3, NO_OVERFLOW = 0, STATE_MOVED = 0 };

/* A handle on a head or an overflow bucket. Past the end of a chain, `header` is NULL. */
struct bucket {
    struct tally_head *header;
    uint64_t *slots;
    uint32_t *next;
};

static inline size_t slot_bytes(struct tally_shape shape)
{
    return shape.words * sizeof(uint64_t);
}

/* With its slots and its `next`. */
static inline size_t head_bytes(struct tally_shape shape)
{
    return sizeof(struct tally_head) + sizeof(uint32_t) + TALLY_HEAD_SLOTS * slot_bytes(shape);
}

static inline size_t overflow_bytes(struct tally_shape shape)
{
    return sizeof(struct tally_head) + OVERFLOW_SLOTS * slot_bytes(shape);
}

/* ---- Slots, for code that does not know their shape until it runs ---- */

static ALWAYS_INLINE void slot_copy_out(void *to, const uint64_t *slot, size_t words)
{
    for (size_t i = 0; i < words; i++)
        tally_read_words((char *)to + i * sizeof *slot, slot + i, 1);
}

static ALWAYS_INLINE void slot_copy_in(uint64_t *slot, const void *from, size_t words)
{
    for (size_t i = 0; i < words; i++)
        tally_write_words(slot + i, (const char *)from + i * sizeof *slot, 1);
}

static ALWAYS_INLINE void slot_copy(uint64_t *to, const uint64_t *from, size_t words)
{
    for (size_t i = 0; i < words; i++)
        TALLY_PUBLISH(to + i, TALLY_LOAD(from + i));
    TALLY_SYNC_POINT(AFTER_WORD_WRITE);
}

/* Fetches a head's slots before its tags are known: all of them if they are small, or else the one
 * that the hash prefers. */
static ALWAYS_INLINE void slots_prefetch(const uint64_t *slots, uint64_t hash,
                                         struct tally_shape shape)
{
    if (shape.words == 1)
        tally_fetch_all(slots, 1);
    else if (shape.words == 2)
        tally_fetch_all(slots, 2);
    else if (shape.words == 3)
        tally_fetch_all(slots, 3);
    else
        tally_fetch_preferred(slots, hash, shape, false);
}

/* ---- Tags ---- */

/* A bit for each slot that has an entry. */
static inline unsigned slots_in_use(const struct tally_head *header)
{
    return tally_free_slots(header) ^ TALLY_ALL_SLOTS;
}

static inline unsigned slots_count(unsigned slots)
{
    return (unsigned)__builtin_popcount(slots);
}

static inline unsigned tag_at(const struct tally_head *header, size_t index)
{
#if TALLY_X86
    return TALLY_LOAD((const uint8_t *)header + index);
#else
    const tally_tags tags = tally_tags_of(header);
    return (index < 8 ? tags.low : tags.high) >> index % 8 * 8 & UINT8_MAX;
#endif
}

/* ---- Reading ---- */

static inline uint32_t head_state(const struct tally_head *head)
{
    return TALLY_LOAD(&head->state);
}

static inline bool head_is_moved(const struct tally_head *head)
{
    return head_state(head) == STATE_MOVED;
}

/* A reader's first load of the state. It is sequentially consistent, and pairs with the fence in
 * tally_unlock(), so that it sees every write whose call has returned. */
static inline uint32_t head_begin_reading(const struct tally_head *head)
{
    const uint32_t state = __atomic_load_n(&head->state, __ATOMIC_SEQ_CST);
    TALLY_SYNC_POINT(AFTER_STATE_READ);
    return state;
}

/* Whether what was read since the state was `seen` is valid. It ignores the lock bits, so a reader
 * never waits for a writer. A moved head always fails. */
static inline bool state_is_unchanged(uint32_t now, uint32_t seen)
{
    return ((now ^ seen) & ~(uint32_t)(TALLY_LOCKED | TALLY_AWAITED)) == 0 && now != STATE_MOVED;
}

static inline bool head_is_unchanged(const struct tally_head *head, uint32_t seen)
{
    return state_is_unchanged(head_state(head), seen);
}

/* ---- The lock and the version ---- */

/* Like tally_try_lock(), but it takes the lock even if TALLY_AWAITED reserves that for a sleeping
 * writer. It also clears the bits in `cleared`. */
static inline bool head_try_lock_past_queue(struct tally_head *head, uint32_t seen,
                                            uint32_t cleared)
{
    uint32_t idle = ((seen | TALLY_LIVE) & ~(uint32_t)(TALLY_LOCKED | TALLY_AWAITED)) |
                    (head_state(head) & TALLY_AWAITED);
    if (!__atomic_compare_exchange_n(&head->state, &idle, (idle & ~cleared) + TALLY_LOCKED, false,
                                     __ATOMIC_SEQ_CST, __ATOMIC_ACQUIRE))
        return false;
    TALLY_SYNC_POINT(AFTER_LOCK);
    return true;
}

/* Spins for the lock for a short while, for resizing and compaction. False if the chain has moved
 * or stays locked, as when the holder is preempted or is in a slow update function. */
static inline bool head_lock_briefly(struct tally_head *head)
{
    for (unsigned round = 0; !head_try_lock_past_queue(head, head_begin_reading(head), 0);
         round++) {
        if (round == SPIN_ROUNDS)
            return false;
        tally_back_off(round);
    }
    return true;
}

static inline void head_wake(const struct tally_head *head)
{
    tally_futex_wake_all(&head->state);
}

/* Unlocks, and adds `change` to the state: TALLY_VERSION after an add or a remove. */
static inline void head_unlock_written(struct tally_head *head, uint32_t change)
{
    ASSERT(head_state(head) & TALLY_LOCKED);
    if (UNLIKELY(tally_unlock(head, change, true)))
        head_wake(head);
    TALLY_SYNC_POINT(AFTER_UNLOCK);
}

static inline void head_unlock(struct tally_head *head)
{
    head_unlock_written(head, 0);
}

/* Keeps the lock. */
static inline void head_advance_version(struct tally_head *head)
{
    tally_change_state(head, TALLY_VERSION);
    TALLY_SYNC_POINT(AFTER_VERSION_ADVANCED);
}

/* ---- Writing, under the lock ---- */

/* Empties a bucket. Either no reader can reach it, or any that does will fail its check of the
 * state. An overflow bucket has no state of its own: that word is its `next`. */
static inline void bucket_reset(struct bucket bucket)
{
    TALLY_PUBLISH(&bucket.header->low_tags, 0);
    TALLY_PUBLISH(&bucket.header->high_tags, 0);
    if (bucket.next != &bucket.header->state)
        TALLY_PUBLISH(&bucket.header->state, TALLY_LIVE);
    TALLY_PUBLISH(bucket.next, NO_OVERFLOW);
}

/* Write the slot first. This is a release, so a reader that sees the tag also sees the slot. */
static inline void bucket_occupy(struct bucket bucket, size_t index, unsigned tag)
{
    ASSERT(tag != 0 && tag_at(bucket.header, index) == 0);
    tally_set_tag(bucket.header, index, tag);
    TALLY_SYNC_POINT(AFTER_TAG_SET);
}

/* The version must advance before the slot is filled again. */
static inline void bucket_vacate(struct bucket bucket, size_t index)
{
    ASSERT(tag_at(bucket.header, index) != 0);
    tally_set_tag(bucket.header, index, 0);
    TALLY_SYNC_POINT(AFTER_TAG_CLEARED);
}

#endif
