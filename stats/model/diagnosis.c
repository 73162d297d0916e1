/* A finding must be worth acting on, so each has a floor below which the fault costs too little to
 * mention. The sentences hold only whole numbers, which no locale changes. */
#include "model/diagnosis.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum {
    FEWEST_FOR_WEAK_HASH = 32, /* entries */
    MANY_ALIKE = 16,           /* entries with one hash: three links' worth */
    OVERSIZE_FACTOR = 8,
    SMALLEST_OVERSIZED = 256 << 10, /* bytes */
    FEWEST_MOVED = 100000,          /* entries: a few milliseconds of work */
    FEWEST_COLLISIONS = 100,
};

#define STALLED_SECONDS 0.25

static tally_finding *find(tally_diagnosis *diagnosis, tally_fault fault)
{
    tally_finding *finding = &diagnosis->findings[diagnosis->count++];
    *finding = (tally_finding){.fault = fault};
    return finding;
}

#define APPEND(text, ...) snprintf((text) + strlen(text), sizeof(text) - strlen(text), __VA_ARGS__)
#define EVIDENCE(finding, ...) APPEND((finding)->evidence, __VA_ARGS__)
#define REMEDY(finding, ...) APPEND((finding)->remedy, __VA_ARGS__)

/* Up to two significant digits, as a person would write a capacity. */
static uint64_t round_up(uint64_t number)
{
    uint64_t unit = 1;
    while (number / unit >= 100)
        unit *= 10;
    return (number + unit - 1) / unit * unit;
}

/* ---- A weak hash ---- */

static bool hashes_repeat(const tally_snapshot *table)
{
    return table->most_alike >= MANY_ALIKE ||
           (table->hashes_repeated >= MANY_ALIKE &&
            4 * table->hashes_repeated >= table->hashes_examined);
}

/* Far beyond any Poisson tail. With a fixed seed, chosen keys can do this to any kind of table. */
static bool one_chain_is_huge(const tally_snapshot *table, double mean)
{
    return !table->resizing && (double)table->longest_bucket >= 64 + 8 * mean;
}

/* Mostly empty, yet with a link for every few entries: the sample missed their chains. */
static bool links_are_unexplained(const tally_snapshot *table, double mean)
{
    const tally_statistics *statistics = &table->statistics;
    return table->kind == TALLY_OBJ && !table->resizing && mean <= 1 &&
           statistics->links >= MANY_ALIKE && 3 * statistics->links <= statistics->entries &&
           6 * statistics->links >= statistics->entries;
}

static void check_hash(tally_snapshot *table)
{
    const tally_statistics *statistics = &table->statistics;
    if (statistics->entries < FEWEST_FOR_WEAK_HASH || statistics->buckets == 0)
        return;
    const double load = (double)statistics->entries / (double)statistics->buckets;
    const double seen = tally_number_seq_mean(&statistics->bucket_length);
    const double mean = seen > load ? seen : load;
    const bool repeats = hashes_repeat(table), huge = one_chain_is_huge(table, mean);
    if (!repeats && !huge && !links_are_unexplained(table, mean))
        return;

    tally_finding *finding = find(&table->diagnosis, TALLY_WEAK_HASH);
    if (repeats)
        EVIDENCE(finding, "%" PRIu64 " of %" PRIu64 " entries examined repeat another's hash. ",
                 table->hashes_repeated, table->hashes_examined);
    if (repeats || huge)
        EVIDENCE(finding, "The longest chain has %" PRIu64 " entries, where the mean is %s%.0f.",
                 table->longest_bucket, load < 1 ? "under " : "about ", load < 1 ? 1 : load);
    else
        EVIDENCE(finding, "%" PRIu64 " entries need %" PRIu64 " links in a mostly empty table.",
                 statistics->entries, statistics->links);
    const double variance = tally_number_seq_variance(&statistics->bucket_length);
    if (seen > 0 && variance >= 2 * seen)
        EVIDENCE(finding, " Lengths vary %.0f times as much as a uniform hash would give.",
                 variance / seen);
    if (table->stuck_bits != 0)
        EVIDENCE(finding, " %d of the hash's 64 bits never change.",
                 __builtin_popcountll(table->stuck_bits));
    if (table->kind == TALLY_OBJ)
        REMEDY(finding, "Hash every part of the key that `match` compares, for instance with "
                        "tally_hash_bytes().");
    else
        REMEDY(finding, "Leave `seed` at 0, so that nobody can choose keys that collide.");
}

/* ---- The wrong size ---- */

static void check_size(tally_snapshot *table)
{
    const tally_statistics *statistics = &table->statistics;
    if (statistics->bucket_bytes < SMALLEST_OVERSIZED ||
        table->reserved / OVERSIZE_FACTOR <= table->peak_entries)
        return;
    tally_finding *finding = find(&table->diagnosis, TALLY_OVERSIZED);
    EVIDENCE(finding,
             "It keeps room for %" PRIu64 " entries, in %" PRIu64
             " KiB of buckets, and has never held more than %" PRIu64 ".",
             table->reserved, statistics->bucket_bytes >> 10, table->peak_entries);
    REMEDY(finding,
           "Unless more are coming, set `capacity` to %" PRIu64
           ", or call tally_reserve(table, 0) to let it shrink now.",
           round_up(table->peak_entries));
}

/* ---- Threads in each other's way ---- */

/* Collisions matter if they are frequent or, with too few processors for that, long. */
static void check_contention(tally_snapshot *table)
{
    uint64_t writes = 0;
    for (tally_operation operation = TALLY_OP_ADD; operation < TALLY_OPERATIONS; operation++)
        writes += tally_outcomes_calls(&table->outcomes, operation);
    const bool costly = table->collisions >= writes / 100 ||
                        table->lock_waits.sum / 1e9 >= table->statistics.age / 10;
    if (!costly || table->hot_collisions < FEWEST_COLLISIONS ||
        table->hot_collisions < table->collisions / 3)
        return;
    tally_finding *finding = find(&table->diagnosis, TALLY_CONTENDED_KEY);
    EVIDENCE(finding,
             "Writers met %" PRIu64 " times in %" PRIu64 " writes, at least %" PRIu64
             "%% of them on one chain.",
             table->collisions, writes, 100 * table->hot_collisions / table->collisions);
    if (table->lock_waits.sum >= 1e6)
        EVIDENCE(finding, " They have waited %.0f ms in all.", table->lock_waits.sum / 1e6);
    REMEDY(finding, "Gather changes to the busiest key in each thread and apply them in batches, "
                    "or spread it over several keys. Keep update functions short.");
}

void tally_diagnose_table(tally_snapshot *table)
{
    table->diagnosis.count = 0;
    check_hash(table);
    check_size(table);
    check_contention(table);
}

void tally_diagnose_process(tally_process_snapshot *process)
{
    process->diagnosis.count = 0;
    if (process->grace_period_age < STALLED_SECONDS || process->backlog_items == 0)
        return;
    tally_finding *finding = find(&process->diagnosis, TALLY_STALLED_READER);
    EVIDENCE(finding,
             "A read section has been open for at least %.0f ms. It keeps %" PRIu64
             " retired items, of at least %" PRIu64 " bytes, from being freed.",
             process->grace_period_age * 1e3, process->backlog_items, process->backlog_bytes);
    REMEDY(finding, "Look for a tally_read_lock() without its unlock, or a thread that blocks "
                    "inside a section, a visitor or an update function.");
}
