/* Names for the addresses of a creation stack. */
#ifndef TALLY_TOP_SYMBOLS_H
#define TALLY_TOP_SYMBOLS_H

#include "image.h"

#include "format/source.h"

/* False if the function is not known. The strings last as long as the image. */
bool symbols_find(struct image *image, uint64_t address, struct frame *out);

/* Returns the file name of the module at `address`, or "". Sets *within to the address in the form
 * that addr2line takes for that file. */
const char *symbols_module(struct image *image, uint64_t address, uint64_t *within);

#endif
