/* The fast way to read chains, for walks.
 *
 * Whether a slot is in use is a toss of a coin, and a mispredicted branch costs as much as copying
 * a head. So every small slot is copied, and only those in use are kept. Like an attempt, it gives
 * up on anything out of the ordinary, and tally_chain_read() is the way that never does. */
#ifndef TALLY_LIB_STORAGE_GATHER_H
#define TALLY_LIB_STORAGE_GATHER_H

#include "storage/chain.h"

/* In a read section. Appends the entries of these chains, in order, and returns how many chains it
 * took. It stops at one that does not fit, or that was locked, changed or moved. Only the copies of
 * strings get their tags.
 *
 * It also fetches for two later calls, whose indexes are these with some bits flipped: the slots of
 * the far one, and the overflow buckets of the near one, whose heads should be here by now. Flips
 * of 0 fetch nothing. */
size_t tally_gather(const struct array *array, const uint32_t *indexes, size_t count,
                    uint32_t near_flips, uint32_t far_flips, struct copies *copies);

#endif
