/* Small cells of memory, for the records of string tables and for counters that lookups need.
 *
 * Records are small, are made by one thread and freed in bulk by another, and are read at random.
 * malloc serves that badly: it takes a cache miss to free each one and another to reuse it, keeps
 * them on small pages, and does not hand them back to the system. Here a record is a cell in a slab
 * of equal cells, which a bitmap tracks, and slabs are cut from regions of one huge page. */
#ifndef TALLY_LIB_STORAGE_SLABS_H
#define TALLY_LIB_STORAGE_SLABS_H

#include <stddef.h>

/* Up to the first, sizes go in steps of 8. Above it they are powers of two. */
enum { LARGEST_FITTED_CELL = 256, LARGEST_CELL = 8192 };

/* A cell of at least `bytes`, or NULL. It is aligned as its size is, up to 128. */
void *tally_cell_new(size_t bytes);

/* The same, but it calls no malloc and gives up rather than wait for another thread. */
void *tally_cell_try_new(size_t bytes);

void tally_cell_free(void *cell);

/* The same as a release function. It does not touch the cell, and so takes no cache miss. */
void tally_release_cell(void *cell, void *unused);

#endif
