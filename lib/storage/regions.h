/* The memory for slabs. It is mapped in regions of one huge page, each cut into equal slabs, and is
 * given back to the system when it has been idle for a while. slabs.c divides slabs into cells. */
#ifndef TALLY_LIB_STORAGE_REGIONS_H
#define TALLY_LIB_STORAGE_REGIONS_H

#include "base/compiler.h"
#include "base/lock.h"
#include "base/pages.h"

enum {
    /* A slab is aligned to its size, which is that of the largest pages in common use. */
    SLAB_BYTES = 64 << 10,
    /* The caller may not use the first bytes of a run of slabs, where a region's header may be. */
    SLAB_RESERVED_BYTES = 64,
    REGION_SLABS = HUGE_PAGE / SLAB_BYTES,
};

/* In bytes, for the whole process. */
struct slab_totals {
    _Atomic uint64_t taken; /* slabs that are in use */
    _Atomic uint64_t idle;  /* slabs that are not, and are still resident */
    /* The sizes asked for, of all cells in use. Each arena updates it in steps, so it can be a
     * little out, and even below zero. */
    _Atomic int64_t used;
};

extern INTERNAL struct slab_totals tally_slab_totals;

static inline uint64_t slab_used_bytes(const struct slab_totals *totals)
{
    const int64_t used = atomic_load_explicit(&totals->used, memory_order_relaxed);
    return used > 0 ? (uint64_t)used : 0;
}

/* Resident bytes of slabs that no cell is using. */
static inline uint64_t slab_spare_bytes(const struct slab_totals *totals)
{
    const uint64_t held = relaxed_load(&totals->taken) + relaxed_load(&totals->idle);
    return held - min_u64(held, slab_used_bytes(totals));
}

/* Releasing part of a region splits its huge page, which slows the rest, so some may stay idle. */
static inline bool too_many_slabs_are_idle(void)
{
    return relaxed_load(&tally_slab_totals.idle) >
           relaxed_load(&tally_slab_totals.taken) / 4 + HUGE_PAGE;
}

/* A run of `count` slabs, up to REGION_SLABS. NULL for lack of memory, or with MUST_NOT_WAIT if
 * the lock is held. It does not call malloc. */
void *tally_slabs_take(uint32_t count, enum patience patience);

void tally_slabs_return(void *first, uint32_t count);

/* While too many slabs are idle, gives the system those that have not been needed lately. If
 * `thorough`, it also gives back those that have, and unmaps every unused region. Returns what a
 * job does: the time until it should run again. */
uint64_t tally_regions_trim(bool thorough);

#endif
