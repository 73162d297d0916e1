/* Walks: each, scan, remove_if and random, for any kind of key. */
#ifndef TALLY_LIB_OPS_WALK_H
#define TALLY_LIB_OPS_WALK_H

#include "storage/chain.h"
#include "table/table.h"

/* How a kind of key shows entries to the program. Returns false as soon as the program does. */
typedef bool walk_visit_fn(const struct entry *entries, size_t count, void *visitor);

tally_status tally_walk_scan(const tally_table *table, tally_cursor *cursor, walk_visit_fn *visit,
                             void *visitor, const char *name);
tally_status tally_walk_each(const tally_table *table, walk_visit_fn *visit, void *visitor,
                             const char *name);

/* False if the table is empty. */
bool tally_walk_random(const tally_table *table, struct entry *out, const char *name);

/* Shows `pick` one entry at a time. Defined in ops/bulk.c. */
tally_status tally_bulk_remove_if(tally_table *table, walk_visit_fn *pick, void *visitor,
                                  size_t *removed, const char *name);

#endif
