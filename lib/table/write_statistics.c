#include "table/write_statistics.h"

#include "table/profile.h"

/* A chain of 29. At the highest load a uniform hash gives about two in a billion. */
enum { SUSPICIOUS_DEPTH = 8 };

static struct write_statistics *own_write_statistics(const tally_table *table,
                                                     struct counter_line *line)
{
    if (!WRITE_STATISTICS_ARE_KEPT)
        return NULL;
    if (line)
        return line_write_statistics(line);
    struct profile *profile = table_profile(table);
    return profile ? &profile->shared : NULL;
}

/* `bits` is the caller's hash of an object, and otherwise `hash` again: never an integer key. */
static void line_note_insert(struct counter_line *own, uint64_t bits, uint64_t hash)
{
    struct write_statistics *stats = line_write_statistics(own);
    const uint64_t headroom = relaxed_load(&stats->headroom);
    relaxed_store(&stats->headroom, headroom - (headroom != 0));
    relaxed_store(&stats->checksum, relaxed_load(&stats->checksum) ^ hash);
    relaxed_store(&stats->ones, relaxed_load(&stats->ones) | bits);
    relaxed_store(&stats->zeros, relaxed_load(&stats->zeros) | ~bits);
}

static void line_note_erase(struct counter_line *own, uint64_t hash)
{
    struct write_statistics *stats = line_write_statistics(own);
    relaxed_store(&stats->headroom, relaxed_load(&stats->headroom) + 1);
    relaxed_store(&stats->checksum, relaxed_load(&stats->checksum) ^ hash);
}

void tally_note_insert(const tally_table *table, struct counter_line *line, uint64_t word,
                       uint64_t hash)
{
    const uint64_t bits = table->kind == TALLY_OBJ ? word : hash;
    if (LIKELY(line)) {
        line_note_insert(line, bits, hash);
        return;
    }
    struct write_statistics *shared = &table_profile(table)->shared;
    uint64_t headroom = atomic_load(&shared->headroom);
    while (headroom > 0 &&
           !atomic_compare_exchange_weak(&shared->headroom, &headroom, headroom - 1)) {
    }
    atomic_fetch_xor(&shared->checksum, hash);
    atomic_fetch_or(&shared->ones, bits);
    atomic_fetch_or(&shared->zeros, ~bits);
}

void tally_note_erase(const tally_table *table, struct counter_line *line, uint64_t hash)
{
    if (LIKELY(line)) {
        line_note_erase(line, hash);
        return;
    }
    struct write_statistics *shared = &table_profile(table)->shared;
    atomic_fetch_add(&shared->headroom, 1);
    atomic_fetch_xor(&shared->checksum, hash);
}

void tally_note_overflow(const tally_table *table, struct counter_line *line, uint64_t hash,
                         unsigned depth)
{
    if (table_has_write_statistics(table))
        raise_to(&table_profile(table)->deepest, depth);
    struct write_statistics *stats =
        depth >= SUSPICIOUS_DEPTH ? own_write_statistics(table, line) : NULL;
    if (stats)
        relaxed_store(&stats->deep_hash, hash);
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

/* Threads that share their write statistics may lose each other's votes, which only lowers a lower
 * bound. */
void tally_note_collision(const tally_table *table, struct counter_line *line,
                          const struct bucket *head)
{
    struct write_statistics *stats = own_write_statistics(table, line);
    if (!stats)
        return;
    if (line)
        relaxed_store(&stats->collisions, relaxed_load(&stats->collisions) + 1);
    else
        atomic_fetch_add(&stats->collisions, 1);
    uint64_t winner = relaxed_load(&stats->hot_chain);
    uint64_t lead = relaxed_load(&stats->hot_votes);
    vote(&winner, &lead, as_bits(head), 1);
    relaxed_store(&stats->hot_chain, winner);
    relaxed_store(&stats->hot_votes, lead);
}

static void add_to_totals(struct write_totals *totals, const struct write_statistics *stats)
{
    totals->ones |= relaxed_load(&stats->ones);
    totals->zeros |= relaxed_load(&stats->zeros);
    totals->checksum ^= relaxed_load(&stats->checksum);
    totals->headroom += relaxed_load(&stats->headroom);
    totals->collisions += relaxed_load(&stats->collisions);
    vote(&totals->hot_chain, &totals->hot_votes, relaxed_load(&stats->hot_chain),
         relaxed_load(&stats->hot_votes));
    const uint64_t deep_hash = relaxed_load(&stats->deep_hash);
    if (deep_hash != 0 && totals->deep_count < DEEP_HASHES)
        totals->deep_hashes[totals->deep_count++] = deep_hash;
}

static void add_line(struct counter_line *line, void *totals)
{
    add_to_totals(totals, line_write_statistics(line));
}

struct write_totals tally_write_totals(const tally_table *table)
{
    struct write_totals totals = {0};
    tally_counters_each_line(&table->counters, add_line, &totals);
    if (table_profile(table))
        add_to_totals(&totals, &table_profile(table)->shared);
    return totals;
}
