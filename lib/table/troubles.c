#include "table/troubles.h"

#include "table/recent.h"
#include "table/tracking.h"

enum {
    /* A table is troubled once one thread has met this many troubles in one period. A collision or
     * a refusal is one, and a resize that undoes another is several. */
    TOO_MANY_TROUBLES = 16,
    TROUBLES_IN_A_REVERSAL = 4,
    /* Below this many heads, logging resizes would cost too much beside the resizes themselves. */
    SMALLEST_WATCHED = 256,
    /* Sampling a collision is a shared write, so past so many in a period only some are sampled. */
    ALL_SAMPLED = 256,
    THEN_ONE_IN = 16,
};

#define TROUBLING_SLEEP (50 * MILLISECOND)
#define LONG_SLEEP (250 * MILLISECOND)

/* Returns the table's profile, if it has one by now, ready for an event to be counted. */
static struct profile *note_troubles(const tally_table *table, struct counter_line *line,
                                     uint32_t count)
{
    const uint64_t now = tally_coarse_now();
    if (line) {
        struct write_statistics *own = line_write_statistics(line);
        const uint16_t period = (uint16_t)period_at(now);
        own->troubles = count + (own->troubles_period == period ? own->troubles : 0);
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

void tally_note_collision(const tally_table *table, struct counter_line *line,
                          const struct bucket *head)
{
    struct write_statistics *stats = own_write_statistics(table, line);
    if (!stats)
        return;
    struct profile *profile = note_troubles(table, line, 1);
    count_one(&stats->collisions, line);
    if (profile && (stats->troubles <= ALL_SAMPLED || stats->troubles % THEN_ONE_IN == 0))
        tally_recent_sample(profile, head);
}

void tally_note_sleep(const tally_table *table, uint64_t began)
{
    const uint64_t slept = time_since(began);
    if (slept >= TROUBLING_SLEEP)
        tally_track_as_troubled(table);
    struct profile *profile = table_profile(table);
    if (!profile)
        return;
    tally_recent_touch(profile, began + slept);
    atomic_fetch_add(&profile->lock_wait, slept);
    if (slept >= LONG_SLEEP)
        atomic_fetch_add(&profile->long_lock_wait, slept);
}

/* A cache that evicts whenever it is refused is working as it should. So a refusal counts only if
 * the thread has not tried to remove anything since its last. */
void tally_note_refusal(const tally_table *table, struct counter_line *line)
{
    struct write_statistics *stats = own_write_statistics(table, line);
    if (!stats)
        return;
    const _Atomic uint64_t *counts = table_line(table, line)->counts;
    const uint32_t removes =
        (uint32_t)(relaxed_load(&counts[REMOVE_REMOVED]) + relaxed_load(&counts[REMOVE_ABSENT]) +
                   relaxed_load(&counts[UPDATE_REMOVED]) + relaxed_load(&counts[BULK_REMOVED]));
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
    const uint32_t size = (uint32_t)max_u64(table_newest_array(table)->size, SMALLEST_WATCHED);
    section_leave();
    if (size == own->size_seen)
        return;
    const bool shrank = size < own->size_seen;
    if (shrank != own->saw_shrinking)
        note_troubles(table, line, TROUBLES_IN_A_REVERSAL);
    own->saw_shrinking = shrank;
    own->size_seen = size;
}

void tally_note_resizing(const tally_table *table)
{
    tally_track_if_large(table);
    struct counter_line *line;
    if (WRITE_STATISTICS_ARE_KEPT && table_may_stand_out(table) &&
        counters_find(&table->counters, tally_self.number * FAST_NUMBER_STEP, &line))
        watch_size(table, line);
    tally_pause_end_share(table);
}
