#include "help_page.h"

static const char help[] =
    "Keys\n"
    "  Up Down      choose a row, or scroll; also PgUp, PgDn, Home, End, k, j, g, G\n"
    "  Enter        show a table's details and findings, or open or close a group\n"
    "  Left         close a group, or go back\n"
    "  /            filter by name, origin, finding or process id; Esc clears\n"
    "  p            show each process's own figures and findings\n"
    "  c            follow child processes, or stop following them\n"
    "  m a w e f n  sort by memory, activity, waiting, entries, findings or name\n"
    "  q            quit\n"
    "\n"
    "Columns\n"
    "  COUNT        tables of one name or origin, summed as a group; ~ if estimated\n"
    "  TABLE        the name, or else the function, file and line that made it\n"
    "  BYTES        the table's footprint, with its long keys\n"
    "  ADD/s        keys added since the last refresh; REMOVE/s, keys removed\n"
    "  HIT%         the share of lookups that found their key\n"
    "  CALLS/s      lookups and writes of every kind, which is what activity means\n"
    "  WAIT%        writers' time lost to locks and throttling; 100 is one thread\n"
    "  FINDINGS     what is wrong; the details give the evidence and the remedy\n"
    "\n"
    "A wider window shows more columns. The manual is in man tally-top.\n";

void help_page_write(struct page *page)
{
    FILE *out = page_begin(page);
    fputs(help, out);
    page_end(page, out);
}
