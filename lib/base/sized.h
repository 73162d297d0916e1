/* Reading a struct that the program may have been compiled with another version of. */
#ifndef TALLY_LIB_BASE_SIZED_H
#define TALLY_LIB_BASE_SIZED_H

#include "base/compiler.h"

#include <stdbool.h>
#include <string.h>

/* A shorter struct is from an older header, and the rest is default. A longer one is from a newer
 * header, and must not ask for anything that this library would ignore. NULL is all defaults. */
static inline bool read_sized(const void *given, size_t given_size, void *own, size_t own_size)
{
    memset(own, 0, own_size);
    if (!given)
        return true;
    memcpy(own, given, min_u64(given_size, own_size));
    for (size_t i = own_size; i < given_size; i++) {
        if (((const unsigned char *)given)[i] != 0)
            return false;
    }
    return true;
}

#endif
