/* From a key to its word, and from a word to its hash.
 *
 * The word is what a slot stores: an integer key itself, the caller's hash of an object, or what
 * string_key.h makes of a string. The hash is the word mixed with the table's seed. Its high bits
 * choose the bucket and its low byte is the tag, so a resize needs nothing but the slots. */
#ifndef TALLY_LIB_STORAGE_HASH_H
#define TALLY_LIB_STORAGE_HASH_H

#include "base/compiler.h"

#include <stddef.h>

/* XXH3's seed alone does not stop chosen collisions, so strings are hashed with a secret. One for
 * the process keeps tables small; the seed comes in when the word is mixed. */
struct secret {
    _Alignas(CACHE_LINE) uint64_t words[24];
};

/* The second is the same in every run, for tables with a fixed seed. */
extern struct secret tally_random_secret, tally_fixed_secret;

/* It serves only to disguise the checksums in snapshots. */
extern struct secret tally_checksum_secret;

/* Fills the secrets, once. */
void tally_secrets_prepare(void);

/* XXH3. */
uint64_t tally_hash_with(const struct secret *secret, const void *bytes, size_t length);

/* A keyed hash under a secret that serves nothing else, so its results may be seeds. */
uint64_t tally_hash_privately(uint64_t number);

static inline uint64_t multiply_and_fold(uint64_t a, uint64_t b)
{
    const uint128 product = (uint128)a * b;
    return (uint64_t)(product >> 64) ^ (uint64_t)product;
}

#ifdef TALLY_SYNC_POINTS
/* A test that sets a table's seed to this chooses its hashes, and so its chains and tags. */
enum { TEST_HASH_SEED = 1 };
uint64_t tally_test_hash(uint64_t word);
#endif

/* The fold alone crowds one stride of keys in eight. With the second multiplication, every stride
 * tried spreads like random keys. Its factor is the fraction of the root of 3, and both are odd. */
static inline uint64_t hash_mix(uint64_t word, uint64_t seed)
{
#ifdef TALLY_SYNC_POINTS
    if (seed == TEST_HASH_SEED)
        return tally_test_hash(word);
#endif
    return multiply_and_fold(word ^ seed, GOLDEN_RATIO) * UINT64_C(0xbb67ae8584caa73b);
}

/* Which of `parts` equal ranges holds the hash. It keeps hashes in order at every size. */
static inline uint64_t hash_part(uint64_t hash, uint64_t parts)
{
    return (uint64_t)(((uint128)hash * parts) >> 64);
}

/* The lowest hash in a part. One past the last part wraps to 0. */
static inline uint64_t hash_part_start(uint64_t part, uint64_t parts)
{
    return (uint64_t)((((uint128)part << 64) + parts - 1) / parts);
}

#endif
