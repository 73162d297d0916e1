/* The bucket, and every atomic access to one. docs/design.md argues the protocol.
 *
 *   slot       a word (see hash.h) and a payload: the value, the object, or a map's record
 *   tail       what a wide slot has besides: the rest of a string key (see string_key.h)
 *   head       a bucket of the array: 7 slots, and the state of its whole chain
 *   overflow   a bucket that extends a full chain: 3 slots, named by a 32-bit number
 *   chain      a head and its overflow buckets. Whenever it is unlocked, only its last bucket has
 *              a free slot, and no overflow bucket is empty.
 *
 * A bucket's header is as wide as one slot:
 *
 *            0      8       12     16        24            head    overflow
 *   narrow   | tags | state | next | slots of 16 bytes     128     64
 *   wide     | tags | state | next | lengths | of 24       192     96
 *
 * The state is a seqlock whose readers ignore the lock. They note the state, read, and believe what
 * they read only if the version is still the same. Every store is a release and every load an
 * acquire, so a reader that sees any store made after a version advanced also sees the advance. */
#ifndef TALLY_LIB_STORAGE_BUCKET_H
#define TALLY_LIB_STORAGE_BUCKET_H

#include "base/misuse.h"
#include "base/parking.h"
#include "base/sync_point.h"
#include "storage/tags.h"

#include <stdatomic.h>
#include <stddef.h>

/* The bytes in a slot. It is a constant wherever speed matters. */
enum width { NARROW = 16, WIDE = 24 };

struct slot {
    _Atomic uint64_t word;
    _Atomic uint64_t payload;
    _Atomic uint64_t rest[]; /* one, if it is wide */
};

struct bucket {
    _Atomic uint64_t tags;
    _Atomic uint32_t state;
    _Atomic uint32_t next;
    _Atomic uint8_t lengths[]; /* one for each slot, if they are wide */
};

struct tail {
    uint64_t rest;
    uint8_t length;
};

static inline bool tails_are_equal(struct tail a, struct tail b)
{
    return a.rest == b.rest && a.length == b.length;
}

/* A copy of a slot. That of a narrow one leaves its tail unset. */
struct entry {
    uint64_t word, payload;
    struct tail tail;
};

enum { HEAD_SLOTS = 7, OVERFLOW_SLOTS = 3, NO_OVERFLOW = 0 };

_Static_assert(offsetof(struct bucket, state) == 8, "as in the assembly below: see base/atomics.h");
_Static_assert(sizeof(struct bucket) == NARROW && sizeof(struct slot) == NARROW, "layout");
_Static_assert(sizeof(struct bucket) + HEAD_SLOTS <= WIDE, "layout");

static inline size_t head_bytes(enum width width)
{
    return (1 + HEAD_SLOTS) * (size_t)width;
}

static inline size_t overflow_bytes(enum width width)
{
    return (1 + OVERFLOW_SLOTS) * (size_t)width;
}

static inline struct slot *bucket_slot(const struct bucket *bucket, enum width width, size_t index)
{
    return as_pointer(as_bits(bucket) + (1 + index) * (size_t)width);
}

/* "Moved" is all zeros so that a resize can hand the old array's pages back at once: a late visitor
 * reads zeros from them and goes on to the new array. The version has the other 30 bits. */
enum { STATE_MOVED = 0, STATE_LOCKED = 1, STATE_LIVE = 2, STATE_VERSION = 4 };

/* A head's version at one moment, in the form of its state when live and locked. */
typedef uint32_t bucket_version;

/* ---- Reading ---- */

static inline uint32_t bucket_state(const struct bucket *head)
{
    return atomic_load_explicit(&head->state, memory_order_acquire);
}

static inline bool bucket_is_moved(const struct bucket *head)
{
    return bucket_state(head) == STATE_MOVED;
}

static inline bool bucket_is_locked(const struct bucket *head)
{
    return (bucket_state(head) & STATE_LOCKED) != 0;
}

/* Begins a reading. Sequentially consistent: pairs with the store in bucket_publish(). */
static inline uint32_t bucket_read_state(const struct bucket *head)
{
#if X86_ASSEMBLY
    uint32_t state;
    __asm__ volatile("movl 8(%1), %0" : "=r"(state) : "r"(head) : "memory");
#else
    const uint32_t state = atomic_load(&head->state);
#endif
    SYNC_POINT(AFTER_STATE_READ);
    return state;
}

/* Ends a reading, strictly: even a change to the lock fails it. */
static ALWAYS_INLINE bool bucket_state_is(const struct bucket *head, uint32_t state)
{
#if X86_ASSEMBLY
    __asm__ goto("cmpl %1, 8(%0); jne %l[differs]" : : "r"(head), "r"(state) : "memory" : differs);
    return true;
differs:
    return false;
#else
    return bucket_state(head) == state;
#endif
}

static inline bucket_version version_of(uint32_t state)
{
    return state | STATE_LIVE | STATE_LOCKED;
}

static inline bucket_version version_after(bucket_version version)
{
    return version + STATE_VERSION;
}

static inline bucket_version bucket_read_version(const struct bucket *head)
{
    return version_of(bucket_read_state(head));
}

/* Ignores the lock, so a reader never waits for it. A moved head always fails. */
static inline bool bucket_unchanged(const struct bucket *head, bucket_version version)
{
    return (bucket_state(head) | STATE_LOCKED) == version;
}

/* Ends a reading that began at `state`: whether the chain was live and unlocked then, and is now at
 * the same version, so that no entry was on its way from one slot to another. */
static inline bool bucket_was_left_alone(const struct bucket *head, uint32_t state)
{
    return bucket_state(head) == version_of(state) - STATE_LOCKED && !(state & STATE_LOCKED);
}

static inline uint64_t bucket_tags(const struct bucket *bucket)
{
    return atomic_load_explicit(&bucket->tags, memory_order_acquire);
}

/* The slots whose tag matches. On x86-64 the load can go straight to a vector register. */
static inline slot_set bucket_match(const struct bucket *bucket, tag_pattern pattern)
{
#if X86_ASSEMBLY
    __m128i tags;
    __asm__ volatile("movq %1, %0" : "=x"(tags) : "m"(bucket->tags) : "memory");
    return vector_matching(tags, pattern);
#else
    return tags_matching(bucket_tags(bucket), pattern);
#endif
}

static inline uint32_t bucket_next(const struct bucket *bucket)
{
    return atomic_load_explicit(&bucket->next, memory_order_acquire);
}

static inline uint64_t slot_word(const struct slot *slot)
{
    return atomic_load_explicit(&slot->word, memory_order_acquire);
}

static inline uint64_t slot_payload(const struct slot *slot)
{
    return atomic_load_explicit(&slot->payload, memory_order_acquire);
}

/* For a wide bucket. Its two parts belong together only if the version then still stands. */
static inline struct tail bucket_tail(const struct bucket *bucket, size_t index)
{
    const uint64_t rest =
        atomic_load_explicit(bucket_slot(bucket, WIDE, index)->rest, memory_order_acquire);

    return (struct tail){rest, atomic_load_explicit(&bucket->lengths[index], memory_order_acquire)};
}

/* A whole slot, by value. A narrow one has a tail of zeros. */
static ALWAYS_INLINE struct entry bucket_entry(const struct bucket *bucket, enum width width,
                                               size_t index)
{
    const struct slot *slot = bucket_slot(bucket, width, index);
    return (struct entry){slot_word(slot), slot_payload(slot),
                          width == WIDE ? bucket_tail(bucket, index) : (struct tail){0}};
}

/* On x86-64 a narrow slot takes one load, which reads each aligned half whole and is ordered like
 * any other. */
static ALWAYS_INLINE void bucket_copy(const struct bucket *bucket, enum width width, size_t index,
                                      struct entry *out)
{
    const struct slot *slot = bucket_slot(bucket, width, index);
#if X86_ASSEMBLY
    if (width == NARROW) {
        __m128i both;
        __asm__ volatile("movdqa %1, %0" : "=x"(both) : "m"(*slot) : "memory");
        _mm_storeu_si128((void *)out, both);
        return;
    }
#endif
    out->word = slot_word(slot);
    out->payload = slot_payload(slot);
    if (width == WIDE)
        out->tail = bucket_tail(bucket, index);
}

static ALWAYS_INLINE void bucket_prefetch(const struct bucket *head, enum width width)
{
    __builtin_prefetch(head);
    __builtin_prefetch((const char *)head + CACHE_LINE);
    if (width == WIDE)
        __builtin_prefetch((const char *)head + 2 * CACHE_LINE);
}

/* Fetches the first of these slots, with no branch on whether there is one. */
static ALWAYS_INLINE void bucket_prefetch_match(const struct bucket *head, enum width width,
                                                slot_set slots)
{
    const size_t index = slots_first(slots | (slot_set)(slots == 0));
    const char *slot = (const char *)bucket_slot(head, width, index);
    __builtin_prefetch(slot);
    if (width == WIDE)
        __builtin_prefetch(slot + WIDE - 1);
}

static ALWAYS_INLINE void bucket_prefetch_to_write(const struct bucket *head, enum width width)
{
    prefetch_to_write(head);
    prefetch_to_write((const char *)head + CACHE_LINE);
    if (width == WIDE)
        prefetch_to_write((const char *)head + 2 * CACHE_LINE);
}

/* ---- The lock and the version ---- */

static inline void bucket_set_state(struct bucket *head, uint32_t state)
{
    atomic_store_explicit(&head->state, state, memory_order_release);
}

/* Locks the chain only if it is unlocked and still at `version`. Whatever a lock-free search found
 * at that version then still stands, so no writer searches twice or calls `match` under a lock.
 * Sequentially consistent for the sake of ops/sweep_watch.h. */
static inline bool bucket_try_lock(struct bucket *head, bucket_version version)
{
    uint32_t unlocked = version - STATE_LOCKED;
    if (!atomic_compare_exchange_strong_explicit(&head->state, &unlocked, version,
                                                 memory_order_seq_cst, memory_order_acquire))
        return false;
    SYNC_POINT(AFTER_LOCK);
    return true;
}

/* For a holder that wrote nothing. */
static inline void bucket_unlock(struct bucket *head, bucket_version version)
{
    ASSERT(bucket_is_locked(head));
    bucket_set_state(head, version - STATE_LOCKED);
    unpark_all(head);
    SYNC_POINT(AFTER_UNLOCK);
}

/* Sequentially consistent, because readers ignore the lock. After a mere release the write could
 * still be in a store buffer when its call returns, and two threads that each add a key and then
 * look for the other's could both miss. The caller must go on to unpark_all(). */
static inline void bucket_publish(struct bucket *head, bucket_version version)
{
    ASSERT(bucket_is_locked(head));
    atomic_store(&head->state, version - STATE_LOCKED);
}

/* For a holder that overwrote a value. */
static inline void bucket_unlock_written(struct bucket *head, bucket_version version)
{
    bucket_publish(head, version);
    unpark_all(head);
    SYNC_POINT(AFTER_UNLOCK);
}

/* For a holder that added or removed an entry. */
static inline void bucket_unlock_changed(struct bucket *head, bucket_version version)
{
    bucket_unlock_written(head, version_after(version));
}

/* Advances the version and keeps the lock. */
static inline bucket_version bucket_advance(struct bucket *head, bucket_version version)
{
    ASSERT(bucket_state(head) == version);
    bucket_set_state(head, version_after(version));
    SYNC_POINT(AFTER_VERSION_ADVANCED);
    return version_after(version);
}

/* ---- Writing, under the lock ---- */

static inline void bucket_set_tags(struct bucket *bucket, uint64_t tags)
{
    atomic_store_explicit(&bucket->tags, tags, memory_order_release);
}

static inline void bucket_set_next(struct bucket *bucket, uint32_t overflow)
{
    atomic_store_explicit(&bucket->next, overflow, memory_order_release);
}

static inline void slot_set_word(struct slot *slot, uint64_t word)
{
    atomic_store_explicit(&slot->word, word, memory_order_release);
}

static inline void bucket_set_tail(struct bucket *bucket, size_t index, struct tail tail)
{
    atomic_store_explicit(bucket_slot(bucket, WIDE, index)->rest, tail.rest, memory_order_release);
    SYNC_POINT(AFTER_REST_WRITE);
    atomic_store_explicit(&bucket->lengths[index], tail.length, memory_order_release);
}

static inline void slot_set_payload(struct slot *slot, uint64_t payload)
{
    atomic_store_explicit(&slot->payload, payload, memory_order_release);
}

/* For a bucket that no reader can reach, or will believe. */
static inline void bucket_reset(struct bucket *bucket)
{
    bucket_set_tags(bucket, 0);
    bucket_set_state(bucket, STATE_LIVE);
    bucket_set_next(bucket, NO_OVERFLOW);
}

/* The tag comes last: a reader that sees it also sees the slot. */
static ALWAYS_INLINE void bucket_fill(struct bucket *bucket, enum width width, size_t index,
                                      uint8_t tag, const struct entry *entry)
{
    ASSERT(tag != 0 && index < HEAD_SLOTS && tags_at(bucket_tags(bucket), index) == 0);
    const uint64_t tags = tags_with(bucket_tags(bucket), index, tag);
    struct slot *slot = bucket_slot(bucket, width, index);
    slot_set_word(slot, entry->word);
    SYNC_POINT(AFTER_WORD_WRITE);
    slot_set_payload(slot, entry->payload);
    SYNC_POINT(AFTER_PAYLOAD_WRITE);
    if (width == WIDE)
        bucket_set_tail(bucket, index, entry->tail);
    bucket_set_tags(bucket, tags);
    SYNC_POINT(AFTER_TAG_SET);
}

/* The version must advance before the slot is filled again. Returns the tags that remain. */
static inline uint64_t bucket_vacate(struct bucket *bucket, size_t index)
{
    ASSERT(tags_at(bucket_tags(bucket), index) != 0);
    const uint64_t tags = tags_without(bucket_tags(bucket), index);
    bucket_set_tags(bucket, tags);
    SYNC_POINT(AFTER_TAG_CLEARED);
    return tags;
}

#endif
