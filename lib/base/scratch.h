/* Scratch memory, for the copies of keys that a thread hands to the program. A copy must last until
 * the program's own read sections have all ended.
 *
 * Each tally_read_lock() pins the memory. It is allocated by advancing a pointer, and the last
 * unpin frees all of it. The first few bytes are thread-local, so allocating those cannot fail. */
#ifndef TALLY_LIB_BASE_SCRATCH_H
#define TALLY_LIB_BASE_SCRATCH_H

#include "base/compiler.h"

#include <stdbool.h>

enum { FIRST_SCRATCH_BYTES = 112 };

struct scratch {
    uint32_t pins;
    uint32_t used;                /* of the newest chunk, or without one, of `first` */
    struct scratch_chunk *chunks; /* newest first */
    char *unpinned; /* the latest block that was not pinned, if too large for `first` */
    char first[FIRST_SCRATCH_BYTES];
};

extern INTERNAL THREAD_LOCAL struct scratch tally_scratch;

/* NULL for lack of memory. While nothing pins it, a block lasts until the next is allocated. */
char *tally_scratch_alloc(size_t bytes);

/* Frees what was pinned. */
void tally_scratch_free(void);

/* For a thread that is ending. */
void tally_scratch_free_all(void);

static inline bool scratch_is_pinned(void)
{
    return tally_scratch.pins != 0;
}

static inline void scratch_pin(void)
{
    tally_scratch.pins++;
}

static inline void scratch_unpin(void)
{
    if (--tally_scratch.pins == 0 && UNLIKELY(tally_scratch.used != 0))
        tally_scratch_free();
}

#endif
