#include "table/recent.h"

#include "table/write_totals.h"

/* A chain is hot if it has one in this many of the sampled collisions. */
enum { HOT_SHARE = 5 };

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
        [WRITES_MADE] =
            tally_counters_sum(counters, TALLY_COUNT_ADD_ADDED, TALLY_COUNT_UPDATE_REMOVED) +
            tally_counters_sum(counters, TALLY_COUNT_ADD_PRESENT, TALLY_COUNTERS - 1),
        [REFUSALS] = stats.refusals,
        [COLLISIONS] = stats.collisions,
        [COLLISIONS_SAMPLED] = relaxed_load(&profile->collisions_sampled),
        [LOCK_WAIT] = relaxed_load(&profile->lock_wait),
        [LONG_LOCK_WAIT] = relaxed_load(&profile->long_lock_wait),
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

static void leave_mark(struct profile *profile, uint64_t period, struct activities before)
{
    struct mark *mark = &profile->marks[period % RECENT_PERIODS];
    atomic_store(&mark->period, 0);
    for (enum activity activity = 0; activity < ACTIVITIES; activity++)
        atomic_store(&mark->totals[activity], before.totals[activity]);
    atomic_store(&mark->period, period);
}

void tally_recent_touch(struct profile *profile, uint64_t now)
{
    if (is_first_in(profile, period_at(now)))
        leave_mark(profile, period_at(now), running_totals(profile));
}

void tally_recent_touch_after(struct profile *profile, uint64_t now, enum activity counted)
{
    if (!is_first_in(profile, period_at(now)))
        return;
    struct activities before = running_totals(profile);
    before.totals[counted]--;
    before.totals[WRITES_MADE] -= before.totals[WRITES_MADE] > 0;
    leave_mark(profile, period_at(now), before);
}

void tally_recent_sample(struct profile *profile, uint8_t chain)
{
    const uint64_t index = atomic_fetch_add(&profile->collisions_sampled, 1) % SAMPLED_CHAINS;
    atomic_store_explicit(&profile->sampled_chains[index], chain, memory_order_relaxed);
}

/* ---- Reading ---- */

/* False if the period had no event, or its mark is being written. */
static bool read_mark(const struct profile *profile, uint64_t period, struct activities *out)
{
    const struct mark *mark = &profile->marks[period % RECENT_PERIODS];
    if (atomic_load(&mark->period) != period)
        return false;
    for (enum activity activity = 0; activity < ACTIVITIES; activity++)
        out->totals[activity] = atomic_load(&mark->totals[activity]);
    return atomic_load(&mark->period) == period;
}

static struct activities activities_since(const struct profile *profile, uint64_t first_period,
                                          struct activities current)
{
    struct activities before, since = {0};
    uint64_t period = first_period;
    while (!read_mark(profile, period, &before)) {
        if (++period == first_period + RECENT_PERIODS)
            return since;
    }
    for (enum activity activity = 0; activity < ACTIVITIES; activity++)
        since.totals[activity] =
            current.totals[activity] - min_u64(before.totals[activity], current.totals[activity]);
    return since;
}

/* Among the `count` samples that end with the one numbered `end`. */
static void find_hot_chains(const struct profile *profile, uint64_t end, uint64_t count,
                            tally_snapshot *out)
{
    uint8_t samples[UINT8_MAX + 1] = {0};
    for (uint64_t i = 1; i <= count; i++)
        samples[atomic_load(&profile->sampled_chains[(end - i) % SAMPLED_CHAINS])]++;
    uint64_t hot_samples = 0;
    for (unsigned chain = NO_CHAIN + 1; chain <= UINT8_MAX; chain++) {
        if ((uint64_t)HOT_SHARE * samples[chain] >= count) {
            out->hot_chains++;
            hot_samples += samples[chain];
        }
    }
    out->hot_collisions = (uint64_t)((uint128)out->recent.collisions * hot_samples / count);
}

void tally_recent_read(const struct profile *profile, uint64_t now, tally_snapshot *out)
{
    const struct activities current = running_totals(profile);
    const uint64_t first_period = max_u64(period_at(now), RECENT_PERIODS) - RECENT_PERIODS + 1;
    const uint64_t start = max_u64((first_period - 1) * PERIOD, profile->tracked_since);
    const struct activities since = activities_since(profile, first_period, current);
    out->recent = (tally_recent){
        .seconds = (double)(now - min_u64(start, now)) / SECOND,
        .adds = since.totals[ADDS_MADE],
        .removes = since.totals[REMOVES_MADE],
        .writes = since.totals[WRITES_MADE],
        .refusals = since.totals[REFUSALS],
        .collisions = since.totals[COLLISIONS],
        .lock_wait = (double)since.totals[LOCK_WAIT] / SECOND,
        .long_lock_wait = (double)since.totals[LONG_LOCK_WAIT] / SECOND,
        .reversals = since.totals[REVERSALS],
        .entries_moved = since.totals[ENTRIES_MOVED],
    };
    const uint64_t samples = min_u64(since.totals[COLLISIONS_SAMPLED], SAMPLED_CHAINS);
    if (samples > 0)
        find_hot_chains(profile, current.totals[COLLISIONS_SAMPLED], samples, out);
}
