#include "table/troubles.h"

#include "table/recent.h"
#include "table/tracking.h"

#include <string.h>

enum {
    /* A table is troubled once one thread has met this many troubles in one period. A collision or
     * a refusal is one, and a resize that undoes another is several. */
    TOO_MANY_TROUBLES = 16,
    TROUBLES_IN_A_REVERSAL = 4,
    /* Up to this many heads, logging resizes would cost too much beside the resizes themselves. */
    SMALLEST_WATCHED = 256,
    /* Sampling a collision is a shared write, so past so many in a period only some are sampled. */
    ALL_SAMPLED = 256,
    THEN_ONE_IN = 16,
};

#define TROUBLING_SLEEP (50 * MILLISECOND)
#define LONG_SLEEP (250 * MILLISECOND)

/* A writer wakes every second. One that took this long was stopped, by a debugger for instance. */
#define IMPOSSIBLE_SLEEP (2 * SECOND)

/* Returns the table's profile, if it has one by now, ready for an event to be counted. */
static struct profile *note_troubles(const tally_table *table, struct counter_line *line,
                                     uint32_t count)
{
    const uint64_t now = tally_coarse_now();
    if (line) {
        struct write_statistics *own = line_write_statistics(line);
        const uint8_t period = (uint8_t)period_at(now);
        own->troubles = (uint16_t)(count + (own->troubles_period == period ? own->troubles : 0));
        own->troubles_period = period;
        if (own->troubles >= TOO_MANY_TROUBLES)
            tally_track_as_troubled(table);
    }
    struct profile *profile = table_profile(table);
    if (profile)
        tally_recent_touch(profile, now);
    return profile;
}

static void count_one(_Atomic uint64_t *count, const struct counter_line *line)
{
    if (line)
        release_add(count, 1);
    else
        atomic_fetch_add(count, 1);
}

/* When a lock's holder is preempted, every other writer soon piles up on that chain, which is no
 * fault of its keys. So a chain is suspect only if the thread has lately met it in another call. */
static uint8_t suspect(struct counter_line *line, const struct tally_head *head)
{
    const uint8_t chain = chain_sample(head);
    if (!line)
        return chain;
    struct write_statistics *own = line_write_statistics(line);
    const bool met = memchr(own->chains_met, chain, sizeof own->chains_met);
    memmove(own->chains_met + 1, own->chains_met, sizeof own->chains_met - 1);
    own->chains_met[0] = chain;
    return met ? chain : NO_CHAIN;
}

void tally_note_collision(const tally_table *table, struct counter_line *line,
                          const struct tally_head *head, bool first_in_call)
{
    struct write_statistics *stats = own_write_statistics(table, line);
    if (!stats)
        return;
    struct profile *profile = note_troubles(table, line, 1);
    count_one(&stats->collisions, line);
    if (!profile || !first_in_call)
        return;
    const uint8_t chain = suspect(line, head);
    if (stats->troubles <= ALL_SAMPLED || stats->troubles % THEN_ONE_IN == 0)
        tally_recent_sample(profile, chain);
}

void tally_note_sleep(const tally_table *table, uint64_t began, uint64_t *in_call)
{
    const uint64_t slept = time_since(began);
    if (slept >= IMPOSSIBLE_SLEEP)
        return;
    const bool was_long = *in_call >= LONG_SLEEP;
    *in_call += slept;
    if (*in_call >= TROUBLING_SLEEP)
        tally_track_as_troubled(table);
    struct profile *profile = table_profile(table);
    if (!profile)
        return;
    tally_recent_touch(profile, began + slept);
    atomic_fetch_add(&profile->lock_wait, slept);
    if (*in_call >= LONG_SLEEP)
        atomic_fetch_add(&profile->long_lock_wait, was_long ? slept : *in_call);
}

/* A cache that evicts whenever it is refused is working as it should. So a refusal counts only if
 * the thread has not tried to remove anything since its last. */
void tally_note_refusal(const tally_table *table, struct counter_line *line)
{
    struct write_statistics *stats = own_write_statistics(table, line);
    if (!stats)
        return;
    const _Atomic uint64_t *counts = table_line(table, line)->counts;
    const uint32_t removes = (uint32_t)(relaxed_load(&counts[TALLY_COUNT_REMOVE_REMOVED]) +
                                        relaxed_load(&counts[TALLY_COUNT_REMOVE_ABSENT]) +
                                        relaxed_load(&counts[TALLY_COUNT_UPDATE_REMOVED]) +
                                        relaxed_load(&counts[TALLY_COUNT_BULK_REMOVED]));
    if (removes != atomic_load(&stats->removes_at_refusal)) {
        atomic_store_explicit(&stats->removes_at_refusal, removes, memory_order_relaxed);
        return;
    }
    note_troubles(table, line, 1);
    count_one(&stats->refusals, line);
}

static void watch_size(const tally_table *table, struct counter_line *line)
{
    struct write_statistics *own = line_write_statistics(line);
    section_enter();
    const uint8_t log_size =
        (uint8_t)floor_log2(max_u64(table_newest_array(table)->size, SMALLEST_WATCHED));
    section_leave();
    if (log_size == own->log_size_seen)
        return;
    const bool shrank = log_size < own->log_size_seen;
    if (shrank != own->saw_shrinking)
        note_troubles(table, line, TROUBLES_IN_A_REVERSAL);
    own->saw_shrinking = shrank;
    own->log_size_seen = log_size;
}

void tally_note_resizing(const tally_table *table)
{
    tally_track_if_large(table);
    struct counter_line *line;
    if (WRITE_STATISTICS_ARE_KEPT && table_may_stand_out(table) &&
        counters_find(&table->counters, tally_self.number * ID_STEP, &line))
        watch_size(table, line);
    tally_pause_end_share(table);
}
