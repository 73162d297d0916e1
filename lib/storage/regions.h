/* Slabs, as bare memory: equal pieces of regions that are one huge page each. */
#ifndef TALLY_LIB_STORAGE_REGIONS_H
#define TALLY_LIB_STORAGE_REGIONS_H

#include "base/compiler.h"
#include "base/lock.h"
#include "base/pages.h"

enum {
    /* A slab is aligned to its size, which is that of the largest pages in common use. */
    SLAB_BYTES = 64 << 10,
    /* The first bytes of a run of slabs are not the taker's. */
    SLAB_RESERVED_BYTES = 64,
    REGION_SLABS = HUGE_PAGE / SLAB_BYTES,
};

/* In bytes, for the whole process. */
struct slab_totals {
    _Atomic uint64_t taken; /* slabs that are in use */
    _Atomic uint64_t idle;  /* slabs that are not, and are still resident */
    /* What was asked for, in the slabs that are taken. slabs.c brings it up to date now and then,
     * so it can be a little out, and even below zero. */
    _Atomic int64_t used;
};

extern INTERNAL struct slab_totals tally_slab_totals;

static inline uint64_t slab_used_bytes(const struct slab_totals *totals)
{
    const int64_t used = atomic_load_explicit(&totals->used, memory_order_relaxed);
    return used > 0 ? (uint64_t)used : 0;
}

/* What the slabs hold beyond that. */
static inline uint64_t slab_spare_bytes(const struct slab_totals *totals)
{
    const uint64_t held = relaxed_load(&totals->taken) + relaxed_load(&totals->idle);
    return held - min_u64(held, slab_used_bytes(totals));
}

/* Releasing a part of a region costs the rest its huge page, so some idle slabs are put up with. */
static inline bool too_many_slabs_are_idle(void)
{
    return relaxed_load(&tally_slab_totals.idle) >
           relaxed_load(&tally_slab_totals.taken) / 4 + HUGE_PAGE;
}

/* A run of `count` slabs, up to REGION_SLABS. NULL for lack of memory or of patience. It calls no
 * malloc. */
void *tally_slabs_take(uint32_t count, enum patience patience);

void tally_slabs_return(void *first, uint32_t count);

/* The body of a job. While too many slabs are idle, it gives the system those that have not been
 * needed lately. If `thorough` it does not wait to see, and also unmaps every unused region. */
uint64_t tally_regions_trim(bool thorough);

#endif
