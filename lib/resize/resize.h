/* When a table resizes, and which thread does the work.
 *
 * No hot path asks whether a resize is due or running. A writer comes here only if it takes an
 * overflow bucket or empties a chain, as many do when the size is wrong, or if its chain is long or
 * has moved. It starts a resize if one is due, and moves one chunk. The helper finishes what
 * writers leave. */
#ifndef TALLY_LIB_RESIZE_RESIZE_H
#define TALLY_LIB_RESIZE_RESIZE_H

#include "resize/plan.h"
#include "storage/chain.h"
#include "storage/sizing.h"

/* ---- For writers, in their read section and with no chain locked ---- */

/* Whether a chain that reaches its overflow bucket number `depth`, counted from 1, has LONG_CHAIN
 * entries. */
static inline bool depth_is_long(unsigned depth)
{
    return depth >= chain_depth_of(LONG_CHAIN - 1);
}

/* After an add has given a chain its overflow bucket number `depth`, and after every add to a long
 * chain. Under max_bytes such a chain takes a key because the table can afford to grow, so it must
 * grow now, before other entries have spent the bytes. */
void tally_resize_after_overflow(tally_table *table, struct array *array, uint64_t index,
                                 unsigned depth);

/* After a remove for which tally_chain_remove() returned true. */
void tally_resize_after_remove(tally_table *table, const struct array *array, uint64_t index);

/* Moves one chunk of the resize that is running or due. */
void tally_resize_help(tally_table *table);

/* After a limit has refused an entry that owns `bytes`. Tries to free some by resizing, and returns
 * whether the write should be tried again. */
bool tally_resize_make_room(tally_table *table, uint64_t bytes);

/* ---- For a writer under max_bytes, with the chain locked ---- */

/* Whether the chain may take a new key, which the caller has already charged to the budget. */
bool tally_resize_admits(const tally_table *table, struct array *array, uint64_t index);

/* ---- For calls on the whole table ---- */

/* Does all the resizing that is due, unless that would mean waiting for another thread. */
void tally_resize_catch_up(tally_table *table);

/* For tally_free(): keeps resizing and compaction in the background out of the table from now on.
 * True if either is still in it, so that it must be kept for a grace period. */
bool tally_resize_close(tally_table *table);

/* Frees the arrays of a table that nobody can reach, and all else that this layer gave it. */
void tally_resize_free(tally_table *table);

#endif
