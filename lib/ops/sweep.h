/* remove_if, for any form of key. */
#ifndef TALLY_LIB_OPS_SWEEP_H
#define TALLY_LIB_OPS_SWEEP_H

#include "ops/iterator.h"

/* `pick` is shown one entry at a time, with the whole of its slot. */
tally_status tally_sweep(tally_table *table, visit_fn *pick, void *visitor, size_t *removed,
                         const char *name);

#endif
