/* Removing entries wholesale, for any kind of key. */
#ifndef TALLY_LIB_OPS_BULK_H
#define TALLY_LIB_OPS_BULK_H

#include "table/table.h"

/* How a kind of key shows the program one entry, and gives back its answer. */
typedef bool bulk_pick_fn(struct entry entry, uint64_t value, const void *visitor);

tally_status tally_bulk_remove_if(tally_table *table, bulk_pick_fn *pick, const void *visitor,
                                  size_t *removed, const char *name);

#endif
