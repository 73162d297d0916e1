/* A table's backlog, and the bound on it. */
#ifndef TALLY_LIB_TABLE_RETIRING_H
#define TALLY_LIB_TABLE_RETIRING_H

#include "table/table.h"

/* Retires something of the table's, and then settles. Best called outside the library's own read
 * section, where it can. */
void tally_table_retire(tally_table *table, struct retired item, uint64_t bytes);

#endif
