/* A screen of text, wrapped to the window, that scrolls. A line that is not indented is a title. */
#ifndef TALLY_TOP_PAGE_H
#define TALLY_TOP_PAGE_H

#include <stdio.h>
#include <tally/snapshot.h>

struct page {
    char *text; /* lines that each end in a null byte */
    size_t text_bytes;
    long first_shown;
    const char *news; /* for the last line of the screen, or NULL */
};

/* What is written between these two replaces the text. */
FILE *page_begin(struct page *page);
void page_end(struct page *page, FILE *out);

/* Unlike a report, this leaves the sentences for the page to wrap. */
void page_write_findings(FILE *out, const tally_diagnosis *diagnosis);

void page_draw(struct page *page);
void page_clear(struct page *page);

#endif
