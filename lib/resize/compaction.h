/* Compaction: when the process's slabs have become sparse, a job moves records out of the emptier
 * ones, so that those can be released.
 *
 * Tables share slabs, so one table's removes can leave another's records in nearly empty ones. A
 * round of compaction therefore visits every table that has ever had a record in a slab.
 *
 * Under the chain's lock, a record is copied byte for byte and its slot is pointed at the copy. The
 * original is left as it is until a grace period has passed, so a reader may use either. The
 * version advances, so a writer that found the original cannot take the lock, and searches again.
 *
 *   writer                                 compaction
 *   finds the original, at version 1
 *                                          locks; copies; points to the copy; unlocks at 2
 *   cannot lock at 1; finds the copy */
#ifndef TALLY_LIB_RESIZE_COMPACTION_H
#define TALLY_LIB_RESIZE_COMPACTION_H

#include "resize/background.h"

static inline uint64_t compaction_bytes(const tally_table *table)
{
    return atomic_load(&table->compaction) ? sizeof(struct work_item) : 0;
}

/* Lists the table for compaction, unless memory is lacking. A chain may be locked. */
void tally_compaction_list(tally_table *table);

/* Call this whenever a table is given a record in a slab. */
static inline void compaction_note_cell(tally_table *table)
{
    if (UNLIKELY(!atomic_load_explicit(&table->compaction, memory_order_relaxed)))
        tally_compaction_list(table);
}

/* For a table that no other thread is using. Takes it off the list, and waits until none of its
 * records is being moved. Returns whether it was listed. */
bool tally_compaction_unlist(tally_table *table);

#endif
