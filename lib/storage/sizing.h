/* The arithmetic of how many heads a table should have. An array's "size" is its number of heads,
 * and its "load" is the mean number of entries for each head.
 *
 * A table is sized for a load of 7, where 3% of chains have an overflow bucket, and doubles
 * at 10.5, where a quarter do. From one doubling to the next, a pair of integers takes from 40
 * bytes down to 22. Doubling at 11 would save 4% of that, and slow a fill by over a tenth. A table
 * shrinks below 2, far enough from both loads that no workload bounces between sizes. One that
 * quadruples starts again at a load of 2.6. */
#ifndef TALLY_LIB_STORAGE_SIZING_H
#define TALLY_LIB_STORAGE_SIZING_H

#include "base/compiler.h"

#include <stdbool.h>

enum {
    /* Loads, in halves of an entry. */
    TARGET_HALVES = 14,
    GROW_HALVES = 21,
    SHRINK_HALVES = 4,
    /* The smallest arrays never shrink: their bytes cost less than a resize. */
    SHRINK_ABOVE = 8,
    /* Below this size a resize spends more on allocating than on moving, and so quadruples. */
    QUADRUPLE_BELOW = 64,
    /* The most that an automatic resize changes the size by. It bounds the work on one group. */
    LARGEST_FACTOR = 16,
    /* A table that cannot afford to grow under max_bytes takes no new key past this load. */
    DENSEST_LOAD = 12,
};

/* The load says how long chains are only while entries are spread evenly, and removing what a walk
 * meets can leave them in clumps. These bound a chain's different first words, whatever the load.
 * Evenly spread entries reach LONG_CHAIN in two chains of 10^10 at the highest load. */
enum {
    MERGED_CHAIN = 29,  /* the longest that a surveyed shrink may make */
    LONG_CHAIN = 37,    /* an add that makes one this long doubles the table */
    LONGEST_CHAIN = 39, /* if max_bytes forbids that, one this long takes no new key */
    /* Whoever knows the seed can make a chain that no doubling splits, so doubling stops here. */
    MOST_HEADS_PER_ENTRY = 4,
};

#define LARGEST_SIZE (UINT64_C(15) << 28)

/* Sizes have four significant bits. Any two then have a large common divisor, which is what lets a
 * resize work in small, independent groups. */
static inline uint64_t size_round_up(uint64_t size)
{
    const unsigned shift = floor_log2(size | 8) - 3;
    return min_u64(divide_up(size, UINT64_C(1) << shift) << shift, LARGEST_SIZE);
}

static inline uint64_t size_for_capacity(uint64_t entries)
{
    return size_round_up(divide_up(2 * entries, TARGET_HALVES));
}

/* Where a table of this size shrinks to when it is empty. */
static inline uint64_t size_when_emptied(uint64_t size)
{
    return size_round_up(max_u64(size / LARGEST_FACTOR, SHRINK_ABOVE));
}

static inline bool size_is_crowded(uint64_t size, uint64_t entries)
{
    return 2 * entries > GROW_HALVES * size;
}

static inline uint64_t size_doubled(uint64_t size)
{
    return size_round_up(2 * size);
}

/* The least growth that is worth moving every entry for. */
static inline uint64_t size_grown_by_half(uint64_t size)
{
    return size_round_up(size + divide_up(size, 2));
}

static inline uint64_t size_divided(uint64_t size, uint64_t factor)
{
    return size_round_up(divide_up(size, factor));
}

/* Whether the table may still double in order to split a long chain. */
static inline bool size_may_spread(uint64_t size, uint64_t entries)
{
    return size_doubled(size) <= MOST_HEADS_PER_ENTRY * entries;
}

static inline bool size_may_shrink(uint64_t size, uint64_t floor)
{
    return size > SHRINK_ABOVE && size > floor;
}

/* The size to resize to, or `size` itself. The table has from `least` to `most` entries, and may
 * not shrink below `floor`. */
static inline uint64_t size_due(uint64_t size, uint64_t floor, uint64_t least, uint64_t most)
{
    if (size_is_crowded(size, least)) {
        const uint64_t wanted = max_u64(size_for_capacity(least), size_doubled(size));
        return min_u64(wanted, LARGEST_FACTOR * size);
    }
    if (size_may_shrink(size, floor) && 2 * most < SHRINK_HALVES * size) {
        return max_u64(max_u64(size_for_capacity(most), size_when_emptied(size)), floor);
    }
    return size;
}

/* Whether `overflow` buckets in use among `heads` suggest a crowded table. At a load of 10.5 there
 * are 0.34 for each head. Until this holds, writers do not sum the counters. */
static inline bool overflow_suggests_growth(uint64_t overflow, uint64_t heads)
{
    return 3 * overflow > heads;
}

#endif
