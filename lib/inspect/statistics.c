#include "inspect/statistics.h"

#include "base/sized.h"
#include "resize/compaction.h"
#include "table/profile.h"

#include <string.h>

enum {
    /* After this many chains, a walk leaves its read section and looks at the resize lock again. */
    RUN_CHAINS = 1024,
    /* The variance of chain length then has a standard error of 2.5%. */
    ESTIMATE_CHAINS = 4096,
    PREFETCH_LEAD = 16,
};

THREAD_LOCAL enum prospect tally_own_prospect;

static void look_ahead(const struct array *array, uint64_t soon, uint64_t later)
{
    if (later < array->size)
        tally_fetch(array_head(array, later), false);
    array_prefetch_overflow(array, soon);
}

struct observer tally_own_observer(void)
{
    return (struct observer){tally_now(), &tally_checksum_secret, tally_chain_first_words,
                             look_ahead, tally_own_prospect};
}

/* ---- Counters and memory ---- */

static void add_array(tally_statistics *out, const struct array *array)
{
    out->buckets = array->size;
    out->bucket_bytes += array->size * head_bytes(array->shape);
    out->links += tally_overflow_used(&array->overflow);
    out->link_bytes += atomic_load(&array->overflow.bytes);
    out->bytes += tally_array_bytes(array);
}

static uint64_t bookkeeping_bytes(const tally_table *table)
{
    const struct backlog *backlog = atomic_load(&table->backlog);
    race_checker_observe(table);
    return tally_counters_bytes(&table->counters) + compaction_bytes(table) +
           (backlog ? sizeof *backlog + (backlog_waits(backlog) ? sizeof(struct wait_log) : 0) : 0);
}

static void read_memory(const tally_table *table, tally_statistics *out)
{
    out->entry_bytes = out->entries * slot_bytes(table_format(table)->shape);
    if (table_has_literals(table)) {
        out->literals = tally_table_literals(table, out->entries);
        out->literal_bytes = tally_table_literal_bytes(table);
    }
    const uint64_t bookkeeping = bookkeeping_bytes(table);
    out->bytes = sizeof *table + table->policy->bytes + bookkeeping + out->literal_bytes;

    section_enter();
    const struct array *array = table_array(table);
    if (array != NO_ARRAY)
        add_array(out, array);
    if (array_successor(array))
        add_array(out, array_successor(array));
    section_leave();

    /* Tracking is apart, so that a sample's bytes are those of the tables that it stands for. */
    const struct profile *profile = table_profile(table);
    race_checker_observe(table);
    out->uncharged_bytes = profile ? atomic_load(&profile->bytes) : 0;

    /* Under a limit it is what counts towards that, which is kept in one place and so is exact. */
    const struct budget *budget = table_budget(table);
    if (budget && budget->bytes.limit != 0) {
        out->bytes = allowance_used(&budget->bytes);
        out->uncharged_bytes += bookkeeping;
    }
}

static double rate(uint64_t now, uint64_t before, double seconds)
{
    return seconds > 0 && now > before ? (double)(now - before) / seconds : 0;
}

static void read_counters(const tally_table *table, uint64_t now, const tally_statistics *previous,
                          tally_statistics *out)
{
    const struct counters *counters = &table->counters;
    const struct census census = table_census(table);
    out->table_id = table->created;
    out->age = (double)time_from(table->created, now) / SECOND;
    out->interval = out->age - previous->age;
    out->entries = census_most(census);
    out->adds = census.adds;
    out->removes = census.removes;
    out->hits =
        tally_counters_sum(counters, TALLY_COUNT_GET_HIT_HEAD, TALLY_COUNT_GET_HIT_OVERFLOW);
    out->lookups =
        out->hits + tally_counters_sum(counters, TALLY_COUNT_GET_MISSED, TALLY_COUNT_GET_MISSED);
    out->add_rate = rate(out->adds, previous->adds, out->interval);
    out->remove_rate = rate(out->removes, previous->removes, out->interval);
}

/* ---- The bucket summary ---- */

static void add_chain(tally_statistics *out, size_t length)
{
    tally_number_seq_add(&out->bucket_length, (double)length);
    out->length_counts[min_u64(length, TALLY_LENGTH_CLASSES - 1)]++;
    for (size_t position = TALLY_HEAD_SLOTS; position < length; position++)
        out->links_followed += chain_depth_of(position);
}

static void copy_summary(tally_statistics *to, const tally_statistics *from)
{
    to->bucket_length = from->bucket_length;
    memcpy(to->length_counts, from->length_counts, sizeof to->length_counts);
    to->links_followed = from->links_followed;
    to->estimated = from->estimated;
}

/* The resize lock is only read: an observer that is preempted must hold nobody up. A walk
 * that finds the size it began with is as good as one that met no resize at all. */
static bool walk_run(const struct observer *observer, const tally_table *table,
                     tally_statistics *out, uint64_t first)
{
    const struct array *array = table_array(table);
    if (atomic_load(&table->resizing) || array->size != out->buckets)
        return false;
    for (uint64_t i = first; i < min_u64(first + RUN_CHAINS, array->size); i++) {
        observer->look_ahead(array, i + PREFETCH_LEAD, i + 2 * PREFETCH_LEAD);
        const size_t length = observer->read_chain(array, i, NULL, 0);
        if (length == CHAIN_MOVED)
            return false;
        add_chain(out, length);
    }
    return true;
}

static bool walk_all(const struct observer *observer, const tally_table *table,
                     tally_statistics *out)
{
    bool going = true;
    for (uint64_t first = 0; going && first < out->buckets; first += RUN_CHAINS) {
        section_enter();
        going = walk_run(observer, table, out, first);
        section_leave();
    }
    return going;
}

/* Evenly spaced hashes from a random start, so no chain is met twice. During a resize, each gives
 * the chain that a lookup would meet, in whichever array that is. */
static void walk_some(const struct observer *observer, const tally_table *table,
                      tally_statistics *out)
{
    const uint64_t samples = min_u64(out->buckets, ESTIMATE_CHAINS);
    if (samples == 0)
        return;
    const uint64_t stride = UINT64_MAX / samples;
    uint64_t hash = samples < out->buckets ? table_draw(table) : stride / 2;
    section_enter();
    for (uint64_t i = 0; i < samples; i++, hash += stride) {
        const struct array *array = table_array(table);
        observer->look_ahead(array, tally_part(hash + PREFETCH_LEAD / 2 * stride, array->size),
                             tally_part(hash + PREFETCH_LEAD * stride, array->size));
        add_chain(out, observe_chain(observer, &array, hash, NULL, 0));
        out->estimated |= array->size != samples;
    }
    section_leave();
}

/* ---- The calls ---- */

tally_status tally_statistics_fill(const struct observer *observer, const tally_table *table,
                                   const tally_statistics *previous, enum chain_effort effort,
                                   tally_statistics *out)
{
    read_counters(table, observer->now, previous, out);
    read_memory(table, out);
    if (effort == SOME_CHAINS) {
        walk_some(observer, table, out);
    } else if (effort == NO_CHAINS || !walk_all(observer, table, out)) {
        copy_summary(out, previous);
        out->stale = true;
    }
    return out->stale ? TALLY_BUSY : TALLY_OK;
}

static tally_status take(const tally_table *table, const tally_statistics *given,
                         tally_statistics *out, size_t size, bool estimate)
{
    thread_admit(READS, estimate ? "tally_statistics_estimate" : "tally_statistics_get");
    tally_statistics previous;
    copy_sized(&previous, sizeof previous, given, size);
    if (!table || (given && previous.table_id != table->created))
        return TALLY_INVALID;

    tally_statistics now = {0};
    const struct observer observer = tally_own_observer();
    const tally_status status = tally_statistics_fill(&observer, table, &previous,
                                                      estimate ? SOME_CHAINS : ALL_CHAINS, &now);
    if (out)
        copy_sized(out, size, &now, sizeof now);
    return status;
}

tally_status tally_statistics_get_sized(const tally_table *table, const tally_statistics *previous,
                                        tally_statistics *out, size_t size)
{
    return take(table, previous, out, size, false);
}

tally_status tally_statistics_estimate_sized(const tally_table *table,
                                             const tally_statistics *previous,
                                             tally_statistics *out, size_t size)
{
    return take(table, previous, out, size, true);
}

/* A caller of these cannot say how long its struct is, so they stay with the first layout. */
#define FIRST_SIZE (offsetof(tally_statistics, estimated) + sizeof(bool))

tally_status(tally_statistics_get)(const tally_table *table, const tally_statistics *previous,
                                   tally_statistics *out)
{
    return take(table, previous, out, FIRST_SIZE, false);
}

tally_status(tally_statistics_estimate)(const tally_table *table, const tally_statistics *previous,
                                        tally_statistics *out)
{
    return take(table, previous, out, FIRST_SIZE, true);
}
