/* The word of a string key: see hash.h. */
#ifndef TALLY_LIB_STRING_WORD_H
#define TALLY_LIB_STRING_WORD_H

#include "hash.h"
#include "short_key.h"

/* The analyzer would go through all of xxHash again for each caller. */
#ifndef __clang_analyzer__
#define XXH_INLINE_ALL
#endif
#include <xxhash.h>

/* At a constant length, XXH3 comes down to a dozen instructions. */
static inline __attribute__((flatten)) uint64_t short_key_hash(const struct secret *secret,
                                                               struct short_key key)
{
    return XXH3_64bits_withSecret(&key, sizeof key, secret, sizeof *secret);
}

static ALWAYS_INLINE uint64_t string_word(const struct secret *secret, const void *key,
                                          size_t length)
{
    return LIKELY(key_is_short(length))
               ? short_key_hash(secret, short_key_read(key, length)) + length
               : tally_hash_with(secret, key, length);
}

#endif
