#include "rcu/collector.h"

#include "base/lock.h"
#include "rcu/grace.h"
#include "rcu/lanes.h"

static pause_buckets grace_period_buckets;
struct pause_histogram tally_grace_periods = {.buckets = grace_period_buckets};

/* An outer lock (see the lock order in docs/design.md). Writers only ever try it, so never wait for
 * it. */
static struct lock lock;

/* Under the lock. */
static struct bundle *waiting; /* for the grace period that is running */
static uint64_t grace_periods_begun;
static bool liburcu_is_waiting;

_Atomic uint64_t tally_oldest_waiting = UINT64_MAX;

static void begin(void)
{
    const struct gathering gathered = tally_lanes_gather();
    waiting = gathered.list;
    if (waiting) {
        atomic_store(&tally_oldest_waiting, gathered.oldest);
        grace_periods_begun++;
        tally_grace_begin();
    }
}

static void unlock(void)
{
    tally_fork_exemption_end();
    lock_release(&lock);
}

/* Drops the lock while it waits, so that other threads can go on polling, and they may see the end
 * first. Returns with the lock held: true if it was this thread that ended the grace period. */
static bool wait_in_liburcu(void)
{
    const uint64_t awaited = grace_periods_begun;
    liburcu_is_waiting = true;
    unlock();
    tally_grace_wait();
    lock_acquire(&lock);
    tally_fork_exemption_begin();
    liburcu_is_waiting = false;
    const bool ends = waiting && grace_periods_begun == awaited;
    if (ends)
        tally_grace_end();
    return ends;
}

enum collecting tally_collect(enum collector_step step)
{
    if (lock_is_held(&lock) || !lock_try(&lock))
        return COLLECTING;
    tally_fork_exemption_begin();
    if (!waiting && step != ONLY_LOOK)
        begin();
    if (!waiting) {
        unlock();
        return NOTHING_TO_COLLECT;
    }
    const uint64_t began = tally_now() - tally_grace_age();
    const bool ended = tally_grace_poll() || (step == MAY_BLOCK && !liburcu_is_waiting &&
                                              tally_grace_needs_liburcu() && wait_in_liburcu());
    if (ended) {
        tally_bundles_make_ready(waiting, atomic_load(&tally_oldest_waiting));
        waiting = NULL;
        atomic_store(&tally_oldest_waiting, UINT64_MAX);
    }
    unlock();
    if (!ended)
        return COLLECTING;
    TALLY_SYNC_POINT(AFTER_GRACE_PERIOD);
    tally_pause_record(&tally_grace_periods, TALLY_PAUSE_GRACE_PERIOD, NULL, NULL,
                       time_since(began));
    return COLLECTED;
}

/* Reads the released totals before the retired ones, so that the difference is never negative. */
struct backlog_totals tally_backlog_totals(const struct backlog_state *state, uint64_t threads,
                                           uint64_t now)
{
    const struct release_totals ready = tally_release_totals(state->releases);
    const uint64_t in_grace_period = atomic_load(state->oldest_waiting);
    const struct lane_totals lanes = tally_lane_totals(state->lanes, threads);
    const struct amount total = amount_less(lanes.retired, ready.released);
    const uint64_t oldest = min_u64(min_u64(ready.oldest, in_grace_period), lanes.oldest);
    return (struct backlog_totals){total.items, total.bytes,
                                   total.items > 0 ? max_u64(time_from(oldest, now), 1) : 0};
}

static void forget_waiter(void)
{
    liburcu_is_waiting = false;
}

FORK_GUARD(guard, .lock = &lock, .in_child = forget_waiter);
