/* A finding must be worth acting on, so each has a floor below which the fault costs too little to
 * mention. The sentences hold only whole numbers, which no locale changes. */
#include "model/diagnosis.h"

#include "model/kinds.h"
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum {
    FEWEST_FOR_WEAK_HASH = 32, /* entries */
    MANY_ALIKE = 16,           /* entries with one hash: three links' worth */
    OVERSIZE_FACTOR = 8,
    SMALLEST_OVERSIZED = 256 << 10, /* bytes */
    FEWEST_REVERSALS = 4,           /* two rounds of growing and shrinking */
    FEWEST_MOVED = 100000,          /* entries: a few milliseconds of work */
    FEWEST_COLLISIONS = 100,
    FEWEST_REFUSALS = 20,
};

/* Longer than writers wait for one that has merely been preempted. */
#define LEAST_WAIT_SECONDS 0.5

/* About the least that a write takes. */
#define SECONDS_IN_A_WRITE 10e-9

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

/* How a sentence about the recent figures begins. */
static void in_the_last_seconds(tally_finding *finding, const tally_recent *recent)
{
    if (recent->seconds < 1.5)
        EVIDENCE(finding, "In the last second ");
    else
        EVIDENCE(finding, "In the last %.0f seconds ", recent->seconds);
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
    return kind_is_hashed_by_program(table->kind) && !table->resizing && mean <= 1 &&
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
    /* A map with ready-made functions stores no hashes, so even a huge chain gave none to examine.
     */
    if (kind_is_hashed_by_program(table->kind) && !(huge && table->hashes_examined == 0))
        REMEDY(finding, "Hash every part of the key that is compared, for instance with "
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

/* Growth alone is healthy: it moves each entry once or twice, however large the table gets. */
static void check_thrashing(tally_snapshot *table)
{
    const tally_recent *recent = &table->recent;
    if (recent->reversals < FEWEST_REVERSALS || recent->entries_moved < FEWEST_MOVED ||
        table->reserved >= table->peak_entries)
        return;
    tally_finding *finding = find(&table->diagnosis, TALLY_THRASHING);
    in_the_last_seconds(finding, recent);
    EVIDENCE(finding,
             "it has turned %" PRIu64 " times between growing and shrinking, and moved %" PRIu64
             " entries.",
             recent->reversals, recent->entries_moved);
    REMEDY(finding, "A `capacity` of %" PRIu64 " would keep it at one size.",
           round_up(table->peak_entries));
}

static void check_limits(tally_snapshot *table)
{
    const tally_recent *recent = &table->recent;
    if (recent->refusals < FEWEST_REFUSALS || recent->refusals < recent->adds / 20)
        return;
    tally_finding *finding = find(&table->diagnosis, TALLY_AT_LIMIT);
    in_the_last_seconds(finding, recent);
    EVIDENCE(finding, "it has refused %" PRIu64 " writes and taken %" PRIu64 " new keys.",
             recent->refusals, recent->adds);
    if (table->max_entries != 0)
        EVIDENCE(finding, " It holds %" PRIu64 " entries, and `max_entries` is %" PRIu64 ".",
                 table->statistics.entries, table->max_entries);
    if (table->max_bytes != 0)
        EVIDENCE(finding, " It takes %" PRIu64 " bytes, and `max_bytes` is %" PRIu64 ".",
                 table->statistics.bytes, table->max_bytes);
    REMEDY(finding, "Raise the limit, look for entries that are never removed, or evict one when a "
                    "write returns TALLY_FULL.");
}

/* ---- Threads in each other's way ---- */

/* Collisions matter if they are frequent or, with too few processors for that, long. Both are set
 * against the writes and not the time, so that a short storm counts the same in a table of any age.
 */
static bool collisions_are_costly(const tally_recent *recent)
{
    const bool many = recent->collisions >= FEWEST_COLLISIONS;
    return (many && recent->collisions >= recent->writes / 100) ||
           (recent->lock_wait >= (many ? LEAST_WAIT_SECONDS / 10 : LEAST_WAIT_SECONDS) &&
            recent->lock_wait >= (double)recent->writes * SECONDS_IN_A_WRITE);
}

static void check_contention(tally_snapshot *table)
{
    const tally_recent *recent = &table->recent;
    const bool hot = table->hot_collisions > 0 && table->hot_collisions >= recent->collisions / 3 &&
                     collisions_are_costly(recent);
    const bool held = recent->long_lock_wait >= LEAST_WAIT_SECONDS;
    if (!hot && !held)
        return;
    tally_finding *finding = find(&table->diagnosis, TALLY_CONTENDED_KEY);
    in_the_last_seconds(finding, recent);
    EVIDENCE(finding, "writers have waited %.0f ms in all", recent->lock_wait * 1e3);
    if (held)
        EVIDENCE(finding, ", %.0f ms of it in waits of 250 ms or more",
                 recent->long_lock_wait * 1e3);
    EVIDENCE(finding, ".");
    if (hot) {
        EVIDENCE(finding,
                 " They met %" PRIu64 " times in %" PRIu64 " writes, about %.0f%% of them ",
                 recent->collisions, recent->writes,
                 100 * (double)table->hot_collisions / (double)recent->collisions);
        if (table->hot_chains == 1)
            EVIDENCE(finding, "on one chain.");
        else
            EVIDENCE(finding, "on %" PRIu64 " chains.", table->hot_chains);
    }
    if (held)
        REMEDY(finding, "Look for an update function that blocks. Other writers of its key, and of "
                        "the keys beside it, wait until it returns.");
    else
        REMEDY(finding, "Gather changes to the busiest keys in each thread and apply them in "
                        "batches, or spread each over several keys. Keep update functions short.");
}

void tally_diagnose_table(tally_snapshot *table)
{
    table->diagnosis.count = 0;
    check_hash(table);
    check_size(table);
    check_thrashing(table);
    check_contention(table);
    check_limits(table);
}

/* ---- The process ---- */

static tally_finding *find_stall(tally_process_snapshot *process, tally_fault fault,
                                 const tally_stall *stall, const char *place)
{
    tally_finding *finding = find(&process->diagnosis, fault);
    if (stall->thread_id == 0)
        EVIDENCE(finding, "A thread");
    else
        EVIDENCE(finding, "Thread %" PRIu64, stall->thread_id);
    /* The program chose the name, and a finding is plain text in any format. */
    char name[sizeof stall->thread_name] = {0};
    memcpy(name, stall->thread_name, sizeof name - 1);
    for (char *c = name; *c; c++) {
        if (*c < ' ' || *c > '~')
            *c = '?';
    }
    if (*name)
        EVIDENCE(finding, " (%s)", name);
    EVIDENCE(finding,
             " has been in %s for %.0f ms, while %" PRIu64 " retired items, of at least %" PRIu64
             " bytes, wait to be freed.",
             place, stall->seconds * 1e3, process->backlog_items, process->backlog_bytes);
    return finding;
}

void tally_diagnose_process(tally_process_snapshot *process)
{
    process->diagnosis.count = 0;
    if (process->reader.seconds >= STALLED_SECONDS && process->backlog_items > 0) {
        tally_finding *finding =
            find_stall(process, TALLY_STALLED_READER, &process->reader, "one read section");
        REMEDY(finding, "Look for a tally_read_lock() without its unlock, or a thread that blocks "
                        "inside a section, a loop, a visitor or an update function.");
    }
    if (process->release.seconds >= STALLED_SECONDS) {
        tally_finding *finding =
            find_stall(process, TALLY_BLOCKED_RELEASE, &process->release, "a release function");
        REMEDY(finding,
               "Its stack shows what it is waiting for. Hand anything that can block, in a "
               "release function or one given to tally_defer(), to a thread of your own.");
    }
}
