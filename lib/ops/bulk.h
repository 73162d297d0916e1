/* Removing entries wholesale, for any kind of key. */
#ifndef TALLY_LIB_OPS_BULK_H
#define TALLY_LIB_OPS_BULK_H

#include "ops/walk.h"

/* `pick` is shown one entry at a time. */
tally_status tally_bulk_remove_if(tally_table *table, walk_visit_fn *pick, void *visitor,
                                  size_t *removed, const char *name);

#endif
