#include "base/pages.h"

#include "base/compiler.h"
#include "base/sanitizers.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static size_t whole_pages(size_t bytes)
{
    const size_t page = (size_t)getpagesize();
    return divide_up(bytes, page) * page;
}

void *tally_pages_map(size_t bytes)
{
    bytes = whole_pages(bytes);
    const size_t slack = bytes >= HUGE_PAGE ? HUGE_PAGE : 0;
    char *pages =
        mmap(NULL, bytes + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED)
        return NULL;
    if (slack > 0) {
        const size_t before = -as_bits(pages) % HUGE_PAGE;
        if (before > 0)
            munmap(pages, before);
        pages += before;
        munmap(pages + bytes, slack - before);
        madvise(pages, bytes, MADV_HUGEPAGE);
    }
    return pages;
}

void tally_pages_unmap(void *pages, size_t bytes)
{
    munmap(pages, bytes);
}

void tally_pages_release(void *pages, size_t bytes)
{
    /* The kernel would round a part of a page up, and take its neighbour's bytes too. */
    if (bytes % (size_t)getpagesize() == 0)
        madvise(pages, bytes, MADV_DONTNEED);
}

void tally_pages_keep_small(void *pages, size_t bytes)
{
    madvise(pages, bytes, MADV_NOHUGEPAGE);
}

size_t tally_block_bytes(size_t bytes)
{
    return bytes >= SMALLEST_MAPPED_BLOCK ? whole_pages(bytes)
                                          : divide_up(bytes, BLOCK_ALIGNMENT) * BLOCK_ALIGNMENT;
}

void *tally_block_new(size_t bytes)
{
    if (bytes < SMALLEST_MAPPED_BLOCK)
        return aligned_alloc(BLOCK_ALIGNMENT, tally_block_bytes(bytes));
    void *block = tally_pages_map(bytes);
    if (block)
        leak_checker_scan(block, bytes);
    return block;
}

void tally_block_free(void *block, size_t bytes)
{
    if (bytes < SMALLEST_MAPPED_BLOCK) {
        free(block);
    } else {
        leak_checker_forget(block, bytes);
        tally_pages_unmap(block, bytes);
    }
}
