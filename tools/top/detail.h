/* The page with all that is known of one table. */
#ifndef TALLY_TOP_DETAIL_H
#define TALLY_TOP_DETAIL_H

#include "page.h"
#include "watch.h"

/* If the table can no longer be read, the page keeps its text, or gets what the watch last saw. */
void detail_write(struct page *page, const struct watch *watch, struct row_key key);

#endif
