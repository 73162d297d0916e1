/* Freeing a table that nobody calls any more. */
#ifndef TALLY_LIB_OPS_DISPOSE_H
#define TALLY_LIB_OPS_DISPOSE_H

#include "table/table.h"

/* Releases each value that it owns, and frees each key. Its buckets can still be read. */
void tally_dispose_of_entries(const tally_table *table);

/* The last step, once no report is reading it. */
void tally_dispose_of_table(tally_table *table);

#endif
