/* The page with all that is known of one table. */
#ifndef TALLY_TOP_DETAIL_H
#define TALLY_TOP_DETAIL_H

#include "monitor.h"
#include "page.h"

/* Writes the page from a new snapshot. If the table can no longer be read, the page keeps the text
 * that it has. If it has none yet, it is written from the snapshots saved in the table's row. */
void detail_write(struct page *page, const struct monitor *monitor, struct row_key key);

#endif
