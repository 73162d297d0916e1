/* From a key to the words that a slot holds for it, and from the first of those to its hash. */
#ifndef TALLY_INLINE_HASH_H
#define TALLY_INLINE_HASH_H

#include <tally/inline/layout.h>

TALLY_INLINE_BEGIN

__extension__ typedef unsigned __int128 tally_uint128;

/* The fractions of the golden ratio and of the root of 3. Both are odd. */
#define TALLY_FIRST_FACTOR UINT64_C(0x9e3779b97f4a7c15)
#define TALLY_SECOND_FACTOR UINT64_C(0xbb67ae8584caa73b)

TALLY_INLINE uint64_t tally_fold(uint64_t a, uint64_t b)
{
    const tally_uint128 product = (tally_uint128)a * b;
    return (uint64_t)(product >> 64) ^ (uint64_t)product;
}

/* The hash of a word. The fold alone crowds one stride of keys in eight. With the second
 * multiplication, every stride tried spreads like random keys. */
TALLY_INLINE uint64_t tally_mix(uint64_t word, uint64_t seed)
{
#ifdef TALLY_SYNC_POINTS
    if (seed <= TEST_HASH_SEED)
        return tally_test_hash(word);
#endif
    return tally_fold(word ^ seed, TALLY_FIRST_FACTOR) * TALLY_SECOND_FACTOR;
}

/* Which of `parts` equal ranges holds the hash. It keeps hashes in order at every size. */
TALLY_INLINE uint64_t tally_part(uint64_t hash, uint64_t parts)
{
    return (uint64_t)((tally_uint128)hash * parts >> 64);
}

/* A key of several words stores no hash. Instead its first word is XORed with this keyed hash of
 * the others, which makes it depend on the whole key, and can be undone. */
TALLY_INLINE uint64_t tally_key_mask(const uint64_t *key, unsigned words, uint64_t seed)
{
    uint64_t mask = seed * TALLY_SECOND_FACTOR;
#pragma GCC unroll 4
    for (unsigned i = 1; i < words; i += 2)
        mask = tally_fold(key[i] ^ seed, mask ^ (i + 1 < words ? key[i + 1] : 0));
    return words > 1 ? mask : 0;
}

/* ---- Keys of a fixed size that are compared as bytes ---- */

/* Where a word of such a key comes from. The last may overlap the one before. */
TALLY_INLINE size_t tally_word_offset(size_t size, unsigned word)
{
    return size < 8 ? 0 : 8 * word + 8 <= size ? 8 * word : size - 8;
}

TALLY_INLINE void tally_pack_bytes(const void *bytes, size_t size, uint64_t seed, uint64_t *key)
{
    const unsigned words = (unsigned)(size + 7) / 8;
    key[0] = 0;
#pragma GCC unroll 8
    for (unsigned i = 0; i < words; i++)
        __builtin_memcpy(&key[i], (const char *)bytes + tally_word_offset(size, i),
                         size < 8 ? size : 8);
    key[0] ^= tally_key_mask(key, words, seed);
}

/* ---- Strings of up to 16 bytes ----
 *
 * Four pieces of 4 bytes cover any string of 4 to 16, so reading one takes no call, and no branch
 * on its length, which a processor cannot predict. Below 16 the pieces overlap, and the second
 * word's low byte is spare. It holds twice the length plus 1: being odd, that word is then unlike
 * the address of a long key. A string of just 16 bytes could imitate either, so the top bit of a
 * string's tag says whether it is one of those. */

enum { TALLY_LONGEST_SHORT_KEY = 16, TALLY_TAG_OF_16_BYTES = 0x80 };

TALLY_INLINE size_t tally_piece_offset(size_t length, unsigned piece)
{
    const size_t inward = piece % 2 * (length / 8 * 4);
    return piece < 2 ? inward : length - inward - 4;
}

TALLY_INLINE uint32_t tally_little_endian(uint32_t piece)
{
    return __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? __builtin_bswap32(piece) : piece;
}

TALLY_INLINE uint64_t tally_piece(const uint8_t *string, size_t length, unsigned piece)
{
    uint32_t bytes;
    __builtin_memcpy(&bytes, string + tally_piece_offset(length, piece), sizeof bytes);
    return tally_little_endian(bytes);
}

/* Returns the top bit of its tag. */
TALLY_INLINE unsigned tally_pack_string(const void *string, size_t length, uint64_t seed,
                                        uint64_t *key)
{
    const uint8_t *bytes = (const uint8_t *)string;
    uint64_t front = 0, back = 0;
    if (TALLY_LIKELY(length >= 4)) {
        front = tally_piece(bytes, length, 0) << 32 | tally_piece(bytes, length, 1);
        back = tally_piece(bytes, length, 2) << 32 | tally_piece(bytes, length, 3);
    } else if (length > 0) {
        front = bytes[0] | (uint64_t)bytes[length / 2] << 8 | (uint64_t)bytes[length - 1] << 16;
    }
    key[1] = length < TALLY_LONGEST_SHORT_KEY ? (back & ~UINT64_C(0xff)) | (2 * length + 1) : back;
    key[0] = front ^ tally_key_mask(key, 2, seed);
    return (unsigned)length / TALLY_LONGEST_SHORT_KEY * TALLY_TAG_OF_16_BYTES;
}

TALLY_INLINE_END

#endif
