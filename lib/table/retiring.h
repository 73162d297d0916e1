/* A table's backlog, and the bound on it. */
#ifndef TALLY_LIB_TABLE_RETIRING_H
#define TALLY_LIB_TABLE_RETIRING_H

#include "table/table.h"

/* Retires something of the table's. The thread may then be throttled, but only outside the
 * library's read sections, so call it there if possible. */
void tally_table_retire(tally_table *table, struct retired item, uint64_t bytes);

#endif
