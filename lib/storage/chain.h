/* Adding to, removing from and copying chains, each of which is named by its array and its index.
 * Entries are just words here. Looking for a key is the job of ops/search.c. */
#ifndef TALLY_LIB_STORAGE_CHAIN_H
#define TALLY_LIB_STORAGE_CHAIN_H

#include "storage/array.h"

/* ---- Under the chain's lock ---- */

/* A free slot that has been reserved, so that adding an entry there cannot fail. */
struct vacancy {
    struct bucket bucket;
    size_t index;
    unsigned depth;        /* overflow buckets that a search follows to reach `bucket` */
    uint32_t new_overflow; /* the number of `bucket`, if it has yet to be attached */
    uint32_t *link;        /* where that number is to go */
};

/* Follow it with tally_chain_occupy() or chain_cancel(). It fails only for lack of an overflow
 * bucket, with TALLY_NO_MEMORY or TALLY_FULL. */
tally_status tally_chain_reserve(struct array *array, uint64_t index, uint64_t hash,
                                 enum taker taker, struct vacancy *vacancy);

/* Publishes the entry whose words the caller has written to the vacancy. The caller then advances
 * the version, so that a writer who found the key absent looks again. */
void tally_chain_occupy(struct tally_head *head, const struct vacancy *vacancy, uint64_t hash,
                        unsigned tag);

static inline void chain_cancel(struct array *array, uint64_t index, const struct vacancy *vacancy)
{
    if (vacancy->new_overflow != NO_OVERFLOW)
        tally_overflow_give_back(&array->overflow, index, vacancy->new_overflow);
}

/* Removes the entry in a slot of one of the chain's buckets, and unlocks the chain. Returns whether
 * the table's size is worth checking: if the chain is now empty, or if its shard's count of
 * overflow buckets fell to a power of two. The second is for a weak hash, under which chains seldom
 * empty. */
bool tally_chain_remove(struct array *array, uint64_t index, uint64_t seed, struct bucket bucket,
                        size_t slot);

struct bucket tally_chain_last(const struct array *array, uint64_t index);

/* Gives back the overflow buckets of a chain that no reader has ever been able to reach, and
 * empties it. */
void tally_chain_discard(struct array *array, uint64_t index);

/* ---- With no lock, in a read section ---- */

/* A buffer for copies of entries: the first `width` words of each, and its tag. tally_chain_read()
 * can tear a value of several words that is being rewritten, so such a copy must not be used. */
struct copies {
    uint64_t *words;
    uint8_t *tags;
    size_t width;
    size_t count, room;
    size_t longest_chain; /* the most that came from one chain. Those are next to each other. */
};

struct hash_range {
    uint64_t first, last;
};

/* Which entries of a chain to copy. */
struct selection {
    const struct hash_range *range; /* only entries with these hashes count; NULL for all */
    uint64_t seed;                  /* needed with a range */
    size_t skip;                    /* this many are counted but not copied */
};

#define CHAIN_MOVED SIZE_MAX

/* Returns how many selected entries the chain had at one moment, or CHAIN_MOVED. It appends as many
 * of them as fit to `copies`, but does not change copies->count. Unless all were copied, an entry
 * that is being pulled forward may be counted twice. */
size_t tally_chain_read(const struct array *array, uint64_t index, struct selection selection,
                        const struct copies *copies);

static inline size_t chain_length(const struct array *array, uint64_t index)
{
    return tally_chain_read(array, index, (struct selection){0}, &(struct copies){0});
}

/* tally_chain_read() of just the first word of each entry. `room` is at most MOST_FIRST_WORDS. */
enum { MOST_FIRST_WORDS = 64 };
size_t tally_chain_first_words(const struct array *array, uint64_t index, uint64_t *words,
                               size_t room);

/* How many different first words the chain has, which is how far a larger array could split it. It
 * compares at most MOST_FIRST_WORDS, and with no overflow bucket it takes all to be different. */
size_t tally_chain_words(const struct array *array, uint64_t index);

/* A faster tally_chain_read() of several whole chains, which stops at one that does not fit or was
 * locked, changed or moved. Returns how many chains it copied, and advances copies->count. It may
 * leave out tags, except those of strings.
 *
 * It also prefetches for two later calls, unless `far_flips` is 0: the heads and slots at each
 * index XOR `far_flips`, and the overflow buckets at each index XOR `near_flips`. */
size_t tally_chain_gather(const struct array *array, const uint32_t *indexes, size_t count,
                          uint32_t near_flips, uint32_t far_flips, struct copies *copies);

/* Overflow buckets that a search follows to reach the entry at `position`, counted from 0. */
static inline uint64_t chain_depth_of(uint64_t position)
{
    return position < TALLY_HEAD_SLOTS ? 0 : 1 + (position - TALLY_HEAD_SLOTS) / OVERFLOW_SLOTS;
}

#endif
