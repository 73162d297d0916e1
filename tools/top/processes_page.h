/* The page with each process's own figures and findings, and the reason why any is not shown. */
#ifndef TALLY_TOP_PROCESSES_PAGE_H
#define TALLY_TOP_PROCESSES_PAGE_H

#include "family.h"
#include "page.h"
#include "watch.h"

void processes_page_write(struct page *page, const struct family *family,
                          const struct watch *watch);

#endif
