/* Filling a table's snapshot. Nothing here follows a pointer in a slot or calls the program, so a
 * report may go on reading a table whose entries tally_free() has already released. */
#include "inspect/snapshot.h"

#include "base/sized.h"
#include "inspect/statistics.h"
#include "model/diagnosis.h"
#include "model/figures.h"
#include "storage/sizing.h"
#include "table/recent.h"
#include "table/resize_log.h"
#include "table/write_statistics.h"

#include <string.h>

_Static_assert(offsetof(tally_snapshot, name) == 552, "shrink statistics_room to keep the layout");

enum {
    LARGEST_WALKED = 4096,
    /* So many chains are searched for equal hashes. */
    COMPARED_CHAINS = 512,
    /* Among fewer entries bits stick by chance, and would say too much about the few hashes. */
    ENTRIES_FOR_STUCK_BITS = 32,
    /* For the bound on the peak: growth may come half an entry a bucket late, and in a tiny table
     * this many buckets' worth later still. */
    LATE_BUCKETS = 8,
};

/* ---- Who the table is ---- */

/* Of a string that is too long, the end says the most. */
static void copy_end(char *to, size_t room, const char *from)
{
    if (!from)
        return;
    const size_t length = strlen(from);
    const size_t kept = min_u64(length, room - 1);
    memcpy(to, from + length - kept, kept);
}

static void read_identity(const tally_table *table, const struct profile *profile,
                          tally_snapshot *out)
{
    copy_end(out->name, sizeof out->name, table->policy->name);
    copy_end(out->function, sizeof out->function,
             profile ? profile->function : table_function(table));
    copy_end(out->file, sizeof out->file, profile ? profile->file : table->file);
    out->line = table->line;
    out->kind = table->kind;
    out->tracked = profile != NULL;
    out->reason = profile ? atomic_load(&profile->reason) : TALLY_UNTRACKED;
    out->tables = 1;
    out->weight = profile ? profile_weight(profile, out->reason) : 1;
}

/* A limit that no table could reach, such as SIZE_MAX, is reported as no limit. */
static uint64_t reported_limit(uint64_t limit)
{
    return limit < INT64_MAX ? limit : 0;
}

static void read_limits(const struct budget *budget, tally_snapshot *out)
{
    if (!budget)
        return;
    out->max_entries = reported_limit(budget->entries.limit);
    out->max_bytes = reported_limit(budget->bytes.limit);
}

/* ---- Outcomes ---- */

static void read_outcomes(const tally_table *table, tally_outcomes *out)
{
    static const struct {
        enum tally_counter counter;
        tally_operation operation;
        tally_outcome outcome;
    } sources[] = {
        {TALLY_COUNT_GET_HIT_HEAD, TALLY_OP_GET, TALLY_HIT_HEAD},
        {TALLY_COUNT_GET_HIT_OVERFLOW, TALLY_OP_GET, TALLY_HIT_LINK},
        {TALLY_COUNT_GET_MISSED, TALLY_OP_GET, TALLY_MISSED},
        {TALLY_COUNT_ADD_ADDED, TALLY_OP_ADD, TALLY_ADDED},
        {TALLY_COUNT_ADD_PRESENT, TALLY_OP_ADD, TALLY_PRESENT},
        {TALLY_COUNT_ADD_FAILED, TALLY_OP_ADD, TALLY_FAILED},
        {TALLY_COUNT_PUT_ADDED, TALLY_OP_PUT, TALLY_ADDED},
        {TALLY_COUNT_PUT_REPLACED, TALLY_OP_PUT, TALLY_REPLACED},
        {TALLY_COUNT_PUT_FAILED, TALLY_OP_PUT, TALLY_FAILED},
        {TALLY_COUNT_UPDATE_ADDED, TALLY_OP_UPDATE, TALLY_ADDED},
        {TALLY_COUNT_UPDATE_PRESENT, TALLY_OP_UPDATE, TALLY_PRESENT},
        {TALLY_COUNT_UPDATE_REPLACED, TALLY_OP_UPDATE, TALLY_REPLACED},
        {TALLY_COUNT_UPDATE_REMOVED, TALLY_OP_UPDATE, TALLY_REMOVED},
        {TALLY_COUNT_UPDATE_ABSENT, TALLY_OP_UPDATE, TALLY_ABSENT},
        {TALLY_COUNT_UPDATE_FAILED, TALLY_OP_UPDATE, TALLY_FAILED},
        {TALLY_COUNT_REMOVE_REMOVED, TALLY_OP_REMOVE, TALLY_REMOVED},
        {TALLY_COUNT_REMOVE_ABSENT, TALLY_OP_REMOVE, TALLY_ABSENT},
    };
    for (size_t i = 0; i < sizeof sources / sizeof *sources; i++)
        out->counts[sources[i].operation][sources[i].outcome] =
            tally_counters_sum(&table->counters, sources[i].counter, sources[i].counter);
}

/* ---- Chains ---- */

/* Mixing spreads any hashes that differ, so a weak hash is one that repeats. Unlike the lengths of
 * chains, that evidence holds while the table is being resized or cleared. */
static void count_repeats(const uint64_t *hashes, size_t count, tally_snapshot *out)
{
    out->hashes_examined += count;
    for (size_t i = 0; i < count; i++) {
        uint64_t alike = 1;
        for (size_t earlier = 0; earlier < i; earlier++)
            alike += hashes[earlier] == hashes[i];
        out->hashes_repeated += alike > 1;
        out->most_alike = max_u64(out->most_alike, alike);
    }
}

static void examine_chain(const struct observer *observer, const tally_table *table, uint64_t hash,
                          tally_snapshot *out)
{
    uint64_t hashes[MOST_FIRST_WORDS];
    const size_t room = form_is_hashed_by_program(table_format(table)->form) ? MOST_FIRST_WORDS : 0;
    const struct array *array = table_array(table);
    const size_t length = observe_chain(observer, &array, hash, hashes, room);
    out->longest_bucket = max_u64(out->longest_bucket, length);
    count_repeats(hashes, min_u64(length, room), out);
}

/* A sample would miss a few huge chains in a large table, so writers record where those are. */
static void read_chains(const struct observer *observer, const tally_table *table,
                        const struct write_totals *stats, tally_snapshot *out)
{
    const tally_statistics *statistics = &out->statistics;
    out->longest_bucket = (uint64_t)tally_number_seq_max(&statistics->bucket_length);
    section_enter();
    for (unsigned i = 0; i < stats->deep_count; i++)
        examine_chain(observer, table, stats->deep_hashes[i], out);
    const uint64_t chains = form_is_hashed_by_program(table_format(table)->form)
                                ? min_u64(statistics->buckets, COMPARED_CHAINS)
                                : 0;
    for (uint64_t i = 0; i < chains; i++)
        examine_chain(observer, table, hash_part_start(i, chains), out);
    section_leave();

    out->max_probe_length = chain_depth_of(max_u64(out->longest_bucket, 1) - 1);
    const uint64_t examined = tally_number_seq_count(&statistics->bucket_length);
    if (examined > 0)
        out->total_probe_length =
            (uint64_t)((uint128)statistics->links_followed * statistics->buckets / examined);
}

/* ---- What only a tracked table knows ---- */

/* With one entry, the XOR of the hashes is its hash. From that, a known key gives the seed, and a
 * known seed the key. So the XOR is hashed under a secret that serves nothing else, and half of the
 * result is thrown away. */
static uint64_t disguise(const struct secret *secret, uint64_t checksum)
{
    const uint64_t twice[] = {checksum, checksum};
    return checksum == 0 ? 0 : tally_hash_with(secret, twice, sizeof twice) >> 32;
}

/* There are three upper bounds on the peak, and we take the least. The sum of the threads' own
 * peaks is closest for one writer, the censuses for a large table with many, and the largest size
 * that the array has had for a small one with many. */
static void read_peak(const struct profile *profile, const struct write_totals *stats,
                      tally_snapshot *out)
{
    const uint64_t entries = out->statistics.entries;
    const uint64_t most_buckets =
        max_u64(relaxed_load(&profile->most_buckets), out->statistics.buckets);
    uint64_t peak = out->peak_entries;
    if (WRITE_STATISTICS_ARE_KEPT)
        peak = min_u64(peak, tally_peak_bound(profile, stats->stripes));
    if (WRITE_STATISTICS_ARE_KEPT && profile->sees_every_write)
        peak = min_u64(peak, entries + stats->headroom);
    if (!table_budget(profile->table))
        peak = min_u64(peak, (most_buckets + LATE_BUCKETS) * (GROW_HALVES + 1) / 2);
    out->peak_entries = max_u64(peak, entries);
}

static void read_recent(const struct profile *profile, uint64_t now, tally_snapshot *out)
{
    tally_statistics *statistics = &out->statistics;
    tally_recent_read(profile, now, out);
    const double seconds = statistics->interval = out->recent.seconds;
    statistics->add_rate = seconds > 0 ? (double)out->recent.adds / seconds : 0;
    statistics->remove_rate = seconds > 0 ? (double)out->recent.removes / seconds : 0;
}

static void read_profile(const struct observer *observer, struct profile *profile,
                         const struct write_totals *stats, tally_snapshot *out)
{
    read_peak(profile, stats, out);
    read_recent(profile, observer->now, out);
    if (WRITE_STATISTICS_ARE_KEPT && profile->sees_every_write) {
        if (out->statistics.entries >= ENTRIES_FOR_STUCK_BITS)
            out->stuck_bits = ~(stats->ones & stats->zeros);
        out->checksum = disguise(observer->checksum_secret, stats->checksum);
    }
    out->max_reserve = relaxed_load(&profile->max_reserve);
    out->max_probe_length = max_u64(out->max_probe_length, relaxed_load(&profile->deepest));
    tally_resize_logs_read(profile, observer->now, out);
    race_checker_observe(profile->table);
    tally_pause_histogram_read(&profile->resize_pauses, &out->resize_pauses);
    tally_pause_histogram_read(&profile->lock_waits, &out->lock_waits);
    out->stack_depth = profile->stack_depth;
    memcpy(out->stack, profile->stack, profile->stack_depth * sizeof *out->stack);
}

/* ---- The calls ---- */

static bool is_large(const tally_table *table)
{
    section_enter();
    const bool large = table_array(table)->size > LARGEST_WALKED;
    section_leave();
    return large;
}

tally_status tally_snapshot_fill(const struct observer *observer, const tally_table *table,
                                 enum chain_effort effort, tally_snapshot *out)
{
    struct profile *profile = table_profile(table);
    race_checker_observe(table);
    read_identity(table, profile, out);
    read_limits(table_budget(table), out);
    out->resizing = atomic_load(&table->resizing);
    if (effort == SOME_CHAINS && !is_large(table))
        effort = ALL_CHAINS;
    static const tally_statistics none;
    const tally_status status =
        tally_statistics_fill(observer, table, &none, effort, &out->statistics);
    const struct write_totals stats = tally_write_totals(table);
    out->capacity = out->statistics.buckets * GROW_HALVES / 2;
    out->reserved = (uint64_t)atomic_load(&table->floor) * TARGET_HALVES / 2;
    const struct budget *budget = table_budget(table);
    out->peak_entries = min_u64(out->statistics.adds,
                                budget ? relaxed_load(&budget->highest_max_entries) : UINT64_MAX);
    out->collisions = stats.collisions;
    out->recent = (tally_recent){.seconds = out->statistics.age,
                                 .adds = out->statistics.adds,
                                 .removes = out->statistics.removes};
    read_outcomes(table, &out->outcomes);
    if (effort != NO_CHAINS)
        read_chains(observer, table, &stats, out);
    if (profile)
        read_profile(observer, profile, &stats, out);
    out->resizing |= atomic_load(&table->resizing);
    tally_diagnose_table(out, observer->prospect);
    return status;
}

static tally_status fill(const tally_table *table, unsigned flags, tally_snapshot *out)
{
    const struct observer observer = tally_own_observer();
    return tally_snapshot_fill(&observer, table, flags & TALLY_EXACT ? ALL_CHAINS : SOME_CHAINS,
                               out);
}

/* A shorter struct is from an older header. A longer one is from a newer, and the rest stays 0. */
static OUT_OF_LINE tally_status fill_part(const tally_table *table, unsigned flags, void *out,
                                          size_t size)
{
    tally_snapshot whole = {0};
    const tally_status status = fill(table, flags, &whole);
    copy_sized(out, size, &whole, sizeof whole);
    return status;
}

tally_status tally_snapshot_get_sized(const tally_table *table, unsigned flags, tally_snapshot *out,
                                      size_t size)
{
    thread_admit(READS, "tally_snapshot_get");
    if (!table || !out || (flags & ~ALL_FLAGS))
        return TALLY_INVALID;
    memset(out, 0, size);
    return size < sizeof *out ? fill_part(table, flags, out, size) : fill(table, flags, out);
}
