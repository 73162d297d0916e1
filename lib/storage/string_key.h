/* String keys of 4 to 16 bytes, which is most words and names.
 *
 * Four overlapping loads cover any such key. Hashing and comparing it then take no call, and no
 * branch on its length, which a processor cannot predict. */
#ifndef TALLY_LIB_STORAGE_STRING_KEY_H
#define TALLY_LIB_STORAGE_STRING_KEY_H

#include "base/compiler.h"
#include "storage/hash.h"

#include <stdbool.h>
#include <string.h>

/* Two keys of one length are equal exactly if these are. */
struct short_key {
    uint64_t front, back;
};

static inline bool key_is_short(size_t length)
{
    return length >= 4 && length <= sizeof(struct short_key);
}

/* Piece 0 to 3 of a key. */
static inline uint64_t short_key_piece(const char *key, size_t length, unsigned piece)
{
    const size_t inward = piece % 2 * (length / 8 * 4);
    uint32_t bytes;
    memcpy(&bytes, piece < 2 ? key + inward : key + (length - inward) - 4, sizeof bytes);
    return bytes;
}

static inline struct short_key short_key_read(const char *key, size_t length)
{
    return (struct short_key){
        short_key_piece(key, length, 0) << 32 | short_key_piece(key, length, 1),
        short_key_piece(key, length, 2) << 32 | short_key_piece(key, length, 3)};
}

static inline bool short_keys_are_equal(const char *a, const char *b, size_t length)
{
    uint64_t difference = 0;
    for (unsigned piece = 0; piece < 4; piece++)
        difference |= short_key_piece(a, length, piece) ^ short_key_piece(b, length, piece);
    return difference == 0;
}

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

/* The word of a string key: see hash.h. */
static ALWAYS_INLINE uint64_t string_word(const struct secret *secret, const void *key,
                                          size_t length)
{
    return LIKELY(key_is_short(length))
               ? short_key_hash(secret, short_key_read(key, length)) + length
               : tally_hash_with(secret, key, length);
}

#endif
