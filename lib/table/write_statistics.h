/* What writers note beside their counts. Each thread's write statistics follow its counters in its
 * line. A thread without a line shares those in the profile, or if there is none, notes nothing. */
#ifndef TALLY_LIB_TABLE_WRITE_STATISTICS_H
#define TALLY_LIB_TABLE_WRITE_STATISTICS_H

#include "table/table.h"

#ifdef TALLY_NO_COUNTERS
#define WRITE_STATISTICS_ARE_KEPT false
#else
#define WRITE_STATISTICS_ARE_KEPT true
#endif

static inline struct write_statistics *line_write_statistics(struct counter_line *own)
{
    return (void *)(own + 1);
}

static inline bool table_has_write_statistics(const tally_table *table)
{
    return WRITE_STATISTICS_ARE_KEPT && UNLIKELY(table->policy->profile);
}

/* ---- For writers. `line` is the thread's own, or NULL. ---- */

/* Only if table_has_write_statistics(). `word` is what the entry's slot holds. */
void tally_note_insert(const tally_table *table, struct counter_line *line, uint64_t word,
                       uint64_t hash);
void tally_note_erase(const tally_table *table, struct counter_line *line, uint64_t hash);

/* The entry took a new overflow bucket, at `depth` in its chain. */
void tally_note_overflow(const tally_table *table, struct counter_line *line, uint64_t hash,
                         unsigned depth);

/* The chain was locked, or had changed, when the writer came to lock it. */
void tally_note_collision(const tally_table *table, struct counter_line *line,
                          const struct bucket *head);

/* ---- For observers ---- */

enum { DEEP_HASHES = 4 };

struct write_totals {
    uint64_t ones, zeros, checksum, headroom;
    uint64_t collisions, hot_chain, hot_votes;
    uint64_t deep_hashes[DEEP_HASHES];
    unsigned deep_count;
};

struct write_totals tally_write_totals(const tally_table *table);

#endif
