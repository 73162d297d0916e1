#include "base/pages.h"

#include "base/sanitizers.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static size_t whole_pages(size_t bytes)
{
    const size_t page = (size_t)getpagesize();
    return divide_up(bytes, page) * page;
}

/* ---- Counting what comes from malloc ---- */

enum { LEAST_FLUSHED = 64 << 10 };

struct malloc_total tally_malloc_total;

static THREAD_LOCAL int64_t unflushed;

void tally_malloc_total_flush(void)
{
    const int64_t before = atomic_fetch_add(&tally_malloc_total.bytes, unflushed);
    if (unflushed < 0 && before > 0)
        raise_to(&tally_malloc_total.peak, (uint64_t)before);
    unflushed = 0;
}

void tally_malloc_total_add(int64_t bytes)
{
    unflushed += bytes;
    if (unflushed >= LEAST_FLUSHED || unflushed <= -LEAST_FLUSHED)
        tally_malloc_total_flush();
}

/* ---- Unmapping ---- */

/* The kernel merges neighbouring mappings, and refuses to split one again once the process has as
 * many as it may. If munmap() fails for that
 * reason, we release the range's pages and list it here, to try again later. */
struct stranded {
    struct stranded *next;
    size_t bytes;
};

static _Atomic(struct stranded *) stranded_ranges;

static void push_stranded(struct stranded *range)
{
    range->next = atomic_load(&stranded_ranges);
    while (!atomic_compare_exchange_weak(&stranded_ranges, &range->next, range)) {
    }
}

static void unmap_stranded(void)
{
    bool refused = false;
    for (struct stranded *range = atomic_exchange(&stranded_ranges, NULL), *next; range;
         range = next) {
        next = range->next;
        refused = refused || munmap(range, range->bytes) != 0;
        if (refused)
            push_stranded(range);
    }
}

static void unmap(void *pages, size_t bytes)
{
    if (bytes == 0)
        return;
    if (munmap(pages, bytes) == 0) {
        unmap_stranded();
        return;
    }
    tally_pages_release(pages, whole_pages(bytes));
    struct stranded *range = pages;
    range->bytes = bytes;
    push_stranded(range);
}

/* ---- Mapping ---- */

/* Blocks up to this size are mapped with MAP_POPULATE. That is far cheaper than a fault for each
 * page, but is one pause: at this size, about 100 microseconds. */
enum { LARGEST_POPULATED_BLOCK = 256 << 10 };

static char *map(size_t bytes, int protection, int flags)
{
    void *pages = mmap(NULL, bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
    return pages == MAP_FAILED ? NULL : pages;
}

/* Under mlockall() the kernel fills a mapping as soon as it can be accessed, in one long pause. So
 * this one starts inaccessible. If the kernel refuses MADV_DONTNEED the mapping must be locked, and
 * we ask for each page to be locked on its first use instead. */
static char *map_huge(size_t bytes)
{
    char *const area = map(bytes + HUGE_PAGE, PROT_NONE, 0);
    if (!area)
        return NULL;
    if (madvise(area, HUGE_PAGE, MADV_DONTNEED) != 0)
        mlock2(area, bytes + HUGE_PAGE, MLOCK_ONFAULT);
    if (mprotect(area, bytes + HUGE_PAGE, PROT_READ | PROT_WRITE) != 0) {
        munmap(area, bytes + HUGE_PAGE);
        return NULL;
    }
    const size_t before = -as_bits(area) % HUGE_PAGE;
    unmap(area, before);
    unmap(area + before + bytes, HUGE_PAGE - before);
    tally_pages_prefer_huge(area + before, bytes);
    return area + before;
}

void tally_pages_release(void *pages, size_t bytes)
{
    /* For pages under mlockall(), from Linux 5.18. Older headers lack the name. */
    enum { DONTNEED_LOCKED = 24 };
    /* The kernel would round a part of a page up, and take its neighbour's bytes too. */
    if (bytes % (size_t)getpagesize() == 0 && madvise(pages, bytes, MADV_DONTNEED) != 0)
        madvise(pages, bytes, DONTNEED_LOCKED);
}

void tally_pages_keep_small(void *pages, size_t bytes)
{
    madvise(pages, bytes, MADV_NOHUGEPAGE);
}

void tally_pages_prefer_huge(void *pages, size_t bytes)
{
    madvise(pages, bytes, MADV_HUGEPAGE);
}

size_t tally_block_bytes(size_t bytes)
{
    return bytes >= SMALLEST_MAPPED_BLOCK ? whole_pages(bytes)
                                          : divide_up(bytes, BLOCK_ALIGNMENT) * BLOCK_ALIGNMENT;
}

void *tally_block_new(size_t bytes)
{
    if (bytes < SMALLEST_MAPPED_BLOCK) {
        void *small = malloc(bytes);
        if (small)
            tally_malloc_total_add((int64_t)bytes);
        return small;
    }
    const size_t mapped = whole_pages(bytes);
    const int flags = mapped <= LARGEST_POPULATED_BLOCK ? MAP_POPULATE : 0;
    void *block =
        mapped >= HUGE_PAGE ? map_huge(mapped) : map(mapped, PROT_READ | PROT_WRITE, flags);
    if (block)
        leak_checker_scan(block, bytes);
    return block;
}

void tally_block_free(void *block, size_t bytes)
{
    if (bytes < SMALLEST_MAPPED_BLOCK) {
        free(block);
        tally_malloc_total_add(-(int64_t)bytes);
    } else {
        leak_checker_forget(block, bytes);
        unmap(block, bytes);
    }
}
