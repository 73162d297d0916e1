/* How a sweep, which is a call of remove_if, learns that an update has stored to an entry.
 *
 * An update may change an object in place and store the same pointer, which leaves no trace in the
 * chain. So while a table is being swept, and only then, an update that stores also advances the
 * chain's version and raises a flag on the table. A sweep notes the version before it asks `pick`,
 * and under the lock removes the entry only if the version is the same or the flag is still down.
 * The flag is what lets adds, removes and resizes go by without `pick` being asked twice.
 *
 *   sweep                                  update
 *   count itself in table->sweeps          lock the chain
 *   see the chain unlocked, at a version   read table->sweeps
 *
 * All four are sequentially consistent. So an update either has unlocked, and `pick` sees all that
 * it did, or has yet to lock, and will see the sweep. */
#ifndef TALLY_LIB_OPS_SWEEP_WATCH_H
#define TALLY_LIB_OPS_SWEEP_WATCH_H

#include "table/table.h"

/* table->sweeps is the flag, plus ONE_SWEEP for each that is running. */
enum { STORED_WHILE_SWEPT = 1, ONE_SWEEP = 2 };

static inline void sweep_begin(tally_table *table)
{
    uint32_t sweeps = atomic_load(&table->sweeps);
    while (!atomic_compare_exchange_weak(&table->sweeps, &sweeps,
                                         sweeps < ONE_SWEEP ? ONE_SWEEP : sweeps + ONE_SWEEP)) {
    }
}

static inline void sweep_end(tally_table *table)
{
    atomic_fetch_sub(&table->sweeps, ONE_SWEEP);
}

/* For an update that stores, under its lock. Returns the version to unlock the chain at. */
static ALWAYS_INLINE bucket_version sweep_note_store(tally_table *table, bucket_version version)
{
    const uint32_t sweeps = atomic_load(&table->sweeps);
    if (LIKELY(sweeps < ONE_SWEEP))
        return version;
    if (!(sweeps & STORED_WHILE_SWEPT))
        atomic_fetch_or(&table->sweeps, STORED_WHILE_SWEPT);
    return version_after(version);
}

/* A chain that a sweep saw unlocked. It is good until the read section ends. */
struct chain_mark {
    const struct bucket *head;
    bucket_version version;
};

/* Under the lock of the chain that now holds the entry: whether no update can have stored to it. */
static inline bool sweep_mark_holds(const tally_table *table, struct chain_mark then,
                                    struct chain_mark now)
{
    return (now.head == then.head && now.version == then.version) ||
           !(atomic_load(&table->sweeps) & STORED_WHILE_SWEPT);
}

#endif
