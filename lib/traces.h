/* What writers note beside their counts. Each thread's traces follow its counters in its line. A
 * thread without a line shares those in the tracker, and on an untracked table leaves none. */
#ifndef TALLY_LIB_TRACES_H
#define TALLY_LIB_TRACES_H

#include "table.h"

struct traces {
    /* Tracked tables only. */
    _Atomic uint64_t ones, zeros; /* bits that have been 1, and 0, in some hash */
    _Atomic uint64_t checksum;    /* the XOR of the hashes added and removed */
    _Atomic uint64_t headroom;    /* how far adds less removes is below its highest */

    /* Any table, on slow paths. `hot_chain` is the winner so far of a Boyer-Moore majority vote
     * among the collisions, and leads by `hot_votes`. */
    _Atomic uint64_t collisions, hot_chain, hot_votes;
    _Atomic uint64_t deep_hash; /* of the last entry put in a chain far too long, or 0 */
};

_Static_assert(sizeof(struct counter_line) + sizeof(struct traces) <= COUNTER_LINE_BYTES, "layout");

#ifdef TALLY_NO_COUNTERS
#define TRACES_ARE_KEPT false
#else
#define TRACES_ARE_KEPT true
#endif

static inline struct traces *line_traces(struct counter_line *own)
{
    return (void *)(own + 1);
}

static inline uint64_t relaxed_load(const _Atomic uint64_t *word)
{
    return atomic_load_explicit(word, memory_order_relaxed);
}

static inline void relaxed_store(_Atomic uint64_t *word, uint64_t value)
{
    atomic_store_explicit(word, value, memory_order_relaxed);
}

static inline bool table_is_traced(const tally_table *table)
{
    return TRACES_ARE_KEPT && UNLIKELY(table->policy->tracker);
}

/* ---- For writers. `line` is the thread's own, or NULL. ---- */

/* Only if table_is_traced(). `word` is what the entry's slot holds. */
void tally_trace_insert(const tally_table *table, struct counter_line *line, uint64_t word,
                        uint64_t hash);
void tally_trace_erase(const tally_table *table, struct counter_line *line, uint64_t hash);

/* The entry took a new link, `depth` links from its head. */
void tally_trace_spill(const tally_table *table, struct counter_line *line, uint64_t hash,
                       unsigned depth);

/* The chain was locked, or had changed, when the writer came to lock it. */
void tally_trace_collision(const tally_table *table, struct counter_line *line,
                           const struct bucket *head);

/* ---- For observers ---- */

enum { DEEP_HASHES = 4 };

struct trace_totals {
    uint64_t ones, zeros, checksum, headroom;
    uint64_t collisions, hot_chain, hot_votes;
    uint64_t deep_hashes[DEEP_HASHES];
    unsigned deep_count;
};

struct trace_totals tally_traces_total(const tally_table *table);

#endif
