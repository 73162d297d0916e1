#include "table/recent.h"

struct activities {
    uint64_t totals[ACTIVITIES];
};

static struct activities running_totals(const struct profile *profile)
{
    const struct counters *counters = &profile->table->counters;
    const struct write_totals stats = tally_write_totals(profile->table);
    return (struct activities){{
        [ADDS_MADE] = tally_counters_sum(counters, TALLY_COUNT_ADD_ADDED, TALLY_COUNT_UPDATE_ADDED),
        [REMOVES_MADE] =
            tally_counters_sum(counters, TALLY_COUNT_REMOVE_REMOVED, TALLY_COUNT_BULK_REMOVED),
        /* Every outcome of a call other than a lookup. Bulk removes are not calls on a key. */
        [WRITES_MADE] =
            tally_counters_sum(counters, TALLY_COUNT_ADD_ADDED, TALLY_COUNT_UPDATE_REMOVED) +
            tally_counters_sum(counters, TALLY_COUNT_ADD_PRESENT, TALLY_COUNTERS - 1),
        [REFUSALS] = stats.refusals,
        [COLLISIONS] = stats.collisions,
        [HOT_COLLISIONS] = relaxed_load(&profile->hot_collisions),
        [REVERSALS] = relaxed_load(&profile->reversals),
        [ENTRIES_MOVED] = relaxed_load(&profile->entries_moved),
    }};
}

/* ---- Writing ---- */

/* True for one thread in each period. */
static bool is_first_in(struct profile *profile, uint64_t period)
{
    uint64_t latest = relaxed_load(&profile->latest_period);
    return latest < period &&
           atomic_compare_exchange_strong(&profile->latest_period, &latest, period);
}

static void save_checkpoint(struct profile *profile, uint64_t period, struct activities before)
{
    struct checkpoint *checkpoint = &profile->checkpoints[period % RECENT_PERIODS];
    atomic_store(&checkpoint->period, 0);
    for (enum activity activity = 0; activity < ACTIVITIES; activity++)
        atomic_store(&checkpoint->totals[activity], before.totals[activity]);
    atomic_store(&checkpoint->period, period);
}

void tally_recent_touch(struct profile *profile, uint64_t now)
{
    if (is_first_in(profile, period_at(now)))
        save_checkpoint(profile, period_at(now), running_totals(profile));
}

void tally_recent_touch_after(struct profile *profile, uint64_t now, enum activity counted)
{
    if (!is_first_in(profile, period_at(now)))
        return;
    struct activities before = running_totals(profile);
    before.totals[counted]--;
    before.totals[WRITES_MADE] -= before.totals[WRITES_MADE] > 0; /* a bulk remove is not in it */
    save_checkpoint(profile, period_at(now), before);
}

/* ---- Reading ---- */

/* False if the period had no write, or its checkpoint is being written. */
static bool read_checkpoint(const struct profile *profile, uint64_t period, struct activities *out)
{
    const struct checkpoint *checkpoint = &profile->checkpoints[period % RECENT_PERIODS];
    if (atomic_load(&checkpoint->period) != period)
        return false;
    for (enum activity activity = 0; activity < ACTIVITIES; activity++)
        out->totals[activity] = atomic_load(&checkpoint->totals[activity]);
    return atomic_load(&checkpoint->period) == period;
}

static struct activities activities_since(const struct profile *profile, uint64_t first_period,
                                          struct activities current)
{
    struct activities before, since = {0};
    uint64_t period = first_period;
    while (!read_checkpoint(profile, period, &before)) {
        if (++period == first_period + RECENT_PERIODS)
            return since;
    }
    for (enum activity activity = 0; activity < ACTIVITIES; activity++)
        since.totals[activity] =
            current.totals[activity] - min_u64(before.totals[activity], current.totals[activity]);
    return since;
}

static void read_waits(const struct profile *profile, uint64_t start, uint64_t now,
                       tally_snapshot *out)
{
    static const struct wait_log none;
    const struct backlog *backlog = atomic_load(&profile->table->backlog);
    race_checker_observe(profile->table);
    const struct wait_log *freeing = backlog ? backlog_waits(backlog) : NULL;
    freeing = freeing ? freeing : &none;
    const struct wait_sums sums = tally_wait_logs_read(&profile->chain_waits, freeing, start, now);
    const uint64_t *waited = sums.waited;
    const uint64_t chains = waited[WAIT_LONG] + waited[WAIT_HOT_CHAIN] + waited[WAIT_OTHER_CHAIN];
    const uint64_t throttled = waited[WAIT_READERS] + waited[WAIT_RELEASES];

    /* `active` can come out too low: a wait can cross periods, and threads whose numbers are equal
     * modulo 64 count as one writer. So it is raised to the time waited, at least. */
    out->recent.active = in_seconds(max_u64(sums.active, chains + throttled));
    out->recent.lock_wait = in_seconds(chains);
    out->recent.long_lock_wait = in_seconds(waited[WAIT_LONG]);
    out->recent.hot_lock_wait = in_seconds(waited[WAIT_HOT_CHAIN]);
    out->recent.throttled = in_seconds(throttled);
    out->recent.throttled_by_readers = in_seconds(waited[WAIT_READERS]);
    out->lock_wait = in_seconds(relaxed_load(&profile->chain_waits.total));
    out->throttled = in_seconds(relaxed_load(&freeing->total));
}

void tally_recent_read(const struct profile *profile, uint64_t now, tally_snapshot *out)
{
    const struct activities current = running_totals(profile);
    const uint64_t first_period = max_u64(period_at(now), RECENT_PERIODS) - RECENT_PERIODS + 1;
    const uint64_t start = max_u64((first_period - 1) * PERIOD, profile->tracked_since);
    const struct activities since = activities_since(profile, first_period, current);
    out->recent = (tally_recent){
        .seconds = in_seconds(time_from(start, now)),
        .adds = since.totals[ADDS_MADE],
        .removes = since.totals[REMOVES_MADE],
        .writes = since.totals[WRITES_MADE],
        .refusals = since.totals[REFUSALS],
        .collisions = since.totals[COLLISIONS],
        .reversals = since.totals[REVERSALS],
        .entries_moved = since.totals[ENTRIES_MOVED],
    };
    out->hot_collisions = min_u64(since.totals[HOT_COLLISIONS], since.totals[COLLISIONS]);
    read_waits(profile, start, now, out);
}
