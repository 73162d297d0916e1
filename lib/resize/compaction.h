/* Compaction: when the process's slabs have become sparse, a job goes round the tables and moves
 * their records together (relocate.h), so that the slabs which they leave can be released.
 *
 * Tables share slabs, so one table's removes can leave another's records stranded. A round
 * therefore visits every table that has ever had a record in a slab. */
#ifndef TALLY_LIB_RESIZE_COMPACTION_H
#define TALLY_LIB_RESIZE_COMPACTION_H

#include "table/table.h"

/* A table's place in the round. */
struct stop {
    struct cds_list_head node;
    tally_table *table;
};

static inline uint64_t compaction_bytes(const tally_table *table)
{
    return atomic_load(&table->compaction) ? sizeof(struct stop) : 0;
}

/* Has the table visited from now on, unless memory is lacking. A chain may be locked. */
void tally_compaction_open(tally_table *table);

/* For a table that has been given a record in a slab. */
static inline void compaction_note_cell(tally_table *table)
{
    if (UNLIKELY(!atomic_load_explicit(&table->compaction, memory_order_relaxed)))
        tally_compaction_open(table);
}

/* For a table that no other thread is using: keeps compaction from it until it is opened again.
 * True if compaction may still be there, in a read section. */
bool tally_compaction_close(tally_table *table);

/* The same, but it waits for compaction to leave. Returns whether the table was open. */
bool tally_compaction_suspend(tally_table *table);

#endif
