/* Where the programs and libraries of a running process lie, from /proc/PID/maps.
 *
 * dwfl_linux_proc_report() takes neighbouring mappings of one file for one module. A program that
 * maps a library again to read its symbols, as backtrace libraries do, often gets the place just
 * below it, and the module would then seem to begin there. */
#ifndef TALLY_TOP_MAPPINGS_H
#define TALLY_TOP_MAPPINGS_H

#include "image.h"

/* Reports the modules to `dwfl`, and adds the image's starts. */
void mappings_report(struct image *image, pid_t thread, Dwfl *dwfl);

#endif
