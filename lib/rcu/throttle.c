#include "rcu/throttle.h"

#include "rcu/collector.h"
#include "rcu/grace.h"
#include "rcu/helper.h"
#include "rcu/lanes.h"
#include "rcu/thread.h"

#include <errno.h>
#include <stdlib.h>

/* If a backlog's ready bundles have waited this long for helpers that are busy with others, a
 * writer starts another helper. */
#define HELPER_PATIENCE (200 * MICROSECOND)

/* A releasing thread wakes writers only when no ready bundle is left. A writer's own wait may be
 * over before that, so it also wakes this often to look. */
#define LONGEST_SLEEP MILLISECOND

static pause_buckets throttling_buckets;
struct pause_histogram tally_throttling = {.buckets = throttling_buckets};

/* A wait that the thread must make once it has left its read sections. */
struct pending_wait {
    struct pending_wait *next;
    struct backlog *backlog;    /* with a reference */
    struct amount target;       /* it ends when backlog->released reaches this */
    struct amount most_awaited; /* or when this much has been released during the wait */
    struct amount margin;
};

static THREAD_LOCAL struct pending_wait *pending_waits;

/* ---- Deciding to wait ---- */

/* The threshold is three quarters of the bound, and the margin above it ends at fifteen sixteenths.
 * The rest is for the one item that each writer adds before it waits. Large items need more room
 * for that, and may leave no margin.
 *
 * All open bundles together are charged at most an eighth of the threshold, so that a writer can
 * time out more than once within the margin. Each timeout makes the bundles smaller still. */
struct levels tally_throttle_levels(struct backlog *backlog, struct amount bound,
                                    struct amount amount)
{
    const uint64_t lane = UINT64_C(1) << own_lane();
    if (!(atomic_load(&backlog->lanes) & lane))
        atomic_fetch_or(&backlog->lanes, lane);
    const uint64_t lanes = (uint64_t)__builtin_popcountll(atomic_load(&backlog->lanes));
    const uint64_t threads = max_u64(tally_thread_numbers(), 1);
    const uint64_t writers = min_u64(lanes * ((threads + LANES - 1) / LANES), threads);

    const struct amount threshold = amount_less(
        bound, (struct amount){bound.items / 4, max_u64(bound.bytes / 4, writers * amount.bytes)});
    const struct amount top =
        amount_less(bound, (struct amount){max_u64(bound.items / 16, writers),
                                           max_u64(bound.bytes / 16, writers * amount.bytes)});
    const uint64_t parts = (8 * lanes) << (2 * atomic_load(&backlog->timeouts));
    const struct amount most_charge = amount_scaled(threshold, 1, parts);
    return (struct levels){threshold, amount_less(top, threshold), most_charge, writers};
}

/* A stall, or another thread's long section, can leave a backlog far past its threshold. No write
 * waits for all of that. Each waits for twice what it added, times the number of writers, since one
 * release counts for all who are waiting. That is enough to make the backlog shrink.
 *
 * If there is no memory to note the wait, the thread does not wait. A thread that cannot allocate
 * is unlikely to make the backlog grow fast. */
void tally_throttle_note(struct backlog *backlog, struct charges charges, struct levels levels)
{
    const struct amount waiting = amount_less(charges.total, amount_read(&backlog->released));
    if (!amount_exceeds(waiting, amount_scaled(levels.threshold, 1, 2)))
        return;
    if (!pending_waits || pending_waits->backlog != backlog) {
        struct pending_wait *pending = malloc(sizeof *pending);
        if (!pending)
            return;
        tally_backlog_ref(backlog);
        *pending = (struct pending_wait){.next = pending_waits, .backlog = backlog};
        pending_waits = pending;
    }
    pending_waits->target = amount_less(charges.total, levels.threshold);
    pending_waits->most_awaited =
        amount_sum(pending_waits->most_awaited, amount_scaled(charges.own, 2 * levels.writers, 1));
    pending_waits->margin = levels.margin;
    tally_thread.must_throttle = true;
    tally_thread.changes++; /* so that a walk around this call leaves its section, and waits */
    tally_self.at_exit = tally_throttle_cancel;
}

/* ---- Giving up ----
 *
 * When there is no progress, the reader or the release that is in the way may only have been
 * preempted. Writers must then wait, or the bound is lost. But it may instead need a mutex that the
 * writer holds, and then waiting is useless. A writer cannot tell which, so it gives up in three
 * steps:
 *
 * 1. While the backlog is within its margin, the writer times out after 0.25 ms and returns, so
 *    that it can drop its mutex. Each timeout makes the next one four times as long. Timeouts on
 *    readers stop growing at 64 ms. Those on releases grow until step 2 applies: with a lower cap,
 *    a writer that takes its mutex straight back would wait out a timeout in every write, for ever.
 * 2. After 250 ms without progress, which is a stall, no writer waits, and the backlog grows.
 * 3. If the writers' mutex caused the stall, it will cause another. So a stall also multiplies the
 *    margin by 2^`widening` for a while. Within that wide margin a writer times out after 1 ms, and
 *    then nobody waits for 20 ms. Another stall widens the margin further, and for longer. But if a
 *    writer finds the stall still going on 50 ms after they stopped waiting, they were not its
 *    cause, and the widening is cancelled.
 *
 * Writers race to update this state, which at worst repeats or skips a step. */

#define LEAST_PATIENCE (250 * MICROSECOND)
#define MOST_PATIENCE_WITH_READERS (64 * MILLISECOND)
#define SOON (50 * MILLISECOND)
#define REST (20 * MILLISECOND)
#define FIRST_WIDENING_LASTS (4 * SECOND)
#define WIDENING_LASTS (60 * SECOND)

enum { MOST_TIMEOUTS = 5, WIDENING_STEP = 8, MOST_WIDENING = 16 };

static void note_stall(struct backlog *backlog, uint64_t stalled_for, uint64_t now)
{
    const uint64_t since_last_stall = time_from(atomic_exchange(&backlog->last_stall, now), now);
    const uint32_t widening =
        since_last_stall < 2 * WIDENING_LASTS ? atomic_load(&backlog->widening) : 0;
    if (stalled_for >= STALL + SOON)
        atomic_store(&backlog->widening, 0);
    else if (since_last_stall > stalled_for) /* so this is the first writer to notice it */
        atomic_store(&backlog->widening,
                     (uint32_t)min_u64(widening + WIDENING_STEP, MOST_WIDENING));
    atomic_store(&backlog->timeouts, 0);
}

static bool is_within_wide_margin(const struct pending_wait *pending, struct amount excess,
                                  uint64_t now)
{
    const uint32_t widening = atomic_load(&pending->backlog->widening);
    return widening > 0 &&
           time_from(atomic_load(&pending->backlog->last_stall), now) <
               (widening == WIDENING_STEP ? FIRST_WIDENING_LASTS : WIDENING_LASTS) &&
           !amount_exceeds(amount_scaled(excess, 1, UINT64_C(1) << widening),
                           amount_sum(pending->margin, pending->most_awaited));
}

/* `waited` is for how long this write has been waiting. */
static bool must_give_up(const struct pending_wait *pending, uint64_t waited)
{
    struct backlog *backlog = pending->backlog;
    if (atomic_load(tally_helper_stop_flag()) ||
        (tally_helper_is_gone_for_good() && !backlog->any_thread_may_release))
        return true;
    const uint64_t stalled_for = tally_backlog_stalled_for(backlog), now = tally_now();
    if (stalled_for >= STALL) {
        note_stall(backlog, stalled_for, now);
        return true;
    }
    const uint64_t without_progress = min_u64(waited, stalled_for);
    const struct amount excess = amount_less(pending->target, amount_read(&backlog->released));
    if (is_within_wide_margin(pending, excess, now)) {
        if (without_progress >= MILLISECOND)
            atomic_store(&backlog->rest_until, now + REST);
        return now < atomic_load(&backlog->rest_until);
    }
    const uint32_t timeouts = atomic_load(&backlog->timeouts);
    const uint64_t patience = min_u64(
        LEAST_PATIENCE << (2 * timeouts),
        atomic_load(&backlog->state) == BACKLOG_NONE_READY ? MOST_PATIENCE_WITH_READERS : STALL);
    if (without_progress < patience || amount_exceeds(excess, pending->margin))
        return false;
    atomic_store(&backlog->timeouts, (uint32_t)min_u64(timeouts + 1, MOST_TIMEOUTS));
    return true;
}

/* ---- Waiting ---- */

static bool is_released(const struct backlog *backlog, struct amount target)
{
    return !amount_exceeds(target, amount_read(&backlog->released));
}

/* One step towards a smaller backlog. Returns whether it released anything. A grace period begins
 * only once the ready bundles are gone, so that it serves many items. */
static bool help(struct backlog *backlog, bool may_release)
{
    tally_collect(atomic_load(&backlog->state) == BACKLOG_NONE_READY ? MAY_BEGIN : ONLY_LOOK);
    if (may_release)
        return tally_release_bundle(backlog, ANY_GENERATION, tally_helper_stop_flag());
    if (atomic_load(&backlog->state) == BACKLOG_QUEUED)
        tally_helper_wake();
    return false;
}

static void sleep_until_released(struct backlog *backlog, struct amount target,
                                 uint64_t nanoseconds)
{
    atomic_fetch_add(&backlog->waiters, 1);
    const uint32_t seen = atomic_load(&backlog->wakeups);
    if (atomic_load(&backlog->state) != BACKLOG_NONE_READY && !is_released(backlog, target))
        tally_futex_wait(&backlog->wakeups, seen, nanoseconds);
    atomic_fetch_sub(&backlog->waiters, 1);
}

static bool may_release(const struct backlog *backlog, bool on_helper)
{
    return on_helper || backlog->any_thread_may_release || tally_helper_is_unavailable();
}

/* Sleeps once. If no helper has come to the backlog by then, it calls for one. */
static void await_releases(struct backlog *backlog, struct amount target, bool on_helper,
                           bool first)
{
    const uint64_t progress = relaxed_load(&backlog->progress);
    sleep_until_released(backlog, target, first ? HELPER_PATIENCE : LONGEST_SLEEP);
    if (atomic_load(&backlog->state) == BACKLOG_QUEUED && !may_release(backlog, on_helper) &&
        (first || relaxed_load(&backlog->progress) == progress) && !tally_helper_wake())
        tally_helper_start_another();
}

/* Whether the thread would be waiting for itself. A program that uses liburcu-bp may write inside a
 * section of its own. The thread can then wait for ready bundles, and for a grace period that began
 * before that section, but for no later one. */
static bool is_in_own_way(const struct backlog *backlog)
{
    return atomic_load(&backlog->state) == BACKLOG_NONE_READY && tally_grace_awaits_caller();
}

/* Logs the time from *since until now, for the table's diagnosis. */
static void log_wait(struct backlog *backlog, enum wait_kind kind, uint64_t *since)
{
    if (!backlog->has_table)
        return;
    if (!backlog_waits(backlog)) {
        struct wait_log *made = calloc(1, sizeof *made), *none = NULL;
        race_checker_publish(&backlog->waits);
        if (!atomic_compare_exchange_strong(&backlog->waits, &none, made))
            free(made);
    }
    const uint64_t now = tally_now();
    struct wait_log *waits = backlog_waits(backlog);
    if (waits)
        tally_wait_log_add(waits, tally_self.number, kind, piece_of_wait(*since, now), now);
    *since = now;
}

/* help(), with the time accounted for. Running the program's release function in the helper's place
 * is logged as waiting for it. Merely freeing memory is ordinary work, and is not logged. */
static bool help_and_log(struct backlog *backlog, bool on_helper, uint64_t *since)
{
    if (!help(backlog, may_release(backlog, on_helper)))
        return false;
    if (on_helper || backlog->any_thread_may_release)
        *since = tally_now();
    else
        log_wait(backlog, WAIT_RELEASES, since);
    return true;
}

/* Makes the wait, and adds its length to *waited. False if it must be put off until the program's
 * own section has ended. */
static bool wait_for(const struct pending_wait *pending, bool on_helper, uint64_t *waited)
{
    struct backlog *backlog = pending->backlog;
    const struct amount enough = amount_sum(amount_read(&backlog->released), pending->most_awaited);
    const struct amount target = {min_u64(pending->target.items, enough.items),
                                  min_u64(pending->target.bytes, enough.bytes)};
    /* Twice, so that a writer that can release does so faster than it retires. */
    uint64_t since = tally_now();
    if (help_and_log(backlog, on_helper, &since))
        help_and_log(backlog, on_helper, &since);

    uint64_t began = 0;
    bool in_own_way = false;
    for (unsigned reader_rounds = 0, sleeps = 0; !is_released(backlog, target);) {
        in_own_way = is_in_own_way(backlog);
        if (in_own_way || must_give_up(pending, began ? time_since(began) : 0))
            break;
        began = began ? began : tally_now();
        if (help_and_log(backlog, on_helper, &since))
            continue;
        const bool for_readers = atomic_load(&backlog->state) == BACKLOG_NONE_READY;
        if (for_readers)
            tally_back_off(reader_rounds++);
        else
            await_releases(backlog, target, on_helper, sleeps++ == 0);
        if (!on_helper)
            log_wait(backlog, for_readers ? WAIT_READERS : WAIT_RELEASES, &since);
    }
    *waited += began ? max_u64(time_since(began), 1) : 0;
    if (atomic_load(&backlog->timeouts) != 0 && is_released(backlog, pending->target))
        atomic_store(&backlog->timeouts, 0);
    return !in_own_way;
}

enum who { NOBODY, WRITER, HELPER };

/* Release functions that run meanwhile may add waits. Those are left for the next time, or this
 * might never end. */
static uint64_t end_pending_waits(enum who who)
{
    uint64_t waited = 0;
    struct pending_wait *pending = pending_waits;
    pending_waits = NULL;
    while (pending && (who == NOBODY || wait_for(pending, who == HELPER, &waited))) {
        struct pending_wait *next = pending->next;
        tally_backlog_unref(pending->backlog);
        free(pending);
        pending = next;
    }
    struct pending_wait **end = &pending_waits;
    while (*end)
        end = &(*end)->next;
    *end = pending;
    return waited;
}

void tally_throttle(void)
{
    if (tally_self.releasing || own_section_is_open())
        return;
    const int saved = errno;
    const uint64_t waited = end_pending_waits(WRITER);
    if (waited > 0)
        tally_pause_record(&tally_throttling, TALLY_PAUSE_THROTTLE, NULL, NULL, waited);
    tally_thread.must_throttle = tally_helper_stand_in() || pending_waits;
    errno = saved;
}

void tally_throttle_on_helper(void)
{
    end_pending_waits(HELPER);
}

void tally_throttle_cancel(void)
{
    end_pending_waits(NOBODY);
}
