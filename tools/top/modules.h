/* The programs and libraries in an image, as their headers in its memory describe them. So it makes
 * no difference if their files are stripped, replaced, in a container or on another machine. */
#ifndef TALLY_TOP_MODULES_H
#define TALLY_TOP_MODULES_H

#include "image.h"

#include "report/segments.h"

typedef void data_fn(uint64_t address, uint64_t bytes, void *context);

/* Visits each stretch of memory that holds a module's initialised variables. */
void modules_each_data(const struct image *image, data_fn *visit, void *context);

/* Their code, for pprof. Free it with tally_segments_free(). */
struct segments modules_segments(struct image *image);

#endif
