/* The fast way to read chains: several at once, with no branch on what they hold.
 *
 * Whether a slot is in use, and whether a chain goes on, are tosses of a coin, and a mispredicted
 * branch costs as much as copying a head. So every slot is copied and only those in use are kept,
 * and overflow buckets are queued to be copied after the heads. Like the fast path of a search, it
 * gives up on anything out of the ordinary, and tally_chain_read() is the way that never does. */
#ifndef TALLY_LIB_STORAGE_GATHER_H
#define TALLY_LIB_STORAGE_GATHER_H

#include "storage/chain.h"

enum { GATHERED_CHAINS = 16, GATHERED_ENTRIES = 192 };

struct head_set {
    size_t count;
    uint32_t indexes[GATHERED_CHAINS];
};

/* In a read section. Copies the entries of the chains to `out`, those of the first head first.
 * False if they are too many, or if any chain was locked, changed or moved. */
bool tally_gather(const struct array *array, const struct head_set *set,
                  struct entry out[GATHERED_ENTRIES], size_t *count);

/* Fetches for two later sets, whose indexes are those of this one with some bits flipped: the heads
 * of the far one, and the first overflow buckets of the near one, whose heads should be here. */
void tally_gather_prefetch(const struct array *array, const struct head_set *set,
                           uint32_t near_flips, uint32_t far_flips);

#endif
