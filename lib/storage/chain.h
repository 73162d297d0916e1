/* Adding to, removing from and reading one chain, which is named by its array and its index. What
 * an entry means is not known here. */
#ifndef TALLY_LIB_STORAGE_CHAIN_H
#define TALLY_LIB_STORAGE_CHAIN_H

#include "storage/array.h"

/* ---- Under the chain's lock ---- */

/* A slot that an entry can go into without fail. */
struct vacancy {
    struct bucket bucket;
    size_t index;
    unsigned depth;        /* overflow buckets that a search follows to reach `bucket` */
    uint32_t new_overflow; /* the number of `bucket`, if it has yet to be attached */
    uint32_t *link;        /* where that number is to go */
};

/* Fails only for want of an overflow bucket, with TALLY_NO_MEMORY or TALLY_FULL. */
tally_status tally_chain_secure(struct array *array, uint64_t index, uint64_t hash,
                                enum taker taker, struct vacancy *vacancy);

/* Shows the entry whose words the caller has written to the vacancy. The caller then advances the
 * version, so that a writer who found the key absent looks again. */
void tally_chain_occupy(struct tally_head *head, const struct vacancy *vacancy, uint64_t hash,
                        unsigned tag);

static inline void chain_cancel(struct array *array, uint64_t index, const struct vacancy *vacancy)
{
    if (vacancy->new_overflow != NO_OVERFLOW)
        tally_overflow_give_back(&array->overflow, index, vacancy->new_overflow);
}

/* Removes the entry in a slot of one of the chain's buckets, and unlocks the chain. Returns whether
 * that hints at a sparse table: it emptied the chain, or brought its shard's overflow buckets down
 * to a power of two, as under a very weak hash. */
bool tally_chain_remove(struct array *array, uint64_t index, uint64_t seed, struct bucket bucket,
                        size_t slot);

struct bucket tally_chain_last(const struct array *array, uint64_t index);

/* Gives back the overflow buckets of a chain that no reader has ever been able to reach, and
 * empties it. */
void tally_chain_discard(struct array *array, uint64_t index);

/* ---- With no lock, in a read section ---- */

/* Copies of entries: the first `width` words of each, and its tag. They must not include a value
 * of several words, which only a search can read whole. */
struct copies {
    uint64_t *words;
    uint8_t *tags;
    size_t width;
    size_t count, room;
};

struct hash_range {
    uint64_t first, last;
};

/* Which entries of a chain to copy. */
struct selection {
    const struct hash_range *range; /* the chain is taken to have only these hashes; NULL for any */
    uint64_t seed;                  /* needed with a range */
    size_t skip;                    /* leaves out so many at the start */
};

#define CHAIN_MOVED SIZE_MAX

/* Returns the chain's length at one moment, or CHAIN_MOVED. It puts as many entries of that moment
 * as fit after those that `copies` has, but leaves the count to the caller. The length may count
 * twice an entry that is being pulled forward, unless the whole chain was copied. */
size_t tally_chain_read(const struct array *array, uint64_t index, struct selection selection,
                        const struct copies *copies);

static inline size_t chain_length(const struct array *array, uint64_t index)
{
    return tally_chain_read(array, index, (struct selection){0}, &(struct copies){0});
}

/* The same, copying just the first word of each entry, of up to MOST_FIRST_WORDS. */
enum { MOST_FIRST_WORDS = 64 };
size_t tally_chain_first_words(const struct array *array, uint64_t index, uint64_t *words,
                               size_t room);

/* How many different first words the chain has, which is how far a larger array could split it. It
 * looks at the first 64 entries of a long chain, and just counts those of a lone head. */
size_t tally_chain_words(const struct array *array, uint64_t index);

/* Overflow buckets that a search follows to reach the entry at `position`, counted from 0. */
static inline uint64_t chain_depth_of(uint64_t position)
{
    return position < TALLY_HEAD_SLOTS ? 0 : 1 + (position - TALLY_HEAD_SLOTS) / OVERFLOW_SLOTS;
}

#endif
