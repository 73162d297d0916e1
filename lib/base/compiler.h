/* Hints to the compiler, the size of a cache line, and small steps on integers and atomics. */
#ifndef TALLY_LIB_BASE_COMPILER_H
#define TALLY_LIB_BASE_COMPILER_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <tally/inline/attempt.h>

_Static_assert(sizeof(void *) == sizeof(uint64_t), "tally needs a 64-bit machine");

/* The protocols are written once and specialised by constant arguments, which takes inlining. */
#define ALWAYS_INLINE inline __attribute__((always_inline))
#define OUT_OF_LINE __attribute__((noinline))

#define LIKELY TALLY_LIKELY
#define UNLIKELY TALLY_UNLIKELY

/* With glibc this is the initial-exec model. Any other makes a function call, which costs a lookup
 * up to a fifth of its speed. It is set on each variable rather than by a compiler flag, since it
 * must not apply to liburcu's variables. */
#define THREAD_LOCAL TALLY_THREAD_LOCAL

/* For a variable that a fast path reads, which is then addressed directly. */
#define INTERNAL __attribute__((visibility("hidden")))

enum { CACHE_LINE = 64 };

typedef tally_uint128 uint128;

static inline void *as_pointer(uint64_t bits)
{
    return (void *)(uintptr_t)bits; /* NOLINT(performance-no-int-to-ptr) */
}

static inline uint64_t as_bits(const void *pointer)
{
    return (uintptr_t)pointer;
}

/* The struct of this type of which `pointer` is that member. */
#define CONTAINER_OF(pointer, type, member) \
    ((type *)as_pointer(as_bits(pointer) - offsetof(type, member)))

static inline uint64_t min_u64(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t max_u64(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

/* The index of the highest set bit of a number that is not 0. */
static inline unsigned floor_log2(uint64_t number)
{
    return 63U - (unsigned)__builtin_clzll(number);
}

/* Likewise the lowest. */
static inline unsigned lowest_bit(uint64_t number)
{
    return (unsigned)__builtin_ctzll(number);
}

static inline uint64_t divide_up(uint64_t number, uint64_t divisor)
{
    return (number + divisor - 1) / divisor;
}

static inline uint64_t relaxed_load(const _Atomic uint64_t *word)
{
    return atomic_load_explicit(word, memory_order_relaxed);
}

static inline void relaxed_store(_Atomic uint64_t *word, uint64_t value)
{
    atomic_store_explicit(word, value, memory_order_relaxed);
}

/* An atomic maximum. */
static inline void raise_to(_Atomic uint64_t *highest, uint64_t value)
{
    uint64_t seen = relaxed_load(highest);
    while (seen < value && !atomic_compare_exchange_weak(highest, &seen, value)) {
    }
}

/* Adds to a word that only this thread writes, so with no locked instruction. The store is a
 * release. */
static ALWAYS_INLINE void release_add(_Atomic uint64_t *own, uint64_t amount)
{
    tally_add_own(as_pointer(as_bits(own)), amount);
}

#endif
