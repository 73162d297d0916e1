/* Small atomic steps. x86-64 does some in one instruction, where compilers emit two or three.
 *
 * On a table larger than the caches, speed is the number of calls whose misses the processor can
 * overlap, and that is set by the instructions, and above all the loads, in each. Every load on
 * x86-64 is an acquire and every store a release, so the C beside each piece of assembly means
 * exactly the same. */
#ifndef TALLY_LIB_BASE_ATOMICS_H
#define TALLY_LIB_BASE_ATOMICS_H

#include "base/sanitizers.h"

#include <stdatomic.h>

#if defined(__x86_64__) && !defined(TALLY_PORTABLE_TAGS) && !INSTRUMENTED && \
    !defined(__clang_analyzer__)
#define X86_ASSEMBLY 1
#else
#define X86_ASSEMBLY 0
#endif

static inline uint64_t relaxed_load(const _Atomic uint64_t *word)
{
    return atomic_load_explicit(word, memory_order_relaxed);
}

static inline void relaxed_store(_Atomic uint64_t *word, uint64_t value)
{
    atomic_store_explicit(word, value, memory_order_relaxed);
}

static inline void raise_to(_Atomic uint64_t *highest, uint64_t value)
{
    uint64_t seen = relaxed_load(highest);
    while (seen < value && !atomic_compare_exchange_weak(highest, &seen, value)) {
    }
}

static ALWAYS_INLINE bool acquire_equals_u32(const _Atomic uint32_t *word, uint32_t value)
{
#if X86_ASSEMBLY
    __asm__ goto("cmpl %1, %0; jne %l[differs]" : : "m"(*word), "ri"(value) : "memory" : differs);
    return true;
differs:
    return false;
#else
    return atomic_load_explicit(word, memory_order_acquire) == value;
#endif
}

static ALWAYS_INLINE bool acquire_equals_u64(const _Atomic uint64_t *word, uint64_t value)
{
#if X86_ASSEMBLY
    __asm__ goto("cmpq %1, %0; jne %l[differs]" : : "m"(*word), "r"(value) : "memory" : differs);
    return true;
differs:
    return false;
#else
    return atomic_load_explicit(word, memory_order_acquire) == value;
#endif
}

/* For a word that only this thread writes. The store is a release. */
static ALWAYS_INLINE void release_add(_Atomic uint64_t *own, uint64_t amount)
{
#if X86_ASSEMBLY
    __asm__ volatile("addq %1, %0" : "+m"(*own) : "er"(amount) : "memory");
#else
    atomic_store_explicit(own, atomic_load_explicit(own, memory_order_relaxed) + amount,
                          memory_order_release);
#endif
}

/* Compilers emit prefetchw only for a named processor. One that lacks it ignores it. */
static ALWAYS_INLINE void prefetch_to_write(const void *line)
{
#if X86_ASSEMBLY
    __asm__ volatile("prefetchw (%0)" : : "r"(line));
#else
    __builtin_prefetch(line, 1);
#endif
}

#endif
