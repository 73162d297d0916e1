#include "rcu/throttle.h"

#include "rcu/collector.h"
#include "rcu/grace.h"
#include "rcu/helper.h"
#include "rcu/lanes.h"
#include "rcu/thread.h"

#include <errno.h>
#include <stdlib.h>

/* How long a backlog's ripe batches wait for helpers that are busy with others, before it gets one
 * of its own; and the longest that a waiting writer sleeps, since it is woken only by the last. */
#define HELPER_PATIENCE (200 * MICROSECOND)
#define LONGEST_SLEEP MILLISECOND

static pause_buckets throttling_buckets;
struct pause_histogram tally_throttling = {.buckets = throttling_buckets};

struct debt {
    struct debt *next;
    struct backlog *backlog; /* with a reference */
    struct amount due;       /* what the backlog must have released, ever */
    struct amount most;      /* the most that the thread has to see released while it waits */
    struct amount leeway;
};

static THREAD_LOCAL struct debt *debts;

/* ---- Running up a debt ---- */

/* The threshold is three quarters of the bound, and the leeway ends at fifteen sixteenths. The rest
 * is for the item that each writer adds before it waits. Open batches take up an eighth of the
 * threshold at most, which is half of the leeway, and less after each wait in vain. */
struct limits tally_throttle_limits(struct backlog *backlog, struct amount bound,
                                    struct amount weight)
{
    const uint64_t lane = UINT64_C(1) << own_lane();
    if (!(atomic_load(&backlog->lanes) & lane))
        atomic_fetch_or(&backlog->lanes, lane);
    const uint64_t lanes = (uint64_t)__builtin_popcountll(atomic_load(&backlog->lanes));
    const uint64_t threads = max_u64(tally_thread_numbers(), 1);
    const uint64_t writers = min_u64(lanes * ((threads + LANES - 1) / LANES), threads);

    const struct amount threshold = weight_less(
        bound, (struct amount){bound.items / 4, max_u64(bound.bytes / 4, writers * weight.bytes)});
    const struct amount top =
        weight_less(bound, (struct amount){max_u64(bound.items / 16, writers),
                                           max_u64(bound.bytes / 16, writers * weight.bytes)});
    const uint64_t parts = (8 * lanes) << (2 * atomic_load(&backlog->vain_waits));
    const struct amount share = weight_scaled(threshold, 1, parts);
    return (struct limits){threshold, weight_less(top, threshold), share, writers};
}

/* A stall, or another thread's long section, can leave a backlog far past its threshold. No write
 * waits for all of that. It is enough that each waits for twice what it added, times the number of
 * writers, since one release counts for all who are waiting: the backlog then shrinks.
 *
 * Without memory for the debt the thread goes free, but then it can hardly be allocating either. */
void tally_throttle_note(struct backlog *backlog, struct ticket ticket, struct limits limits)
{
    const struct amount waiting = weight_less(ticket.total, weight_read(&backlog->released));
    if (!weight_exceeds(waiting, weight_scaled(limits.threshold, 1, 2)))
        return;
    if (!debts || debts->backlog != backlog) {
        struct debt *debt = malloc(sizeof *debt);
        if (!debt)
            return;
        tally_backlog_ref(backlog);
        *debt = (struct debt){.next = debts, .backlog = backlog};
        debts = debt;
    }
    debts->due = weight_less(ticket.total, limits.threshold);
    debts->most = weight_sum(debts->most, weight_scaled(ticket.own, 2 * limits.writers, 1));
    debts->leeway = limits.leeway;
    tally_thread.must_settle = true;
    tally_self.at_exit = tally_throttle_forgive;
}

/* ---- Giving up ----
 *
 * When nothing moves, the reader or the release that is in the way may only have been preempted,
 * and then writers must wait, or the bound is lost. Or it may need a lock that the writer holds,
 * and then waiting is useless. A writer cannot tell which, so it gives up in three steps:
 *
 * 1. Within the leeway it goes on after LEAST_PATIENCE, and so drops its lock. Each wait in vain
 *    makes the next one four times as long, and the next batch a quarter of the size. Waits for
 *    readers stop growing at 64 ms. Those for releases must reach STALL, or a release that got the
 *    lock once after each write would keep the writer at that pace for ever.
 * 2. After STALL no writer waits, and the backlog grows until something moves.
 * 3. A stall that ends soon after that was probably the writers' doing, and would come again. So
 *    for a while the leeway is stretched, and within it a millisecond in vain is followed by a rest
 *    from waiting. That lasts longer, and stretches further, if a stall recurs.
 *
 * Writers race to update this state, which at worst repeats or skips a step. */

#define LEAST_PATIENCE (250 * MICROSECOND)
#define MOST_PATIENCE_WITH_READERS (64 * MILLISECOND)
#define SOON (50 * MILLISECOND)
#define REST (20 * MILLISECOND)
#define FIRST_STRETCH_LASTS (4 * SECOND)
#define STRETCH_LASTS (60 * SECOND)

enum { MOST_VAIN_WAITS = 5, STRETCH_STEP = 8, MOST_STRETCH = 16 }; /* stretches are shifts */

static void note_stall(struct backlog *backlog, uint64_t standstill, uint64_t now)
{
    const uint64_t calm = time_from(atomic_exchange(&backlog->last_stall, now), now);
    const uint32_t stretch = calm < 2 * STRETCH_LASTS ? atomic_load(&backlog->stretch) : 0;
    if (standstill >= STALL + SOON)
        atomic_store(&backlog->stretch, 0);
    else if (calm > standstill)
        atomic_store(&backlog->stretch, (uint32_t)min_u64(stretch + STRETCH_STEP, MOST_STRETCH));
    atomic_store(&backlog->vain_waits, 0);
}

static bool is_within_stretch(const struct debt *debt, struct amount excess, uint64_t now)
{
    const uint32_t stretch = atomic_load(&debt->backlog->stretch);
    return stretch > 0 &&
           time_from(atomic_load(&debt->backlog->last_stall), now) <
               (stretch == STRETCH_STEP ? FIRST_STRETCH_LASTS : STRETCH_LASTS) &&
           !weight_exceeds(weight_scaled(excess, 1, UINT64_C(1) << stretch),
                           weight_sum(debt->leeway, debt->most));
}

/* `waited` is for how long this write has been waiting. */
static bool must_give_up(const struct debt *debt, uint64_t waited)
{
    struct backlog *backlog = debt->backlog;
    if (atomic_load(tally_helper_stop_flag()) ||
        (tally_helper_is_gone_for_good() && !backlog->any_thread_may_release))
        return true;
    const uint64_t standstill = tally_backlog_standstill(backlog), now = tally_now();
    if (standstill >= STALL) {
        note_stall(backlog, standstill, now);
        return true;
    }
    const uint64_t in_vain = min_u64(waited, standstill);
    const struct amount excess = weight_less(debt->due, weight_read(&backlog->released));
    if (is_within_stretch(debt, excess, now)) {
        if (in_vain >= MILLISECOND)
            atomic_store(&backlog->rest_until, now + REST);
        return now < atomic_load(&backlog->rest_until);
    }
    const uint32_t vain_waits = atomic_load(&backlog->vain_waits);
    const uint64_t patience = min_u64(
        LEAST_PATIENCE << (2 * vain_waits),
        atomic_load(&backlog->state) == BACKLOG_UNRIPE ? MOST_PATIENCE_WITH_READERS : STALL);
    if (in_vain < patience || weight_exceeds(excess, debt->leeway))
        return false;
    atomic_store(&backlog->vain_waits, (uint32_t)min_u64(vain_waits + 1, MOST_VAIN_WAITS));
    return true;
}

/* ---- Paying ---- */

static bool is_released(const struct backlog *backlog, struct amount due)
{
    return !weight_exceeds(due, weight_read(&backlog->released));
}

/* One step towards a smaller backlog. Returns whether it released anything. A grace period begins
 * only once the ripe batches are gone, so that it serves many items. */
static bool help(struct backlog *backlog, bool may_release)
{
    tally_collect(atomic_load(&backlog->state) == BACKLOG_UNRIPE ? MAY_BEGIN : ONLY_LOOK);
    if (may_release)
        return tally_release_batch(backlog, ANY_GENERATION, tally_helper_stop_flag());
    if (atomic_load(&backlog->state) == BACKLOG_QUEUED)
        tally_helper_wake();
    return false;
}

static void sleep_until_released(struct backlog *backlog, struct amount due, uint64_t nanoseconds)
{
    atomic_fetch_add(&backlog->waiters, 1);
    const uint32_t seen = atomic_load(&backlog->wakeups);
    if (atomic_load(&backlog->state) != BACKLOG_UNRIPE && !is_released(backlog, due))
        tally_futex_wait(&backlog->wakeups, seen, nanoseconds);
    atomic_fetch_sub(&backlog->waiters, 1);
}

static bool may_release(const struct backlog *backlog, bool on_helper)
{
    return on_helper || backlog->any_thread_may_release || tally_helper_is_unavailable();
}

/* Sleeps once. If no helper has come to the backlog by then, it calls for one. */
static void await_releases(struct backlog *backlog, struct amount due, bool on_helper, bool first)
{
    const uint64_t progress = relaxed_load(&backlog->progress);
    sleep_until_released(backlog, due, first ? HELPER_PATIENCE : LONGEST_SLEEP);
    if (atomic_load(&backlog->state) == BACKLOG_QUEUED && !may_release(backlog, on_helper) &&
        (first || relaxed_load(&backlog->progress) == progress) && !tally_helper_wake())
        tally_helper_start_another();
}

/* A program that uses liburcu-bp itself may write inside a section of its own. The thread can then
 * wait for ripe batches, and for a grace period that began before that section, but no other. */
static bool is_in_own_way(const struct backlog *backlog)
{
    return atomic_load(&backlog->state) == BACKLOG_UNRIPE && tally_grace_awaits_caller();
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

/* help(), for a thread that is paying. To run the program's release function in the helper's place
 * counts as waiting for it. To free memory is ordinary work. */
static bool lend_a_hand(struct backlog *backlog, bool on_helper, uint64_t *since)
{
    if (!help(backlog, may_release(backlog, on_helper)))
        return false;
    if (on_helper || backlog->any_thread_may_release)
        *since = tally_now();
    else
        log_wait(backlog, WAIT_RELEASES, since);
    return true;
}

/* Adds to *waited. False if the debt must be kept until the program's section has ended. */
static bool pay(const struct debt *debt, bool on_helper, uint64_t *waited)
{
    struct backlog *backlog = debt->backlog;
    const struct amount enough = weight_sum(weight_read(&backlog->released), debt->most);
    const struct amount due = {min_u64(debt->due.items, enough.items),
                               min_u64(debt->due.bytes, enough.bytes)};
    /* Twice, so that a writer that can release does so faster than it retires. */
    uint64_t since = tally_now();
    if (lend_a_hand(backlog, on_helper, &since))
        lend_a_hand(backlog, on_helper, &since);

    uint64_t began = 0;
    bool in_own_way = false;
    for (unsigned reader_rounds = 0, sleeps = 0; !is_released(backlog, due);) {
        in_own_way = is_in_own_way(backlog);
        if (in_own_way || must_give_up(debt, began ? time_since(began) : 0))
            break;
        began = began ? began : tally_now();
        if (lend_a_hand(backlog, on_helper, &since))
            continue;
        const bool for_readers = atomic_load(&backlog->state) == BACKLOG_UNRIPE;
        if (for_readers)
            tally_back_off(reader_rounds++);
        else
            await_releases(backlog, due, on_helper, sleeps++ == 0);
        if (!on_helper)
            log_wait(backlog, for_readers ? WAIT_READERS : WAIT_RELEASES, &since);
    }
    *waited += began ? max_u64(time_since(began), 1) : 0;
    if (atomic_load(&backlog->vain_waits) != 0 && is_released(backlog, debt->due))
        atomic_store(&backlog->vain_waits, 0);
    return !in_own_way;
}

enum payer { NOBODY, WRITER, HELPER };

/* Debts that the releases run up meanwhile are left for the next time, or it might never end. */
static uint64_t clear_debts(enum payer payer)
{
    uint64_t waited = 0;
    struct debt *debt = debts;
    debts = NULL;
    while (debt && (payer == NOBODY || pay(debt, payer == HELPER, &waited))) {
        struct debt *next = debt->next;
        tally_backlog_unref(debt->backlog);
        free(debt);
        debt = next;
    }
    struct debt **end = &debts;
    while (*end)
        end = &(*end)->next;
    *end = debt;
    return waited;
}

void tally_throttle(void)
{
    if (tally_self.releasing || own_section_is_open())
        return;
    const int saved = errno;
    const uint64_t waited = clear_debts(WRITER);
    if (waited > 0)
        tally_pause_record(&tally_throttling, TALLY_PAUSE_THROTTLE, NULL, NULL, waited);
    tally_thread.must_settle = tally_helper_stand_in() || debts;
    errno = saved;
}

void tally_throttle_on_helper(void)
{
    clear_debts(HELPER);
}

void tally_throttle_forgive(void)
{
    clear_debts(NOBODY);
}
