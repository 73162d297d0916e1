/* How much of malloc's heap the library holds, in the kinds of block that can add up to a lot. */
#ifndef TALLY_LIB_BASE_HEAP_SHARE_H
#define TALLY_LIB_BASE_HEAP_SHARE_H

#include "base/atomics.h"

struct heap_share {
    _Atomic uint64_t bytes;
    _Atomic uint64_t peak; /* since the heap was last trimmed */
};

extern INTERNAL struct heap_share tally_heap_share;

static inline void heap_share_grow(uint64_t bytes)
{
    atomic_fetch_add(&tally_heap_share.bytes, bytes);
}

static inline void heap_share_shrink(uint64_t bytes)
{
    raise_to(&tally_heap_share.peak, atomic_fetch_sub(&tally_heap_share.bytes, bytes));
}

#endif
