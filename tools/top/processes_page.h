/* The page with each process's own figures and findings, and the reason why any is not shown. */
#ifndef TALLY_TOP_PROCESSES_PAGE_H
#define TALLY_TOP_PROCESSES_PAGE_H

#include "followed.h"
#include "monitor.h"
#include "page.h"

void processes_page_write(struct page *page, const struct followed *followed,
                          const struct monitor *monitor);

#endif
