/* Where the programs and libraries of a running process lie, from /proc/PID/maps.
 *
 * dwfl_linux_proc_report() will not do, because it treats neighbouring mappings of one file as one
 * module. A program may map a library a second time to read its symbols, as backtrace libraries do.
 * That mapping often lands just below the loaded library, which would then seem to begin there. */
#ifndef TALLY_TOP_MAPPINGS_H
#define TALLY_TOP_MAPPINGS_H

#include "image.h"

/* Reports the modules to `dwfl`, and adds to image->starts each address at which one may begin. */
void mappings_report(struct image *image, pid_t thread, Dwfl *dwfl);

#endif
