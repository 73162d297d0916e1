#ifndef TALLY_LIB_OPS_CLEAR_H
#define TALLY_LIB_OPS_CLEAR_H

#include "ops/removal.h"

/* tally_clear(), with a choice of who has the values and records afterwards. */
void tally_remove_all(tally_table *table, enum new_owner owner);

#endif
