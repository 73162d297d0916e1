#include "storage/regions.h"

#include "rcu/helper.h"

#include <unistd.h>
#include <urcu/hlist.h>
#include <urcu/list.h>

/* Slabs must stay idle for this long to be released, so that a table which empties and fills again
 * does not pay for page faults each time. */
#define IDLE_PERIOD (200 * MILLISECOND)

/* A bit for each slab of a region. */
typedef uint32_t slab_set;
#define ALL_SLABS UINT32_MAX

_Static_assert(REGION_SLABS == 32, "a region's slabs are the bits of a slab_set");

/* At the start of its own first slab, whose first page is therefore never released. */
struct region {
    struct cds_hlist_node by_room; /* if any slab is vacant */
    struct cds_list_head by_age;   /* if any is idle */
    slab_set vacant;
    slab_set idle; /* vacant and resident */
    bool has_small_pages;
};

_Static_assert(sizeof(struct region) <= SLAB_RESERVED_BYTES, "layout");

struct slab_totals tally_slab_totals;

static struct lock lock;
FORK_GUARD(guard, .lock = &lock);

/* The lock covers these, and the regions' headers. */
static struct cds_hlist_head with_room[REGION_SLABS + 1]; /* by their longest vacant run */
static CDS_LIST_HEAD(with_idle_slabs);                    /* the longest unchanged first */
static _Atomic uint64_t region_count;
static uint64_t period_ends;
static uint64_t least_idle; /* the fewest idle bytes at any moment of this IDLE_PERIOD */
static uint64_t unneeded;   /* those of the last period, less what has been released since */

/* ---- Sets of slabs ---- */

static slab_set run_of(unsigned first, uint32_t count)
{
    return ALL_SLABS >> (REGION_SLABS - count) << first;
}

/* The slabs at which a run of `count` starts. */
static slab_set run_starts(slab_set slabs, uint32_t count)
{
    while (--count > 0)
        slabs &= slabs >> 1;
    return slabs;
}

static uint32_t longest_run(slab_set slabs)
{
    uint32_t count = 0;
    for (; slabs != 0; slabs &= slabs >> 1)
        count++;
    return count;
}

static uint64_t bytes_in(slab_set slabs)
{
    return (uint64_t)__builtin_popcount(slabs) * SLAB_BYTES;
}

static char *slab_at(struct region *region, unsigned index)
{
    return (char *)region + (size_t)index * SLAB_BYTES;
}

/* ---- Under the lock ---- */

/* Changes a region's sets, and keeps the lists and the totals in step. */
static void set_slabs(struct region *region, slab_set vacant, slab_set idle)
{
    ASSERT((idle & ~vacant) == 0);
    if (region->vacant != 0)
        cds_hlist_del(&region->by_room);
    if (region->idle != 0)
        cds_list_del(&region->by_age);
    if (vacant != 0)
        cds_hlist_add_head(&region->by_room, &with_room[longest_run(vacant)]);
    if (idle != 0)
        cds_list_add_tail(&region->by_age, &with_idle_slabs);
    release_add(&tally_slab_totals.idle, bytes_in(idle) - bytes_in(region->idle));
    least_idle = min_u64(least_idle, relaxed_load(&tally_slab_totals.idle));
    region->vacant = vacant;
    region->idle = idle;
}

/* The region with the least room that will do, so that the others have a chance to empty. */
static struct region *region_with_run(uint32_t count)
{
    for (; count <= REGION_SLABS; count++) {
        if (with_room[count].next)
            return CONTAINER_OF(with_room[count].next, struct region, by_room);
    }
    return NULL;
}

static char *take_run(struct region *region, uint32_t count)
{
    const slab_set resident = run_starts(region->idle, count);
    const unsigned first = lowest_bit(resident ? resident : run_starts(region->vacant, count));
    const slab_set run = run_of(first, count);
    set_slabs(region, region->vacant & ~run, region->idle & ~run);
    release_add(&tally_slab_totals.taken, bytes_in(run));
    return slab_at(region, first);
}

/* ---- Taking and returning ---- */

static bool add_region(enum patience patience)
{
    struct region *region = tally_block_new(HUGE_PAGE);
    if (!region)
        return false;
    /* The first region has small pages, so that a few cells do not make 2 MiB resident. */
    const bool small = atomic_load(&region_count) == 0;
    if (small)
        tally_pages_keep_small(region, HUGE_PAGE);
    *region = (struct region){.has_small_pages = small};
    if (!lock_with(&lock, patience)) {
        tally_block_free(region, HUGE_PAGE);
        return false;
    }
    set_slabs(region, ALL_SLABS, small ? 0 : ALL_SLABS);
    atomic_fetch_add(&region_count, 1);
    lock_release(&lock);
    return true;
}

void *tally_slabs_take(uint32_t count, enum patience patience)
{
    ASSERT(count > 0 && count <= REGION_SLABS);
    char *first = NULL;
    do {
        if (!lock_with(&lock, patience))
            return NULL;
        struct region *region = region_with_run(count);
        if (region)
            first = take_run(region, count);
        /* A region with small pages can have a huge one again once all of it is in use. */
        const bool earns_huge_page = region && region->vacant == 0 && region->has_small_pages;
        if (earns_huge_page)
            region->has_small_pages = false;
        lock_release(&lock);
        if (earns_huge_page)
            tally_pages_prefer_huge(region, HUGE_PAGE);
    } while (!first && add_region(patience));
    return first;
}

void tally_slabs_return(void *first, uint32_t count)
{
    struct region *region = as_pointer(as_bits(first) & -(uint64_t)HUGE_PAGE);
    const slab_set run = run_of((unsigned)(as_bits(first) % HUGE_PAGE / SLAB_BYTES), count);
    lock_acquire(&lock);
    ASSERT((region->vacant & run) == 0);
    set_slabs(region, region->vacant | run, region->idle | run);
    release_add(&tally_slab_totals.taken, -bytes_in(run));
    lock_release(&lock);
}

/* ---- Trimming ---- */

/* The region must keep to small pages, or the kernel would in time fill the holes again. */
static void release_slabs(struct region *region, slab_set slabs)
{
    tally_pages_keep_small(region, HUGE_PAGE);
    for (slab_set rest = slabs; rest != 0;) {
        const unsigned first = lowest_bit(rest);
        const uint32_t count = lowest_bit(~(uint64_t)(rest >> first));
        const size_t kept = first == 0 ? min_u64((size_t)getpagesize(), SLAB_BYTES) : 0;
        tally_pages_release(slab_at(region, first) + kept, (size_t)count * SLAB_BYTES - kept);
        rest &= ~run_of(first, count);
    }
    lock_acquire(&lock);
    set_slabs(region, region->vacant | slabs, region->idle);
    region->has_small_pages = true;
    lock_release(&lock);
}

/* Under the lock. Unused regions go first, since that breaks up no huge page. */
static struct region *region_to_trim(bool thorough)
{
    const bool due = too_many_slabs_are_idle() && (thorough || unneeded > 0);
    struct region *unused = due || thorough ? region_with_run(REGION_SLABS) : NULL;
    return unused || !due ? unused : CONTAINER_OF(with_idle_slabs.next, struct region, by_age);
}

/* The slabs are taken out of the region while the kernel works on them, so that the lock need not
 * be held. False if there was nothing to do. */
static bool trim_a_region(bool thorough)
{
    lock_acquire(&lock);
    struct region *region = region_to_trim(thorough);
    if (!region) {
        unneeded = 0;
        lock_release(&lock);
        return false;
    }
    const slab_set slabs = region->vacant == ALL_SLABS ? ALL_SLABS : region->idle;
    unneeded -= min_u64(unneeded, bytes_in(region->idle));
    set_slabs(region, region->vacant & ~slabs, 0);
    region->has_small_pages = false; /* so that no taker asks for a huge page meanwhile */
    atomic_fetch_sub(&region_count, slabs == ALL_SLABS);
    lock_release(&lock);

    if (slabs == ALL_SLABS)
        tally_block_free(region, HUGE_PAGE);
    else
        release_slabs(region, slabs);
    return true;
}

uint64_t tally_regions_trim(bool thorough)
{
    if (!thorough && !too_many_slabs_are_idle())
        return JOB_DONE;
    const uint64_t began = tally_now();
    lock_acquire(&lock);
    if (began >= period_ends) {
        period_ends = began + IDLE_PERIOD;
        unneeded = least_idle;
        least_idle = relaxed_load(&tally_slab_totals.idle);
    }
    lock_release(&lock);

    /* The loop is bounded, since other threads may keep returning slabs. */
    for (uint64_t left = atomic_load(&region_count); left > 0 && trim_a_region(thorough); left--) {
        if (!thorough && time_since(began) >= JOB_SLICE)
            return 0;
    }
    return too_many_slabs_are_idle() ? IDLE_PERIOD : JOB_DONE;
}
