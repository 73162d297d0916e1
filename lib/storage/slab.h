/* One slab of equal cells, and the sizes that cells come in. slabs.c does the locking. */
#ifndef TALLY_LIB_STORAGE_SLAB_H
#define TALLY_LIB_STORAGE_SLAB_H

#include "storage/regions.h"

#include <string.h>
#include <urcu/list.h>

enum { CELL_GRAIN = 8, SMALLEST_CELL = 16 };

struct slab {
    char reserved[SLAB_RESERVED_BYTES];
    struct cds_list_head open; /* in its arena's list, if `is_open` */
    _Atomic(struct arena *) arena;
    _Atomic uint64_t free_count; /* may be read without the lock, as a hint */
    uint32_t cell_bytes, cell_count, size_class;
    uint32_t first_word; /* no earlier word of `vacant` has a bit set */
    bool is_open;        /* cells may be taken from it */
    uint64_t vacant[SLAB_BYTES / SMALLEST_CELL / 64]; /* a bit for each free cell */
    _Alignas(2 * CACHE_LINE) char cells[];
};

/* ---- Sizes ---- */

enum {
    SLAB_ROOM = SLAB_BYTES - sizeof(struct slab),
    LARGEST_SMALL_CELL = 256,
    LARGEST_SHARING_CELL = SLAB_ROOM / 2,
    SIZE_CLASSES = 61,
};

struct cell_size {
    uint32_t size_class, bytes;
};

/* Up to LARGEST_SMALL_CELL, a size is rounded up to a multiple of CELL_GRAIN. Above that, the
 * number of cells in a slab is rounded down to three significant bits, and they share its room
 * equally. */
static ALWAYS_INLINE struct cell_size cell_size_for(size_t bytes)
{
    ASSERT(bytes <= LARGEST_SHARING_CELL);
    const uint32_t grains = (uint32_t)divide_up(max_u64(bytes, SMALLEST_CELL), CELL_GRAIN);
    if (LIKELY(bytes <= LARGEST_SMALL_CELL))
        return (struct cell_size){grains, grains * CELL_GRAIN};
    const uint32_t most = SLAB_ROOM / CELL_GRAIN / grains;
    const uint32_t shift = floor_log2(most | 4) - 2;
    return (struct cell_size){LARGEST_SMALL_CELL / CELL_GRAIN + 4 * shift + (most >> shift),
                              SLAB_ROOM / CELL_GRAIN / (most >> shift << shift) * CELL_GRAIN};
}

/* ---- Cells ---- */

static inline struct slab *slab_of(const void *cell)
{
    return as_pointer(as_bits(cell) & -(uint64_t)SLAB_BYTES);
}

static inline void slab_init(struct slab *slab, struct arena *arena, struct cell_size size)
{
    ASSERT(size.size_class < SIZE_CLASSES);
    const uint32_t count = SLAB_ROOM / size.bytes;
    memset(&slab->open, 0, sizeof *slab - offsetof(struct slab, open));
    atomic_init(&slab->arena, arena);
    atomic_init(&slab->free_count, count);
    slab->cell_bytes = size.bytes;
    slab->cell_count = count;
    slab->size_class = size.size_class;
    memset(slab->vacant, 0xff, count / 64 * sizeof(uint64_t));
    slab->vacant[count / 64] = (UINT64_C(1) << count % 64) - 1;
    address_checker_forbid(slab->cells, SLAB_ROOM);
}

static inline uint64_t slab_free_cells(const struct slab *slab)
{
    return relaxed_load(&slab->free_count);
}

static inline bool slab_is_empty(const struct slab *slab)
{
    return slab_free_cells(slab) == slab->cell_count;
}

static ALWAYS_INLINE char *slab_take_cell(struct slab *slab)
{
    ASSERT(slab_free_cells(slab) > 0);
    while (slab->vacant[slab->first_word] == 0)
        slab->first_word++;
    uint64_t *word = &slab->vacant[slab->first_word];
    char *cell = slab->cells + (slab->first_word * 64 + lowest_bit(*word)) * slab->cell_bytes;
    *word &= *word - 1;
    relaxed_store(&slab->free_count, slab_free_cells(slab) - 1);
    return cell;
}

static ALWAYS_INLINE void slab_put_cell(struct slab *slab, const char *cell)
{
    const uint32_t index = (uint32_t)(cell - slab->cells) / slab->cell_bytes;
    ASSERT(!(slab->vacant[index / 64] >> index % 64 & 1));
    address_checker_forbid(cell, slab->cell_bytes);
    slab->vacant[index / 64] |= UINT64_C(1) << index % 64;
    slab->first_word = (uint32_t)min_u64(slab->first_word, index / 64);
    relaxed_store(&slab->free_count, slab_free_cells(slab) + 1);
}

#endif
