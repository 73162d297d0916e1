#include "base/wait_log.h"

#include "base/compiler.h"

/* A piece that another thread adds just as this one clears the period is lost, which is too rare to
 * be worth a lock. */
void tally_wait_log_add(struct wait_log *log, uint32_t thread_number, enum wait_kind kind,
                        uint64_t nanoseconds, uint64_t now)
{
    struct wait_period *current = &log->periods[period_at(now) % RECENT_PERIODS];
    uint64_t held = relaxed_load(&current->period);
    if (held < period_at(now) &&
        atomic_compare_exchange_strong(&current->period, &held, period_at(now))) {
        relaxed_store(&current->writers, 0);
        relaxed_store(&current->pieces, 0);
        relaxed_store(&current->first_began, now - nanoseconds);
        for (enum wait_kind each = 0; each < WAIT_KINDS; each++)
            relaxed_store(&current->waited[each], 0);
    }
    const uint64_t writer = UINT64_C(1) << thread_number % 64;
    if (!(relaxed_load(&current->writers) & writer))
        atomic_fetch_or(&current->writers, writer);
    atomic_fetch_add(&current->waited[kind], nanoseconds);
    atomic_fetch_add(&current->pieces, 1);
    relaxed_store(&current->last_ended, now);
    atomic_fetch_add(&log->total, nanoseconds);
}

/* Returns the writers that waited in that period. */
static uint64_t add_period(struct wait_sums *sums, const struct wait_log *log, uint64_t period)
{
    const struct wait_period *found = &log->periods[period % RECENT_PERIODS];
    if (relaxed_load(&found->period) != period)
        return 0;
    for (enum wait_kind kind = 0; kind < WAIT_KINDS; kind++)
        sums->waited[kind] += relaxed_load(&found->waited[kind]);
    return relaxed_load(&found->writers);
}

/* A writer that waited in a period counts as active for all of it. But if a period has many waits
 * for chains, we take writers to be active only from the first of those to the last, so that a
 * short burst of contention is not averaged away. Throttling gives no such evidence, since it
 * begins only once a backlog has filled. */
struct wait_sums tally_wait_logs_read(const struct wait_log *chains, const struct wait_log *freeing,
                                      uint64_t start, uint64_t now)
{
    enum { MANY_PIECES = 100 };
    struct wait_sums sums = {0};
    for (uint64_t period = period_at(start); period <= period_at(now); period++) {
        const uint64_t throttled = add_period(&sums, freeing, period);
        const uint64_t writers = throttled | add_period(&sums, chains, period);
        uint64_t from = max_u64(start, (period - 1) * PERIOD),
                 until = min_u64(now, period * PERIOD);
        const struct wait_period *met = &chains->periods[period % RECENT_PERIODS];
        if (!throttled && relaxed_load(&met->pieces) >= MANY_PIECES) {
            from = max_u64(from, relaxed_load(&met->first_began));
            until = min_u64(until, relaxed_load(&met->last_ended));
        }
        sums.active += (uint64_t)__builtin_popcountll(writers) * time_from(from, until);
    }
    return sums;
}
