#include "storage/slabs.h"

#include "base/pages.h"
#include "base/wait.h"
#include "rcu/helper.h"
#include "rcu/process.h"
#include "rcu/section.h"
#include "rcu/thread.h"

#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

enum {
    GRAIN = 8,
    SMALLEST_CELL = 16,
    SLAB_BYTES = 32 << 10,
    REGION_SLABS = HUGE_PAGE / SLAB_BYTES,
    /* A full slab is used again once this part of it is free, so that allocations come in runs. */
    REOPEN_DIVISOR = 8,
    HEAPS = 64,
};

_Static_assert(REGION_SLABS == 64, "a region's slabs are the bits of one word");

/* Under the process lock. */
struct region {
    LIST_ENTRY(region) with_room; /* if any slab is vacant */
    char *slabs;
    uint64_t vacant;
    uint64_t resident; /* vacant slabs that have been used since they were last released */
};

/* Under its heap's lock. */
struct slab {
    LIST_ENTRY(slab) open;
    struct heap *heap;
    struct region *region;
    uint32_t cell_bytes, cell_count, free_count;
    uint32_t first_word; /* no earlier word of `vacant` has a bit set */
    bool is_open;
    uint64_t vacant[SLAB_BYTES / SMALLEST_CELL / 64];
    _Alignas(CACHE_LINE) char cells[];
};

/* Each thread allocates from the heap that its number selects. */
struct heap {
    _Alignas(2 * CACHE_LINE) struct spinlock lock;
    LIST_HEAD(, slab) open[LARGEST_CELL / GRAIN + 1];
};

static struct heap heaps[HEAPS];
static LIST_HEAD(region_list, region) regions_with_room;
static size_t region_count;

/* ---- Regions ---- */

static struct region *region_new(bool first)
{
    struct region *region = malloc(sizeof *region);
    char *slabs = region ? tally_block_new(HUGE_PAGE) : NULL;
    if (!slabs) {
        free(region);
        return NULL;
    }
    /* A program with a few strings should not pay for a huge page. */
    if (first)
        tally_pages_keep_small(slabs, HUGE_PAGE);
    *region = (struct region){.slabs = slabs, .vacant = UINT64_MAX};
    return region;
}

static struct slab *take_slab(void)
{
    tally_process_lock();
    struct region *region = LIST_FIRST(&regions_with_room);
    if (!region) {
        const bool first = region_count == 0;
        tally_process_unlock();
        region = region_new(first);
        if (!region)
            return NULL;
        tally_process_lock();
        LIST_INSERT_HEAD(&regions_with_room, region, with_room);
        region_count++;
    }
    const size_t index = lowest_bit(region->vacant);
    region->vacant &= region->vacant - 1;
    region->resident &= region->vacant;
    if (region->vacant == 0)
        LIST_REMOVE(region, with_room);
    tally_process_unlock();

    struct slab *slab = (void *)(region->slabs + index * SLAB_BYTES);
    slab->region = region;
    return slab;
}

/* Returns whether there is more than the one region that a program may keep for good. */
static bool return_slab(struct slab *slab)
{
    struct region *region = slab->region;
    const uint64_t bit = UINT64_C(1) << ((char *)slab - region->slabs) / SLAB_BYTES;
    address_checker_allow(slab, SLAB_BYTES);
    tally_process_lock();
    if (region->vacant == 0)
        LIST_INSERT_HEAD(&regions_with_room, region, with_room);
    region->vacant |= bit;
    region->resident |= bit;
    const bool several = region_count > 1;
    tally_process_unlock();
    return several;
}

/* ---- Cells ---- */

static void open_slab(struct slab *slab)
{
    LIST_INSERT_HEAD(&slab->heap->open[slab->cell_bytes / GRAIN], slab, open);
    slab->is_open = true;
}

static void close_slab(struct slab *slab)
{
    LIST_REMOVE(slab, open);
    slab->is_open = false;
}

static OUT_OF_LINE struct slab *slab_new(struct heap *heap, size_t cell_bytes)
{
    struct slab *slab = take_slab();
    if (!slab)
        return NULL;
    const uint32_t count = (uint32_t)((SLAB_BYTES - sizeof *slab) / cell_bytes);
    *slab = (struct slab){.heap = heap,
                          .region = slab->region,
                          .cell_bytes = (uint32_t)cell_bytes,
                          .cell_count = count,
                          .free_count = count};
    memset(slab->vacant, 0xff, count / 64 * sizeof(uint64_t));
    slab->vacant[count / 64] = (UINT64_C(1) << count % 64) - 1;
    address_checker_forbid(slab->cells, SLAB_BYTES - sizeof *slab);
    return slab;
}

void *tally_cell_new(size_t bytes)
{
    const size_t grains = divide_up(max_u64(bytes, SMALLEST_CELL), GRAIN);
    struct heap *heap = &heaps[tally_self.number % HEAPS];
    spin_lock(&heap->lock);
    struct slab *slab = LIST_FIRST(&heap->open[grains]);
    if (UNLIKELY(!slab)) {
        spin_unlock(&heap->lock);
        slab = slab_new(heap, grains * GRAIN);
        if (!slab)
            return NULL;
        spin_lock(&heap->lock);
        open_slab(slab);
    }
    while (slab->vacant[slab->first_word] == 0)
        slab->first_word++;
    uint64_t *word = &slab->vacant[slab->first_word];
    char *cell = slab->cells + (slab->first_word * 64 + lowest_bit(*word)) * slab->cell_bytes;
    *word &= *word - 1;
    if (--slab->free_count == 0)
        close_slab(slab);
    spin_unlock(&heap->lock);

    /* The cells that come next are most likely the ones that follow. */
    __builtin_prefetch(cell + 2 * CACHE_LINE, 1);
    address_checker_allow(cell, bytes);
    return cell;
}

void tally_cell_free(void *cell)
{
    struct slab *slab = as_pointer(as_bits(cell) & -(uint64_t)SLAB_BYTES);
    struct heap *heap = slab->heap;
    const uint32_t index = (uint32_t)((char *)cell - slab->cells) / slab->cell_bytes;
    address_checker_forbid(cell, slab->cell_bytes);

    spin_lock(&heap->lock);
    slab->vacant[index / 64] |= UINT64_C(1) << index % 64;
    slab->first_word = (uint32_t)min_u64(slab->first_word, index / 64);
    slab->free_count++;
    if (!slab->is_open && slab->free_count >= slab->cell_count / REOPEN_DIVISOR)
        open_slab(slab);
    /* The only open slab of its size stays even when empty, until a trim. */
    const bool spare =
        slab->free_count == slab->cell_count &&
        (LIST_NEXT(slab, open) || LIST_FIRST(&heap->open[slab->cell_bytes / GRAIN]) != slab);
    if (spare)
        close_slab(slab);
    spin_unlock(&heap->lock);

    if (spare && return_slab(slab)) {
        section_enter();
        if (!helper_is_wanted())
            tally_helper_summon();
        section_leave();
    }
}

void tally_release_cell(void *cell, void *unused)
{
    (void)unused;
    tally_cell_free(cell);
}

/* ---- Trimming ---- */

static struct slab *take_empty_slab(struct heap *heap, size_t grains)
{
    spin_lock(&heap->lock);
    struct slab *slab = LIST_FIRST(&heap->open[grains]);
    while (slab && slab->free_count != slab->cell_count)
        slab = LIST_NEXT(slab, open);
    if (slab)
        close_slab(slab);
    spin_unlock(&heap->lock);
    return slab;
}

static void release_vacant_slabs(struct region *region)
{
    tally_pages_keep_small(region->slabs, HUGE_PAGE);
    for (uint64_t vacant = region->vacant; vacant != 0; vacant &= vacant - 1)
        tally_pages_release(region->slabs + lowest_bit(vacant) * SLAB_BYTES, SLAB_BYTES);
    region->resident = 0;
}

void tally_slabs_trim(bool idle)
{
    for (size_t i = 0; i < min_u64(tally_thread_numbers(), HEAPS); i++) {
        for (size_t grains = SMALLEST_CELL / GRAIN; grains <= LARGEST_CELL / GRAIN; grains++) {
            for (struct slab *slab; (slab = take_empty_slab(&heaps[i], grains));)
                return_slab(slab);
        }
    }

    struct region_list unused = LIST_HEAD_INITIALIZER(unused);
    tally_process_lock();
    for (struct region *region = LIST_FIRST(&regions_with_room), *next; region; region = next) {
        next = LIST_NEXT(region, with_room);
        if (region->vacant == UINT64_MAX) {
            LIST_REMOVE(region, with_room);
            LIST_INSERT_HEAD(&unused, region, with_room);
            region_count--;
        } else if (idle && region->resident &&
                   __builtin_popcountll(region->vacant) >= REGION_SLABS / 4) {
            release_vacant_slabs(region);
        }
    }
    tally_process_unlock();
    for (struct region *region = LIST_FIRST(&unused), *next; region; region = next) {
        next = LIST_NEXT(region, with_room);
        tally_block_free(region->slabs, HUGE_PAGE);
        free(region);
    }
}

void tally_slabs_lock_all(void)
{
    for (size_t i = 0; i < HEAPS; i++)
        spin_lock(&heaps[i].lock);
}

void tally_slabs_unlock_all(void)
{
    for (size_t i = 0; i < HEAPS; i++)
        spin_unlock(&heaps[i].lock);
}
