/* Small atomic steps. */
#ifndef TALLY_LIB_BASE_ATOMICS_H
#define TALLY_LIB_BASE_ATOMICS_H

#include "base/sanitizers.h"

#include <stdatomic.h>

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

/* For a word that only this thread writes. The store is a release. */
static ALWAYS_INLINE void release_add(_Atomic uint64_t *own, uint64_t amount)
{
    tally_add_own(as_pointer(as_bits(own)), amount);
}

#endif
