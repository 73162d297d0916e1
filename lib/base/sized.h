/* Reading and writing a struct that the program may have been compiled with another version of. */
#ifndef TALLY_LIB_BASE_SIZED_H
#define TALLY_LIB_BASE_SIZED_H

#include "base/compiler.h"

#include <stdbool.h>
#include <string.h>

/* Copies the fields that both versions have, and zeroes the rest. A NULL `from` is all zeros. */
static inline void copy_sized(void *to, size_t to_size, const void *from, size_t from_size)
{
    const size_t common = from ? min_u64(to_size, from_size) : 0;
    if (common > 0)
        memcpy(to, from, common);
    memset((char *)to + common, 0, to_size - common);
}

/* A shorter struct is from an older header, and the rest is default. A longer one is from a newer
 * header, and must not ask for anything that this library would ignore. NULL is all defaults. */
static inline bool read_sized(const void *given, size_t given_size, void *own, size_t own_size)
{
    copy_sized(own, own_size, given, given_size);
    for (size_t i = own_size; given && i < given_size; i++) {
        if (((const unsigned char *)given)[i] != 0)
            return false;
    }
    return true;
}

#endif
