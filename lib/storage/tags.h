/* The tag word of a bucket. Bytes 0 to 6 hold the tags of its slots, with 0 for a free slot. In a
 * head, byte 7 is the filter: one bit for each class of tag that some overflow bucket of the chain
 * holds. */
#ifndef TALLY_LIB_STORAGE_TAGS_H
#define TALLY_LIB_STORAGE_TAGS_H

#include "base/atomics.h"

#include <stdbool.h>

#define EVERY_TAG UINT64_C(0x0001010101010101)
#define FILTER_BITS UINT64_C(0xff00000000000000)

static inline uint8_t tag_of(uint64_t hash)
{
    const uint8_t low = (uint8_t)hash;
    return (uint8_t)(low + (low == 0));
}

static inline uint8_t tags_at(uint64_t tags, size_t index)
{
    return (uint8_t)(tags >> (8 * index));
}

/* The slot must be free. */
static inline uint64_t tags_with(uint64_t tags, size_t index, uint8_t tag)
{
    return tags | (uint64_t)tag << (8 * index);
}

static inline uint64_t tags_without(uint64_t tags, size_t index)
{
    return tags & ~(UINT64_C(0xff) << (8 * index));
}

/* A 1 in the byte of each slot that is in use. Adding 0x7f to a byte's low seven bits carries into
 * its top bit unless they are all zero, and never into the next byte. */
static inline uint64_t tags_used_bytes(uint64_t tags)
{
    const uint64_t low_bits = EVERY_TAG * 0x7f;
    return (((tags & low_bits) + low_bits) | tags) >> 7 & EVERY_TAG;
}

/* A tag's class is its top three bits, which are the same as in the low byte of its hash. */
static inline uint64_t filter_bit(uint8_t tag)
{
    return UINT64_C(1) << (56 + tag / 32);
}

static inline bool tags_may_have_spilled(uint64_t tags, uint64_t hash)
{
    return (tags & filter_bit((uint8_t)hash)) != 0;
}

/* A tag_pattern is a tag in every byte. tags_matching() gives the slots that have it as a set, with
 * one bit in every SLOT_SET_STRIDE. */

#if defined(__SSE2__) && !defined(TALLY_PORTABLE_TAGS)
#include <emmintrin.h>

typedef __m128i tag_pattern;
typedef uint32_t slot_set;
enum { SLOT_SET_STRIDE = 1 };
#define ALL_SLOTS 0x7fU
#define FREE_PATTERN _mm_setzero_si128()

static inline tag_pattern tag_pattern_of(uint64_t hash)
{
    const __m128i low = _mm_cvtsi32_si128((int)hash);
    return _mm_max_epu8(_mm_shufflelo_epi16(_mm_unpacklo_epi8(low, low), 0), _mm_set1_epi8(1));
}

static inline slot_set vector_matching(__m128i tags, tag_pattern pattern)
{
    return (unsigned)_mm_movemask_epi8(_mm_cmpeq_epi8(tags, pattern)) & ALL_SLOTS;
}

static inline slot_set tags_matching(uint64_t tags, tag_pattern pattern)
{
    return vector_matching(_mm_cvtsi64_si128((long long)tags), pattern);
}

#elif defined(__ARM_NEON) && !defined(TALLY_PORTABLE_TAGS)
#include <arm_neon.h>

typedef uint8x8_t tag_pattern;
typedef uint64_t slot_set;
enum { SLOT_SET_STRIDE = 8 };
#define ALL_SLOTS EVERY_TAG
#define FREE_PATTERN vdup_n_u8(0)

static inline tag_pattern tag_pattern_of(uint64_t hash)
{
    return vdup_n_u8(tag_of(hash));
}

static inline slot_set tags_matching(uint64_t tags, tag_pattern pattern)
{
    return vget_lane_u64(vreinterpret_u64_u8(vceq_u8(vcreate_u8(tags), pattern)), 0) & ALL_SLOTS;
}

#else

typedef uint64_t tag_pattern;
typedef uint64_t slot_set;
enum { SLOT_SET_STRIDE = 8 };
#define ALL_SLOTS (EVERY_TAG * 0x80)
#define FREE_PATTERN 0

static inline tag_pattern tag_pattern_of(uint64_t hash)
{
    return tag_of(hash) * EVERY_TAG;
}

static inline slot_set tags_matching(uint64_t tags, tag_pattern pattern)
{
    return (tags_used_bytes(tags ^ pattern) ^ EVERY_TAG) << 7;
}

#endif

static inline slot_set tags_free(uint64_t tags)
{
    return tags_matching(tags, FREE_PATTERN);
}

static inline slot_set tags_used(uint64_t tags)
{
    return tags_free(tags) ^ ALL_SLOTS;
}

/* The set must not be empty. */
static inline size_t slots_first(slot_set slots)
{
#if X86_ASSEMBLY
    size_t index;
    __asm__("rep bsfl %1, %k0" : "=r"(index) : "r"(slots));
    return index;
#else
    return lowest_bit(slots) / SLOT_SET_STRIDE;
#endif
}

static inline slot_set slots_rest(slot_set slots)
{
    return slots & (slots - 1);
}

static inline unsigned slots_count(slot_set slots)
{
    return (unsigned)__builtin_popcountll(slots);
}

#endif
