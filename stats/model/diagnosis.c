/* A finding must be worth acting on, so each has a threshold below which the fault costs too little
 * to mention. The sentences hold only whole numbers, which no locale changes. */
#include "model/diagnosis.h"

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
    FEWEST_REFUSALS = 20,
    FEWEST_COLLISIONS = 50,
    FEWEST_HOT_COLLISIONS = 5000,
    FULL_SPEED = 500000, /* writes a second */
};

/* Waiting is a finding once it takes this share of the writers' time, and this long in all. */
#define LEAST_SHARE_LOST 0.2
#define LEAST_SECONDS_LOST 0.1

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

/* Whether the program hashes the keys, so that the hash may be weak. */
static bool kind_is_hashed_by_program(tally_kind kind)
{
    return kind == TALLY_OBJ || kind == TALLY_MAP_KIND;
}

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
    /* A map with ready-made key functions stores no hashes, so a huge chain gives none to examine.
     * The fault is then not in a hash of the program's. */
    if (kind_is_hashed_by_program(table->kind) && !(huge && table->hashes_examined == 0))
        REMEDY(finding, "Hash every part of the key that is compared, for instance with "
                        "tally_hash_bytes().");
    else
        REMEDY(finding, "Leave `seed` at 0, so that nobody can choose keys that collide.");
}

/* ---- The wrong size ---- */

/* A table is filling if its adds exceed its removes, and either it has only just been made, or at
 * its average pace it would have `enough` entries within a day. */
static bool is_filling(const tally_snapshot *table, uint64_t enough)
{
    enum { YOUNG = 10, DAY = 24 * 60 * 60 }; /* seconds */
    const tally_recent *recent = &table->recent;
    const double age = table->statistics.age;
    if ((double)recent->removes > 0.99 * (double)recent->adds)
        return false;
    return age < YOUNG ||
           (recent->adds > 0 && (double)table->peak_entries / age * DAY >= (double)enough);
}

static void check_size(tally_snapshot *table, enum prospect prospect)
{
    const tally_statistics *statistics = &table->statistics;
    const uint64_t enough = table->reserved / OVERSIZE_FACTOR;
    if (statistics->bucket_bytes < SMALLEST_OVERSIZED || table->peak_entries >= enough ||
        (prospect == MAY_GET_MORE && is_filling(table, enough)))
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
    EVIDENCE(finding,
             "it has turned away %" PRIu64 " keys for good, and taken %" PRIu64 " new ones.",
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

/* ---- Time lost ---- */

static bool is_costly(const tally_recent *recent, double seconds_lost)
{
    return seconds_lost >= LEAST_SECONDS_LOST && seconds_lost >= LEAST_SHARE_LOST * recent->active;
}

static tally_finding *find_loss(tally_snapshot *table, tally_fault fault, double seconds,
                                const char *what_for)
{
    tally_finding *finding = find(&table->diagnosis, fault);
    in_the_last_seconds(finding, &table->recent);
    EVIDENCE(finding, "writers have spent %.0f%% of their time, %.0f ms in all, waiting for %s.",
             seconds > 0 ? 100 * seconds / table->recent.active : 0, seconds * 1e3, what_for);
    return finding;
}

/* Writers of a hot key with quick writes hardly wait. They lose their time as its cache line passes
 * between processors, which no clock here sees. */
static bool cache_line_is_contended(const tally_snapshot *table)
{
    const uint64_t hot = table->hot_collisions;
    return hot >= FEWEST_HOT_COLLISIONS && hot >= table->recent.collisions / 2 &&
           hot >= table->recent.writes / 100;
}

/* With more threads than processors, writers also queue behind any holder that is preempted. They
 * would be waiting for a processor anyway, and the keys are not to blame. Such waits are rare
 * among the writes, fall on any chain and end within a round of the scheduler. So unless writers
 * often meet, only the waits that are long or on hot chains count. */
static void check_contention(tally_snapshot *table)
{
    const tally_recent *recent = &table->recent;
    const bool often_meet =
        recent->collisions >= FEWEST_COLLISIONS && recent->collisions >= recent->writes / 20;
    const double blocked = recent->long_lock_wait, hot = recent->hot_lock_wait;
    const double lost = often_meet ? recent->lock_wait : blocked + hot;
    if (!is_costly(recent, lost) && !cache_line_is_contended(table))
        return;
    tally_finding *finding = find_loss(table, TALLY_CONTENDED_KEY, recent->lock_wait, "each other");
    if (blocked > lost / 3) {
        EVIDENCE(finding, " Single calls waited for 250 ms or more.");
        REMEDY(finding, "Look for an update function that blocks. Other writers of its key, and of "
                        "the keys beside it, wait until it returns.");
        return;
    }
    EVIDENCE(finding, " They met %" PRIu64 " times in %" PRIu64 " writes, %s.", recent->collisions,
             recent->writes,
             hot >= lost / 2 || cache_line_is_contended(table) ? "mostly on a few keys"
                                                               : "on many keys");
    REMEDY(finding, "Keep update functions short. For sums, let the table hand out a dense id for "
                    "each key, and keep the sums in an array for each thread: see \"Hot keys\" in "
                    "maps.md.");
}

/* Threads that do nothing but retire must take turns with the freeing, however quick it is. So a
 * table that is still taking writes at full speed has no fault to find. */
static void check_throttling(tally_snapshot *table)
{
    const tally_recent *recent = &table->recent;
    if (!is_costly(recent, recent->throttled) ||
        (double)recent->writes >= FULL_SPEED * recent->seconds)
        return;
    tally_finding *finding = find_loss(table, TALLY_THROTTLED, recent->throttled,
                                       "what they removed or replaced to be freed");
    if (recent->throttled_by_readers >= recent->throttled / 2) {
        EVIDENCE(finding, " Readers held that up.");
        REMEDY(finding,
               "Look for long read sections, on any table: a tally_read_lock(), or the body "
               "of a loop. A reader that has no processor to run on has the same effect.");
    } else {
        EVIDENCE(finding, " Releases held that up.");
        REMEDY(finding, "The table's release function runs on one thread at a time. Make it "
                        "quicker, or have it hand its slow work to threads of your own.");
    }
}

void tally_diagnose_table(tally_snapshot *table, enum prospect prospect)
{
    table->diagnosis.count = 0;
    check_hash(table);
    check_size(table, prospect);
    check_thrashing(table);
    check_contention(table);
    check_limits(table);
    check_throttling(table);
}

/* ---- The process ---- */

static tally_finding *find_stall(tally_process_snapshot *process, tally_fault fault,
                                 const tally_stall *stall, const tally_stall *current,
                                 const char *place)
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
    if (current->seconds < STALLED_SECONDS)
        EVIDENCE(finding, " was in %s for %.0f ms, which ended in the last 10 seconds.", place,
                 stall->seconds * 1e3);
    else
        EVIDENCE(finding,
                 " has been in %s for %.0f ms, while %" PRIu64
                 " retired items, of at least %" PRIu64 " bytes, wait to be freed.",
                 place, stall->seconds * 1e3, process->backlog_items, process->backlog_bytes);
    return finding;
}

void tally_diagnose_process(tally_process_snapshot *process)
{
    process->diagnosis.count = 0;
    if (process->recent_reader.seconds > 0) {
        tally_finding *finding = find_stall(process, TALLY_STALLED_READER, &process->recent_reader,
                                            &process->reader, "one read section");
        REMEDY(finding, "Look for a tally_read_lock() without its unlock, or a thread that blocks "
                        "inside a section, a loop, a visitor or an update function.");
    }
    if (process->recent_release.seconds > 0) {
        tally_finding *finding =
            find_stall(process, TALLY_BLOCKED_RELEASE, &process->recent_release, &process->release,
                       "a release function");
        REMEDY(finding,
               "Its stack shows what it is waiting for. Hand anything that can block, in a "
               "release function or one given to tally_defer(), to a thread of your own.");
    }
}
