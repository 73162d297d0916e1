/* The tag word of a bucket. Bytes 0 to 6 hold the tags of its slots, with 0 for a free slot. In a
 * head, byte 7 is the filter: one bit for each class of tag that some link of the chain holds. */
#ifndef TALLY_LIB_TAGS_H
#define TALLY_LIB_TAGS_H

#include "compiler.h"

#include <stdbool.h>

#define EVERY_TAG UINT64_C(0x0001010101010101)
#define FILTER_BITS UINT64_C(0xff00000000000000)

static inline uint8_t tag_of(uint64_t hash)
{
    const uint8_t low = (uint8_t)hash;
    return (uint8_t)(low + (low == 0));
}

static inline uint8_t tags_at(uint64_t tags, unsigned index)
{
    return (uint8_t)(tags >> (8 * index));
}

/* The slot must be free. */
static inline uint64_t tags_with(uint64_t tags, unsigned index, uint8_t tag)
{
    return tags | (uint64_t)tag << (8 * index);
}

static inline uint64_t tags_without(uint64_t tags, unsigned index)
{
    return tags & ~(UINT64_C(0xff) << (8 * index));
}

static inline uint64_t filter_bit(uint8_t tag)
{
    return UINT64_C(1) << (56 + tag % 8);
}

/* tags_matching() gives the slots that have a tag as a set: one bit in every SLOT_SET_STRIDE. */
typedef uint64_t slot_set;

#if defined(__SSE2__) && !defined(TALLY_PORTABLE_TAGS)
#include <emmintrin.h>

enum { SLOT_SET_STRIDE = 1 };
#define ALL_SLOTS UINT64_C(0x7f)

static inline slot_set tags_matching(uint64_t tags, uint8_t tag)
{
    const __m128i equal = _mm_cmpeq_epi8(_mm_cvtsi64_si128((long long)tags),
                                         _mm_cvtsi64_si128((long long)(tag * EVERY_TAG)));
    return (unsigned)_mm_movemask_epi8(equal) & ALL_SLOTS;
}

#elif defined(__ARM_NEON) && !defined(TALLY_PORTABLE_TAGS)
#include <arm_neon.h>

enum { SLOT_SET_STRIDE = 8 };
#define ALL_SLOTS EVERY_TAG

static inline slot_set tags_matching(uint64_t tags, uint8_t tag)
{
    const uint8x8_t equal = vceq_u8(vcreate_u8(tags), vdup_n_u8(tag));
    return vget_lane_u64(vreinterpret_u64_u8(equal), 0) & ALL_SLOTS;
}

#else

enum { SLOT_SET_STRIDE = 8 };
#define ALL_SLOTS (EVERY_TAG * 0x80)

/* Adding 0x7f to a byte's low seven bits carries into its top bit unless they are all zero, and
 * never into the next byte, so the result is exact. */
static inline slot_set tags_matching(uint64_t tags, uint8_t tag)
{
    const uint64_t low_bits = EVERY_TAG * 0x7f;
    const uint64_t difference = tags ^ (tag * EVERY_TAG);
    return ~(((difference & low_bits) + low_bits) | difference) & ALL_SLOTS;
}

#endif

static inline slot_set tags_free(uint64_t tags)
{
    return tags_matching(tags, 0);
}

static inline slot_set tags_used(uint64_t tags)
{
    return tags_free(tags) ^ ALL_SLOTS;
}

/* The set must not be empty. */
static inline unsigned slots_first(slot_set slots)
{
    return (unsigned)__builtin_ctzll(slots) / SLOT_SET_STRIDE;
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
