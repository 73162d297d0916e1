/* Cells of memory, for records and for the counters that lookups need.
 *
 * Records are made by one thread, freed in bulk by another, and read at random. A few survivors can
 * keep every page of an allocator resident, and the only cure is to move them, which takes knowing
 * how full their neighbourhood is. malloc does not say. So a record is a cell in a slab of equal
 * cells, which a bitmap tracks, and slabs are cut from regions of one huge page. A cell too large
 * to share a slab gets a run of them, or a mapping. docs/design.md has the measurements. */
#ifndef TALLY_LIB_STORAGE_SLABS_H
#define TALLY_LIB_STORAGE_SLABS_H

#include <stdbool.h>
#include <stddef.h>

/* A cell of at least `bytes`, aligned to 8, or NULL. */
void *tally_cell_new(size_t bytes);

enum { LARGEST_FIXED_CELL = 8192 };

/* One for something that cannot be moved, and so is kept apart. It is aligned as its size is, up to
 * 128. This calls no malloc, and gives up rather than wait for another thread. */
void *tally_cell_try_fixed(size_t bytes);

/* `bytes` is what was asked for. It does not touch the cell, and so takes no cache miss. */
void tally_cell_free(void *cell, size_t bytes);

/* ---- For compaction ---- */

/* Whether the slabs in use are so empty, taken together, that it is time to move cells. */
bool tally_slabs_are_sparse(void);

/* Whether a cell should make way, so that its slab can be released. */
bool tally_cell_should_move(const void *cell, size_t bytes);

/* A cell to move it to, in a slab that holds only cells which were moved; or NULL. */
void *tally_cell_new_packed(size_t bytes);

#endif
