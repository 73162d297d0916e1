/* A screen of text, wrapped to the window, that scrolls. A line that is not indented is a title. */
#ifndef TALLY_TOP_PAGE_H
#define TALLY_TOP_PAGE_H

#include <stdio.h>
#include <tally/snapshot.h>

struct page {
    char *text; /* lines that each end in a null byte */
    size_t text_bytes;
    long first_shown;
    const char *news; /* a warning for the last line of the screen, or NULL */
};

/* Whatever is written to the stream between these two calls replaces the page's text. */
FILE *page_begin(struct page *page);
void page_end(struct page *page, FILE *out);

/* Writes each finding's evidence and remedy as one line apiece, which page_draw() wraps to the
 * window. */
void page_write_findings(FILE *out, const tally_diagnosis *diagnosis);

void page_draw(struct page *page);
void page_clear(struct page *page);

#endif
