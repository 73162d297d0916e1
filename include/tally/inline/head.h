/* A head and its slots: matching tags, locking, and writing so that readers need not wait.
 *
 * The state is a seqlock whose readers ignore the lock. They note the state, read, and believe what
 * they read only if the state is still the same. Every store is a release and every load an
 * acquire, so a reader that sees any store made after the state changed also sees the change. */
#ifndef TALLY_INLINE_HEAD_H
#define TALLY_INLINE_HEAD_H

#include <tally/inline/hash.h>

#ifdef __SANITIZE_THREAD__
#define TALLY_RACES_ARE_CHECKED 1
#elif defined(__has_feature)
#define TALLY_RACES_ARE_CHECKED __has_feature(thread_sanitizer)
#else
#define TALLY_RACES_ARE_CHECKED 0
#endif

/* On x86-64 every load is an acquire and every store a release, so the C beside each piece of
 * assembly means the same. Checkers cannot see into assembly, and get the C. */
#if defined(__x86_64__) && defined(__SSE2__) && !defined(TALLY_PORTABLE_TAGS) && \
    !TALLY_RACES_ARE_CHECKED && !defined(__clang_analyzer__)
#define TALLY_X86 1
#else
#define TALLY_X86 0
#endif

TALLY_INLINE_BEGIN

/* ---- Tags. A set of slots has a bit for each. ---- */

/* The hash's low byte, but never 0, which means a free slot. A string's tag has only seven bits of
 * the hash, and `top_bit` above them: see tally_pack_string(). */
TALLY_INLINE unsigned tally_tag(uint64_t hash, bool is_string, unsigned top_bit)
{
    const unsigned low = is_string ? (hash & 0x7f) | top_bit : hash & 0xff;
    return low + (low == 0);
}

#if TALLY_X86

typedef char tally_tags __attribute__((vector_size(16)));
typedef uint32_t tally_tag_quads __attribute__((vector_size(16)));

TALLY_INLINE tally_tags tally_tags_of(const struct tally_head *head)
{
    tally_tags tags;
#ifdef __AVX__
    __asm__ volatile("vmovdqu {%1, %0|%0, %1}" : "=x"(tags) : "m"(*head) : "memory");
#else
    __asm__ volatile("movdqu {%1, %0|%0, %1}" : "=x"(tags) : "m"(*head) : "memory");
#endif
    return tags;
}

TALLY_INLINE unsigned tally_slots_with(tally_tags tags, unsigned tag)
{
    const uint32_t quad = tag * 0x01010101U;
    const tally_tag_quads pattern = {quad, quad, quad, quad};
    return (unsigned)__builtin_ia32_pmovmskb128((tally_tags)(tags == (tally_tags)pattern)) &
           TALLY_ALL_SLOTS;
}

TALLY_INLINE void tally_set_tag(struct tally_head *head, size_t slot, unsigned tag)
{
    TALLY_PUBLISH((uint8_t *)head + slot, (uint8_t)tag);
}

#else

typedef struct tally_tags {
    uint64_t low, high;
} tally_tags;

TALLY_INLINE tally_tags tally_tags_of(const struct tally_head *head)
{
    const tally_tags tags = {TALLY_LOAD(&head->low_tags), TALLY_LOAD(&head->high_tags)};
    return tags;
}

/* Adding 0x7f to a byte's low seven bits carries into its top bit unless they are all zero. The
 * multiplication then gathers the eight top bits in one byte. */
TALLY_INLINE unsigned tally_zero_bytes(uint64_t bytes)
{
    const uint64_t low_bits = UINT64_C(0x7f7f7f7f7f7f7f7f);
    const uint64_t zeros = ~(((bytes & low_bits) + low_bits) | bytes | low_bits);
    return (unsigned)(zeros * UINT64_C(0x0002040810204081) >> 56);
}

TALLY_INLINE unsigned tally_slots_with(tally_tags tags, unsigned tag)
{
    const uint64_t pattern = tag * UINT64_C(0x0101010101010101);
    return (tally_zero_bytes(tags.low ^ pattern) | tally_zero_bytes(tags.high ^ pattern) << 8) &
           TALLY_ALL_SLOTS;
}

TALLY_INLINE void tally_set_tag(struct tally_head *head, size_t slot, unsigned tag)
{
    const uint64_t others = ~(UINT64_C(0xff) << slot % 8 * 8), own = (uint64_t)tag << slot % 8 * 8;
    if (slot < 8)
        TALLY_PUBLISH(&head->low_tags, (TALLY_LOAD(&head->low_tags) & others) | own);
    else
        TALLY_PUBLISH(&head->high_tags, (uint32_t)((TALLY_LOAD(&head->high_tags) & others) | own));
}

#endif

TALLY_INLINE unsigned tally_free_slots(const struct tally_head *head)
{
    return tally_slots_with(tally_tags_of(head), 0);
}

/* The set must not be empty. */
TALLY_INLINE size_t tally_first_slot(unsigned slots)
{
#if TALLY_X86
    size_t index; /* the builtin would take two more instructions to widen it */
    __asm__("rep bsf{l %1, %k0| %k0, %1}" : "=r"(index) : "r"(slots) : "cc");
    return index;
#else
    return (unsigned)__builtin_ctz(slots);
#endif
}

/* The bit of the filter that stands for this hash. */
TALLY_INLINE uint32_t tally_filter_bit(uint64_t hash)
{
    return 1U << (hash & 3);
}

TALLY_INLINE bool tally_may_have_overflowed(uint32_t state, uint64_t hash)
{
    return state >> (hash & 3) & 1;
}

/* ---- Where an entry goes ---- */

/* An add takes the first free slot from this one on, so a lookup can fetch it along with the head.
 * Small slots are preferred in runs that fill about a cache line. */
TALLY_INLINE size_t tally_preferred_slot(uint64_t hash, struct tally_shape shape)
{
    const size_t run = shape.words <= 2 ? 4 : shape.words <= 4 ? 2 : 1;
    return ((hash >> 8 & 0xff) * (TALLY_HEAD_SLOTS / run) >> 8) * run;
}

TALLY_INLINE size_t tally_choose_slot(unsigned free_slots, uint64_t hash, struct tally_shape shape)
{
    const unsigned round_twice = free_slots | free_slots << 16;
    return tally_first_slot(round_twice & ~0U << tally_preferred_slot(hash, shape)) % 16;
}

/* Compilers emit prefetchw only for a named processor. One that lacks it ignores it. The empty
 * assembly is a side effect: without one, gcc drops any call of a function that only fetches. */
TALLY_INLINE void tally_fetch(const void *line, bool to_write)
{
    __asm__ volatile("");
    if (!to_write)
        __builtin_prefetch(line);
    else
#if TALLY_X86
        __asm__ volatile("prefetchw {(%0)|[%0]}" : : "r"(line));
#else
        __builtin_prefetch(line, 1);
#endif
}

/* The first, ninth and last words, which for most slots is every cache line. */
TALLY_INLINE void tally_fetch_words(const uint64_t *first, unsigned words, bool to_write)
{
    tally_fetch(first, to_write);
    if (words > 9)
        tally_fetch(first + 8, to_write);
    if (words > 2)
        tally_fetch(first + words - 1, to_write);
}

TALLY_INLINE void tally_fetch_preferred(const uint64_t *slots, uint64_t hash,
                                        struct tally_shape shape, bool to_write)
{
    tally_fetch_words(slots + tally_preferred_slot(hash, shape) * shape.words,
                      shape.words == 3 ? 6 : shape.words, to_write);
}

/* All the slots of a head, each of so many words. */
TALLY_INLINE void tally_fetch_all(const uint64_t *slots, unsigned words)
{
#pragma GCC unroll 9
    for (unsigned word = 0; word < TALLY_HEAD_SLOTS * words; word += 8)
        tally_fetch(slots + word, false);
}

/* ---- The lock ---- */

/* Locks the chain only if it is unlocked and has not changed since its state was `seen`. What a
 * search found at that state is then still true, so no writer has to search under the lock. The
 * order is sequentially consistent to pair with a sweep's store to its watch: see ops/watch.h in
 * the library. */
TALLY_INLINE bool tally_try_lock(struct tally_head *head, uint32_t seen)
{
    uint32_t idle = (seen | TALLY_LIVE) & ~(uint32_t)(TALLY_LOCKED | TALLY_AWAITED);
    if (!__atomic_compare_exchange_n(&head->state, &idle, idle + TALLY_LOCKED, false,
                                     __ATOMIC_SEQ_CST, __ATOMIC_ACQUIRE))
        return false;
    TALLY_SYNC_POINT(AFTER_LOCK);
    return true;
}

/* Adds to the state, under the lock. A waiting writer may set TALLY_AWAITED at any time, so this is
 * not a load followed by a store. On x86-64 it is an `add` with no lock prefix, which is much
 * faster but can still erase that bit if it is set in the same few nanoseconds. Waiting writers
 * sleep with a deadline for that reason. */
TALLY_INLINE void tally_change_state(struct tally_head *head, uint32_t change)
{
#if TALLY_X86
    __asm__ volatile("add{l %1, %0| %0, %1}" : "+m"(head->state) : "ir"(change) : "memory");
#else
    __atomic_fetch_add(&head->state, change, __ATOMIC_ACQ_REL);
#endif
}

/* Adds `change` to the state and unlocks. Returns whether a sleeping writer must be woken.
 *
 * Readers ignore the lock, so without the fence a write could still be in a store buffer when its
 * call returns, and two threads that each add a key and then look for the other's could both miss.
 * A batch has one fence, at its end. */
TALLY_INLINE bool tally_unlock(struct tally_head *head, uint32_t change, bool fenced)
{
    if (fenced)
        return __atomic_fetch_add(&head->state, change - TALLY_LOCKED, __ATOMIC_SEQ_CST) &
               TALLY_AWAITED;
    tally_change_state(head, change - TALLY_LOCKED);
    return TALLY_LOAD(&head->state) & TALLY_AWAITED;
}

/* Makes the thread's stores visible before any of its later loads. ThreadSanitizer cannot model a
 * fence, so there this is an atomic operation that has the same effect on the processor. */
TALLY_INLINE void tally_fence(void)
{
#if TALLY_RACES_ARE_CHECKED
    __atomic_fetch_add(&tally_thread.changes, 0, __ATOMIC_SEQ_CST);
#else
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
#endif
}

/* ---- Slots. The caller's side of a copy may be of any type. ---- */

TALLY_INLINE void tally_read_words(void *to, const uint64_t *shared, unsigned words)
{
#pragma GCC unroll 8
    for (unsigned i = 0; i < words; i++) {
        const uint64_t word = TALLY_LOAD(shared + i);
        __builtin_memcpy((char *)to + i * sizeof word, &word, sizeof word);
        TALLY_SYNC_POINT(AFTER_WORD_READ);
    }
}

TALLY_INLINE void tally_write_words(uint64_t *shared, const void *from, unsigned words)
{
#pragma GCC unroll 8
    for (unsigned i = 0; i < words; i++) {
        uint64_t word;
        __builtin_memcpy(&word, (const char *)from + i * sizeof word, sizeof word);
        TALLY_PUBLISH(shared + i, word);
        TALLY_SYNC_POINT(AFTER_WORD_WRITE);
    }
}

/* Under the lock: gives an entry a new value. Returns the `change` to unlock with.
 *
 * One word takes one store. Several cannot be stored at once, and a reader must not wait while they
 * are. So the writer first puts them in its thread's draft, and clears TALLY_LIVE. That is when the
 * write takes effect: a reader that sees the bit clear copies the value from the draft. */
TALLY_INLINE uint32_t tally_overwrite(struct tally_head *head, uint64_t *target, const void *value,
                                      unsigned words)
{
    if (words <= 1) {
        tally_write_words(target, value, words);
        return 0;
    }
    struct tally_draft *draft = tally_thread.draft;
    tally_write_words(draft->value, value, words);
    TALLY_PUBLISH(&draft->words, (uint64_t)words);
    TALLY_PUBLISH(&draft->target, target);
    TALLY_SYNC_POINT(AFTER_DRAFT_AIMED);
    tally_change_state(head, 0U - TALLY_LIVE);
    TALLY_SYNC_POINT(AFTER_REWRITE_BEGUN);
    tally_write_words(target, value, words);
    TALLY_PUBLISH(&draft->target, (uint64_t *)0);
    TALLY_SYNC_POINT(AFTER_DRAFT_WITHDRAWN);
    return TALLY_LIVE + TALLY_VERSION;
}

TALLY_INLINE_END

#endif
