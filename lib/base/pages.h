/* Memory for buckets: small blocks from malloc, large ones from the kernel. */
#ifndef TALLY_LIB_BASE_PAGES_H
#define TALLY_LIB_BASE_PAGES_H

#include "base/compiler.h"

enum {
    BLOCK_ALIGNMENT = 16, /* malloc's, since glibc is several times slower to give more */
    /* From here up a block is its own mapping, so that freeing it lowers the resident size. */
    SMALLEST_MAPPED_BLOCK = 64 << 10,
    HUGE_PAGE = 2 << 20,
};

/* Returns whole pages to the system but keeps their addresses, which from then on read as zeros. */
void tally_pages_release(void *pages, size_t bytes);

void tally_pages_keep_small(void *pages, size_t bytes);
void tally_pages_prefer_huge(void *pages, size_t bytes);

/* An uninitialised block aligned to BLOCK_ALIGNMENT, or NULL. Mapping one takes no lock in user
 * space. From HUGE_PAGE up it is aligned to one, and on huge pages where the system allows. */
void *tally_block_new(size_t bytes);
void tally_block_free(void *block, size_t bytes);

/* What a block of this size really takes. */
size_t tally_block_bytes(size_t bytes);

/* How much the library has from malloc, in small blocks and bundles: see rcu/heap_trim.h. */
extern INTERNAL struct malloc_total {
    _Atomic int64_t bytes; /* without what threads have yet to flush, so it can be negative */
    _Atomic uint64_t peak; /* since malloc_trim() was last called */
} tally_malloc_total;

/* A thread flushes its changes to the total only in sums of 64 KiB, and when it ends. So threads
 * that make and free small tables share no cache line here. */
void tally_malloc_total_add(int64_t bytes);
void tally_malloc_total_flush(void);

#endif
