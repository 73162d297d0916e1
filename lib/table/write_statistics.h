/* What writers note beside their counts. Each thread's write statistics follow its counters in its
 * stripe. A thread without a stripe shares those in the profile, or if there is none, notes
 * nothing.
 *
 * In every call here, `stripe` is the thread's own, or NULL. */
#ifndef TALLY_LIB_TABLE_WRITE_STATISTICS_H
#define TALLY_LIB_TABLE_WRITE_STATISTICS_H

#include "table/profile.h"

/* ---- Adds and removes ---- */

/* Whether one that has just been counted is to be noted. In a named or sampled table each is, and
 * in any other only a few, so that a table is no slower for being large. */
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

#endif
