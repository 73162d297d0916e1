/* The process's secrets, and hashing bytes of any length with them. <tally/inline/hash.h> has the
 * hashing of a slot's first word, whose high bits choose the head and whose low byte is the tag. */
#ifndef TALLY_LIB_STORAGE_HASH_H
#define TALLY_LIB_STORAGE_HASH_H

#include "base/compiler.h"

#include <stddef.h>

/* XXH3's seed alone does not stop chosen collisions, so long strings are hashed with a secret. One
 * for the process keeps tables small; a table's seed comes in when the word is mixed. */
struct secret {
    _Alignas(CACHE_LINE) uint64_t words[24];
};

/* For every table that has no fixed seed. */
extern struct secret tally_random_secret;

/* Used only to disguise the checksums of keys in snapshots. */
extern struct secret tally_checksum_secret;

/* Fills the secrets, once. */
void tally_secrets_prepare(void);

/* For a string table with a fixed seed: the same in every run, and as hard to guess as the seed. */
void tally_secret_from_seed(struct secret *secret, uint64_t seed);

/* XXH3. */
uint64_t tally_hash_with(const struct secret *secret, const void *bytes, size_t length);

/* A keyed hash whose secret is used for nothing else, so that its results can be tables' seeds. */
uint64_t tally_hash_privately(uint64_t number);

/* The lowest hash that tally_part() puts in `part`. For one past the last part it wraps to 0. */
static inline uint64_t hash_part_start(uint64_t part, uint64_t parts)
{
    return (uint64_t)((((uint128)part << 64) + parts - 1) / parts);
}

#endif
