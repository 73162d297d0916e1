/* Moving a table's records out of sparse slabs.
 *
 * Under the chain's lock, a record is copied byte for byte and its slot is pointed at the copy. The
 * original is left as it is until a grace period has passed, so a reader may use either. The
 * version advances, so a writer that found the original cannot take the lock, and searches again.
 *
 *   writer                                 relocation
 *   finds the original, at version 1
 *                                          locks; copies; points to the copy; unlocks at 2
 *   cannot lock at 1; finds the copy
 *
 * Chains that a resize has moved are passed over. Their entries can still be found through the old
 * heads of the same group until all of those are marked, so a reader could come upon the original
 * after its grace period had begun. */
#ifndef TALLY_LIB_RESIZE_RELOCATE_H
#define TALLY_LIB_RESIZE_RELOCATE_H

#include "table/table.h"

struct relocation {
    uint64_t hash;               /* where to go on from */
    struct originals *originals; /* yet to be retired, or NULL */
    bool missed;                 /* a chain was passed over, or memory ran out */
};

/* In a read section. Deals with the next few chains, and returns whether the table has more. It
 * waits for no other thread. */
bool tally_relocate_some(tally_table *table, struct relocation *relocation);

/* Retires the originals. */
void tally_relocation_flush(struct relocation *relocation);

#endif
