/* Memory for the records of string tables.
 *
 * Records are small, are made by one thread and freed in bulk by another, and are read at random.
 * malloc serves that badly: it takes a cache miss to free each one and another to reuse it, keeps
 * them on small pages, and does not hand them back to the system. Here a record is a cell in a slab
 * of equal cells, which a bitmap tracks, and slabs are cut from regions of one huge page. */
#ifndef TALLY_LIB_STORAGE_SLABS_H
#define TALLY_LIB_STORAGE_SLABS_H

#include <stdbool.h>
#include <stddef.h>

enum { LARGEST_CELL = 256 };

/* A cell of at least `bytes`, aligned to 8; or NULL. */
void *tally_cell_new(size_t bytes);
void tally_cell_free(void *cell);

/* The same as a release function. It does not touch the cell, and so takes no cache miss. */
void tally_release_cell(void *cell, void *unused);

/* Unmaps the regions that are not in use. When `idle`, also releases the unused parts of regions
 * that are mostly so, which costs them their huge page. */
void tally_slabs_trim(bool idle);

/* Around a fork, inside the process lock. */
void tally_slabs_lock_all(void);
void tally_slabs_unlock_all(void);

#endif
