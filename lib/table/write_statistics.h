/* What writers note beside their counts: the bits of hashes, a checksum, the peak, very long
 * chains, and when they were active. Each thread's `struct write_statistics` follows its counters
 * in its stripe. A thread without a stripe shares the one in the profile, or if there is no
 * profile, notes nothing.
 *
 * In every call here, `stripe` is the thread's own, or NULL. */
#ifndef TALLY_LIB_TABLE_WRITE_STATISTICS_H
#define TALLY_LIB_TABLE_WRITE_STATISTICS_H

#include "table/profile.h"

/* ---- Adds and removes ---- */

/* Whether an add or remove that has just been counted is to be noted too. In a named or sampled
 * table each is. In any other only a few are, so that a table is no slower for being tracked as
 * large. */
static ALWAYS_INLINE bool note_is_due(const tally_table *table, struct stripe *stripe)
{
    return WRITE_STATISTICS_ARE_KEPT &&
           (stripe ? UNLIKELY(--stripe_write_statistics(stripe)->skips < 0)
                   : table_profile(table) != NULL);
}

/* Only if it is due. `word` is what the entry's slot holds. */
void tally_note_insert(const tally_table *table, struct stripe *stripe, uint64_t word,
                       uint64_t hash);
void tally_note_erase(const tally_table *table, struct stripe *stripe, uint64_t hash);

/* The entry took a new overflow bucket, at `depth` in its chain. */
void tally_note_overflow(const tally_table *table, struct stripe *stripe, uint64_t hash,
                         unsigned depth);

/* For a slow path that has just added `change`, which wraps, to TALLY_COUNT_LITERAL_BYTES. */
void tally_note_literals(const tally_table *table, const struct stripe *stripe, uint64_t change);

/* An upper bound on the entries that a tracked table has held. `stripes` is how many it has. */
uint64_t tally_peak_bound(const struct profile *profile, uint64_t stripes);

#endif
