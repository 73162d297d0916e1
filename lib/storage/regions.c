#include "storage/regions.h"

#include "base/pages.h"

#include <urcu/list.h>

enum { REGION_SLABS = HUGE_PAGE / SLAB_BYTES };

_Static_assert(REGION_SLABS == 64, "a region's slabs are the bits of one word");

/* At the start of its own first slab, which is therefore never released. Under the lock. */
struct region {
    struct cds_list_head with_room; /* if any slab is vacant */
    uint64_t vacant;
    uint64_t resident; /* vacant slabs that have been used since they were last released */
};

_Static_assert(sizeof(struct region) <= SLAB_RESERVED_BYTES, "layout");

static struct lock lock;
FORK_GUARD(guard, .lock = &lock);

/* Set under the lock. */
static CDS_LIST_HEAD(regions_with_room);
static _Atomic uint64_t region_count;

static char *slab_at(struct region *region, unsigned index)
{
    return (char *)region + (size_t)index * SLAB_BYTES;
}

/* Under the lock. */
static void make_vacant(struct region *region, uint64_t slabs)
{
    if (region->vacant == 0)
        cds_list_add(&region->with_room, &regions_with_room);
    region->vacant |= slabs;
}

/* Under the lock. */
static void occupy(struct region *region, uint64_t slabs)
{
    region->vacant &= ~slabs;
    region->resident &= ~slabs;
    if (region->vacant == 0)
        cds_list_del(&region->with_room);
}

static bool add_region(enum patience patience)
{
    struct region *region = tally_block_new(HUGE_PAGE);
    if (!region)
        return false;
    /* A program with a few cells should not pay for a huge page. */
    if (atomic_load(&region_count) == 0)
        tally_pages_keep_small(region, HUGE_PAGE);
    *region = (struct region){0};
    if (!lock_with(&lock, patience)) {
        tally_block_free(region, HUGE_PAGE);
        return false;
    }
    make_vacant(region, UINT64_MAX);
    atomic_fetch_add(&region_count, 1);
    lock_release(&lock);
    return true;
}

void *tally_slab_take(enum patience patience)
{
    char *slab = NULL;
    do {
        if (!lock_with(&lock, patience))
            return NULL;
        if (!cds_list_empty(&regions_with_room)) {
            struct region *region = CONTAINER_OF(regions_with_room.next, struct region, with_room);
            slab = slab_at(region, lowest_bit(region->vacant));
            occupy(region, region->vacant & -region->vacant);
        }
        lock_release(&lock);
    } while (!slab && add_region(patience));
    return slab;
}

bool tally_slab_return(void *slab)
{
    struct region *region = as_pointer(as_bits(slab) & -(uint64_t)HUGE_PAGE);
    const uint64_t bit = UINT64_C(1) << as_bits(slab) % HUGE_PAGE / SLAB_BYTES;
    lock_acquire(&lock);
    make_vacant(region, bit);
    region->resident |= bit;
    lock_release(&lock);
    return atomic_load(&region_count) > 1;
}

static void release_slabs(struct region *region, uint64_t slabs)
{
    tally_pages_keep_small(region, HUGE_PAGE);
    for (uint64_t rest = slabs & ~UINT64_C(1); rest != 0; rest &= rest - 1)
        tally_pages_release(slab_at(region, lowest_bit(rest)), SLAB_BYTES);
    lock_acquire(&lock);
    make_vacant(region, slabs);
    lock_release(&lock);
}

/* A region at a time, from the back of the list to its front. Slabs are taken out of it while the
 * kernel works on them, so that the lock need not be held. */
void tally_regions_trim(bool idle)
{
    for (uint64_t left = atomic_load(&region_count); left > 0; left--) {
        lock_acquire(&lock);
        if (cds_list_empty(&regions_with_room)) {
            lock_release(&lock);
            return;
        }
        struct region *region = CONTAINER_OF(regions_with_room.prev, struct region, with_room);
        const uint64_t vacant = region->vacant;
        const bool unused = vacant == UINT64_MAX;
        const bool sparse =
            idle && region->resident && __builtin_popcountll(vacant) >= REGION_SLABS / 4;
        if (unused || sparse)
            occupy(region, vacant);
        else
            cds_list_move(&region->with_room, &regions_with_room);
        atomic_fetch_sub(&region_count, unused);
        lock_release(&lock);

        if (unused)
            tally_block_free(region, HUGE_PAGE);
        else if (sparse)
            release_slabs(region, vacant);
    }
}
