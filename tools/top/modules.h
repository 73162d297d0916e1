/* The modules of an image: its program and libraries. They are found from the ELF headers in its
 * memory, so it makes no difference if their files are stripped, replaced, in a container or on
 * another machine. */
#ifndef TALLY_TOP_MODULES_H
#define TALLY_TOP_MODULES_H

#include "image.h"

#include "report/segments.h"

typedef void data_fn(uint64_t address, uint64_t bytes, void *context);

/* Visits each range of memory that holds a module's initialised variables. */
void modules_each_data(const struct image *image, data_fn *visit, void *context);

/* The modules' executable segments, for pprof. Free the result with tally_segments_free(). */
struct segments modules_segments(struct image *image);

#endif
