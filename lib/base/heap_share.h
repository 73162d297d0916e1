/* How much of malloc's heap the library holds, in the kinds of block that can add up to a lot. */
#ifndef TALLY_LIB_BASE_HEAP_SHARE_H
#define TALLY_LIB_BASE_HEAP_SHARE_H

#include "base/compiler.h"

struct heap_share {
    _Atomic int64_t bytes; /* short of what threads have yet to report, so it can be negative */
    _Atomic uint64_t peak; /* since the heap was last trimmed */
};

extern INTERNAL struct heap_share tally_heap_share;

/* A thread reports its changes in sums of 64 KiB, so that threads which make and free small tables
 * share no cache line here. */
void tally_heap_share_change(int64_t bytes);

/* For a thread that is ending. */
void tally_heap_share_report(void);

#endif
