/* From a key to the words that a slot holds for it, and from the first of those to its hash. */
#ifndef TALLY_INLINE_HASH_H
#define TALLY_INLINE_HASH_H

#include <tally/inline/layout.h>

TALLY_INLINE_BEGIN

__extension__ typedef unsigned __int128 tally_uint128;

/* The fractions of the golden ratio and of the root of 3. Both are odd. */
#define TALLY_FIRST_FACTOR UINT64_C(0x9e3779b97f4a7c15)
#define TALLY_SECOND_FACTOR UINT64_C(0xbb67ae8584caa73b)

/* Returns the high half of the product. gcc would keep a 128-bit number in a pair of registers, and
 * in a busy loop, on the stack. */
TALLY_INLINE uint64_t tally_multiply(uint64_t a, uint64_t b, uint64_t *low)
{
#if defined(__x86_64__) && !defined(__clang__)
    uint64_t high;
    __asm__("mul{q|} %3" : "=a"(*low), "=d"(high) : "%0"(a), "r"(b) : "cc");
    return high;
#else
    const tally_uint128 product = (tally_uint128)a * b;
    *low = (uint64_t)product;
    return (uint64_t)(product >> 64);
#endif
}

TALLY_INLINE uint64_t tally_fold(uint64_t a, uint64_t b)
{
    uint64_t low;
    const uint64_t high = tally_multiply(a, b, &low);
    return high ^ low;
}

/* The hash of a word. With the fold alone, keys in arithmetic progression cluster for about one
 * step size in eight. After the second multiplication, every step size that was tried spreads like
 * random keys. */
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
    uint64_t low;
    return tally_multiply(hash, parts, &low);
}

/* NOLINTBEGIN(clang-analyzer-core.*): it cannot see that a copy of `size` bytes sets every word. */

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

/* ---- Keys and values of a fixed size ----
 *
 * These are copied in pieces that do not overlap, which a compiler keeps in registers. It would
 * copy a block through memory, and a load that spans two fresh stores must wait for both. */

/* The piece of `size` bytes at offset `at`, placed as it would be in the word that holds it. */
TALLY_INLINE uint64_t tally_piece_of_word(const void *bytes, size_t at, size_t size)
{
    const char *from = (const char *)bytes + at;
    const size_t place = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? 8 - size - at % 8 : at % 8;
    uint32_t four;
    uint16_t two;
    const uint64_t piece = size == 4   ? *(uint32_t *)__builtin_memcpy(&four, from, 4)
                           : size == 2 ? *(uint16_t *)__builtin_memcpy(&two, from, 2)
                                       : *(const uint8_t *)from;
    return piece << 8 * place;
}

/* As memcpy(), but it pads the copy with zeros to a whole number of words. */
TALLY_INLINE void tally_copy_to_words(void *words, const void *from, size_t size)
{
    uint64_t last = 0;
#pragma GCC unroll 8
    for (size_t at = 0; at < size / 8 * 8; at += 8) {
        uint64_t word;
        __builtin_memcpy(&word, (const char *)from + at, sizeof word);
        __builtin_memcpy((char *)words + at, &word, sizeof word);
    }
    if (size & 4)
        last |= tally_piece_of_word(from, size / 8 * 8, 4);
    if (size & 2)
        last |= tally_piece_of_word(from, size / 4 * 4, 2);
    if (size & 1)
        last |= tally_piece_of_word(from, size / 2 * 2, 1);
    if (size % 8)
        __builtin_memcpy((char *)words + size / 8 * 8, &last, sizeof last);
}

/* As memcpy(). */
TALLY_INLINE void *tally_copy(void *to, const void *from, size_t size)
{
    if (size > 8 * TALLY_MOST_VALUE_WORDS)
        return __builtin_memcpy(to, from, size);
    tally_copy_to_words(to, from, size / 8 * 8);
    __builtin_memcpy((char *)to + size / 8 * 8, (const char *)from + size / 8 * 8, size & 4);
    __builtin_memcpy((char *)to + size / 4 * 4, (const char *)from + size / 4 * 4, size & 2);
    __builtin_memcpy((char *)to + size / 2 * 2, (const char *)from + size / 2 * 2, size & 1);
    return to;
}

/* A key that is compared as bytes. */
TALLY_INLINE void tally_pack_bytes(const void *bytes, size_t size, uint64_t seed, uint64_t *key)
{
    tally_copy_to_words(key, bytes, size);
    key[0] ^= tally_key_mask(key, (unsigned)(size + 7) / 8, seed);
}

/* The reverse, with the padding. */
TALLY_INLINE void *tally_unpack_bytes(const uint64_t *key, size_t size, uint64_t seed,
                                      uint64_t *bytes)
{
    const unsigned words = (unsigned)(size + 7) / 8;
    tally_copy_to_words(bytes, key, 8 * words);
    bytes[0] = key[0] ^ tally_key_mask(key, words, seed);
    return bytes;
}

/* NOLINTEND(clang-analyzer-core.*) */

/* ---- Strings of up to 16 bytes ----
 *
 * A short string is packed into two words. Four pieces of 4 bytes, overlapping as needed, cover any
 * length from 4 to 16. So packing needs no call of memcpy(), and no branch on the length, which a
 * processor would mispredict.
 *
 * Below 16 bytes, the low byte of the second word only repeats a byte of another piece. It is
 * replaced by twice the length plus 1. That makes the word odd, which tells it from the address of
 * a long string's record, kept in the same place. A string of exactly 16 bytes has no byte to
 * spare, so the top bit of its tag is set instead. */

enum { TALLY_LONGEST_SHORT_KEY = 16, TALLY_TAG_OF_16_BYTES = 0x80 };

/* A string of any length. One that the library hands out has a NUL after its last byte. */
struct TALLY_VIEW tally_string {
    const char *bytes;
    size_t length;
};

TALLY_INLINE struct tally_string tally_string_of(const void *bytes, size_t length)
{
    struct tally_string string = {(const char *)bytes, length};
    return string;
}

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
    const uint64_t spare = ((uint64_t)length - TALLY_LONGEST_SHORT_KEY) >> 56; /* 0xff, or 0 */
    key[1] = back ^ ((back ^ (2 * length + 1)) & spare);
    key[0] = front ^ tally_key_mask(key, 2, seed);
    return (unsigned)length / TALLY_LONGEST_SHORT_KEY * TALLY_TAG_OF_16_BYTES;
}

TALLY_INLINE_END

#endif
