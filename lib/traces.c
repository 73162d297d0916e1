#include "traces.h"

#include "tracker.h"

/* A chain of 29. At the highest load a uniform hash gives about two in a billion. */
enum { SUSPICIOUS_DEPTH = 8 };

static struct traces *writer_traces(const tally_table *table, struct counter_line *line)
{
    if (!TRACES_ARE_KEPT)
        return NULL;
    if (line)
        return line_traces(line);
    struct tracker *tracker = table_tracker(table);
    return tracker ? &tracker->shared : NULL;
}

/* `bits` is the caller's hash of an object, and otherwise `hash` again: never an integer key. */
static void line_trace_insert(struct counter_line *own, uint64_t bits, uint64_t hash)
{
    struct traces *traces = line_traces(own);
    const uint64_t headroom = relaxed_load(&traces->headroom);
    relaxed_store(&traces->headroom, headroom - (headroom != 0));
    relaxed_store(&traces->checksum, relaxed_load(&traces->checksum) ^ hash);
    relaxed_store(&traces->ones, relaxed_load(&traces->ones) | bits);
    relaxed_store(&traces->zeros, relaxed_load(&traces->zeros) | ~bits);
}

static void line_trace_erase(struct counter_line *own, uint64_t hash)
{
    struct traces *traces = line_traces(own);
    relaxed_store(&traces->headroom, relaxed_load(&traces->headroom) + 1);
    relaxed_store(&traces->checksum, relaxed_load(&traces->checksum) ^ hash);
}

void tally_trace_insert(const tally_table *table, struct counter_line *line, uint64_t word,
                        uint64_t hash)
{
    const uint64_t bits = table->kind == TALLY_OBJ ? word : hash;
    if (LIKELY(line)) {
        line_trace_insert(line, bits, hash);
        return;
    }
    struct traces *shared = &table_tracker(table)->shared;
    uint64_t headroom = atomic_load(&shared->headroom);
    while (headroom > 0 &&
           !atomic_compare_exchange_weak(&shared->headroom, &headroom, headroom - 1)) {
    }
    atomic_fetch_xor(&shared->checksum, hash);
    atomic_fetch_or(&shared->ones, bits);
    atomic_fetch_or(&shared->zeros, ~bits);
}

void tally_trace_erase(const tally_table *table, struct counter_line *line, uint64_t hash)
{
    if (LIKELY(line)) {
        line_trace_erase(line, hash);
        return;
    }
    struct traces *shared = &table_tracker(table)->shared;
    atomic_fetch_add(&shared->headroom, 1);
    atomic_fetch_xor(&shared->checksum, hash);
}

void tally_trace_spill(const tally_table *table, struct counter_line *line, uint64_t hash,
                       unsigned depth)
{
    if (table_is_traced(table))
        raise_to(&table_tracker(table)->deepest, depth);
    struct traces *traces = depth >= SUSPICIOUS_DEPTH ? writer_traces(table, line) : NULL;
    if (traces)
        relaxed_store(&traces->deep_hash, hash);
}

static void vote(uint64_t *winner, uint64_t *lead, uint64_t chain, uint64_t votes)
{
    if (chain == *winner) {
        *lead += votes;
    } else if (votes <= *lead) {
        *lead -= votes;
    } else {
        *winner = chain;
        *lead = votes - *lead;
    }
}

/* Threads that share their traces may lose each other's votes, which only lowers a lower bound. */
void tally_trace_collision(const tally_table *table, struct counter_line *line,
                           const struct bucket *head)
{
    struct traces *traces = writer_traces(table, line);
    if (!traces)
        return;
    if (line)
        relaxed_store(&traces->collisions, relaxed_load(&traces->collisions) + 1);
    else
        atomic_fetch_add(&traces->collisions, 1);
    uint64_t winner = relaxed_load(&traces->hot_chain);
    uint64_t lead = relaxed_load(&traces->hot_votes);
    vote(&winner, &lead, as_bits(head), 1);
    relaxed_store(&traces->hot_chain, winner);
    relaxed_store(&traces->hot_votes, lead);
}

static void add_traces(struct trace_totals *totals, const struct traces *traces)
{
    totals->ones |= relaxed_load(&traces->ones);
    totals->zeros |= relaxed_load(&traces->zeros);
    totals->checksum ^= relaxed_load(&traces->checksum);
    totals->headroom += relaxed_load(&traces->headroom);
    totals->collisions += relaxed_load(&traces->collisions);
    vote(&totals->hot_chain, &totals->hot_votes, relaxed_load(&traces->hot_chain),
         relaxed_load(&traces->hot_votes));
    const uint64_t deep_hash = relaxed_load(&traces->deep_hash);
    if (deep_hash != 0 && totals->deep_count < DEEP_HASHES)
        totals->deep_hashes[totals->deep_count++] = deep_hash;
}

static void add_line(struct counter_line *line, void *totals)
{
    add_traces(totals, line_traces(line));
}

struct trace_totals tally_traces_total(const tally_table *table)
{
    struct trace_totals totals = {0};
    tally_counters_each_line(&table->counters, add_line, &totals);
    if (table_tracker(table))
        add_traces(&totals, &table_tracker(table)->shared);
    return totals;
}
