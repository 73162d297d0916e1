/* The page that explains the keys and the columns. */
#ifndef TALLY_TOP_HELP_PAGE_H
#define TALLY_TOP_HELP_PAGE_H

#include "page.h"

void help_page_write(struct page *page);

#endif
