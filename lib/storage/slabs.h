/* An allocator of "cells": for records, and for the stripes that a lookup must get without malloc.
 *
 * A few surviving records can keep every page of an allocator resident. The only cure is to move
 * them, which takes knowing how full the memory around each is, and malloc does not say. So a cell
 * lies in a slab of equal cells (slab.h), and slabs are cut from huge pages (regions.h). A cell too
 * large to share a slab gets a run of them, or a mapping. Any thread may free any cell. */
#ifndef TALLY_LIB_STORAGE_SLABS_H
#define TALLY_LIB_STORAGE_SLABS_H

#include <stdbool.h>
#include <stddef.h>

/* A cell of at least `bytes`, aligned to 8, or NULL. */
void *tally_cell_new(size_t bytes);

enum { LARGEST_FIXED_CELL = 8192 };

/* A cell that will never be moved, and so is kept apart from records. Its alignment is the lesser
 * of 128 and its size rounded up to a power of two. This does not call malloc, and returns NULL
 * rather than wait for another thread. */
void *tally_cell_try_fixed(size_t bytes);

/* `bytes` is what was asked for. Freeing does not touch the cell, and so takes no cache miss. */
void tally_cell_free(void *cell, size_t bytes);

/* ---- For compaction ---- */

/* Whether the slabs in use are so empty, taken together, that it is time to move cells. */
bool tally_slabs_are_sparse(void);

/* Whether a cell's slab is so empty that the cell should move, to let the slab be released. */
bool tally_cell_should_move(const void *cell, size_t bytes);

/* A cell to move it to, in a slab that holds only cells which were moved; or NULL. */
void *tally_cell_new_packed(size_t bytes);

#endif
