#include "rcu/throttle.h"

#include "rcu/collector.h"
#include "rcu/grace.h"
#include "rcu/helper.h"
#include "rcu/section.h"

#include <errno.h>
#include <stdlib.h>

/* How long a backlog's ripe batches wait for helpers that are busy with others, before it gets one
 * of its own; and the longest that a waiting writer sleeps, since it is woken only by the last. */
#define HELPER_PATIENCE (200 * MICROSECOND)
#define LONGEST_SLEEP MILLISECOND

enum { MOST_STRETCH = 20 };

static pause_buckets throttling_buckets;
struct pause_histogram tally_throttling = {.buckets = throttling_buckets};

struct debt {
    struct debt *next;
    struct backlog *backlog; /* with a reference */
    struct weight due;       /* what the backlog must have released, ever */
};

static THREAD_LOCAL struct debt *debts;

/* ---- Stalls ----
 *
 * A writer may hold a lock of the program's that a release function or a reader needs. Each wait
 * then ends in a stall, and each stall ends as soon as the writer goes on, so the writer would do
 * little but wait. Stalls that follow one another therefore stretch the threshold, four times over
 * for each. It halves again with each calm spell that passes without one. */

#define CALM_SPELL (4 * SECOND)

static uint32_t stretch_of(const struct backlog *backlog)
{
    const uint32_t stretch = atomic_load(&backlog->stretch);
    const uint64_t calm =
        stretch == 0 ? 0 : time_since(atomic_load(&backlog->last_stall)) / CALM_SPELL;
    return stretch - (uint32_t)min_u64(stretch, calm);
}

static void note_stall(struct backlog *backlog, uint64_t standstill)
{
    const uint32_t stretch = stretch_of(backlog);
    const uint64_t now = tally_now();
    const uint64_t previous = atomic_exchange(&backlog->last_stall, now);
    const uint64_t began = now - standstill;
    const bool is_new = previous != 0 && previous < began;
    const bool follows = is_new && (stretch > 0 || began - previous < CALM_SPELL);
    atomic_store(&backlog->stretch, (uint32_t)min_u64(stretch + 2 * follows, MOST_STRETCH));
}

static bool has_stalled(struct backlog *backlog)
{
    const uint64_t standstill = atomic_load(&backlog->state) == BACKLOG_UNRIPE
                                    ? tally_grace_standstill()
                                    : tally_release_standstill(backlog);
    if (standstill >= STALL)
        note_stall(backlog, standstill);
    return standstill >= STALL;
}

/* ---- Running up a debt ---- */

struct weight tally_throttle_threshold(const struct backlog *backlog, struct weight bound,
                                       struct weight weight, uint64_t writers)
{
    const struct weight margin = {bound.items / 4,
                                  max_u64(bound.bytes / 8, writers * weight.bytes)};
    const struct weight threshold = weight_less(bound, margin);
    const uint32_t stretch = stretch_of(backlog);
    const uint64_t most = UINT64_MAX >> (MOST_STRETCH + 1);
    const uint64_t least_bytes = stretch == 0 ? 0 : weight.bytes;
    return (struct weight){min_u64(threshold.items, most) << stretch,
                           min_u64(max_u64(threshold.bytes, least_bytes), most) << stretch};
}

/* Without memory for the debt the thread goes free, but then it can hardly be allocating either. */
void tally_throttle_note(struct backlog *backlog, struct weight ticket, struct weight threshold)
{
    const struct weight waiting = weight_less(ticket, weight_read(&backlog->released));
    if (!weight_exceeds(waiting, (struct weight){threshold.items / 2, threshold.bytes / 2}))
        return;
    if (!debts || debts->backlog != backlog) {
        struct debt *debt = malloc(sizeof *debt);
        if (!debt)
            return;
        tally_backlog_hold(backlog);
        *debt = (struct debt){.next = debts, .backlog = backlog};
        debts = debt;
    }
    debts->due = weight_less(ticket, threshold);
    tally_thread.must_settle = true;
    tally_self.at_exit = tally_throttle_forgive;
}

/* ---- Paying it ---- */

static bool is_paid(const struct debt *debt)
{
    return !weight_exceeds(debt->due, weight_read(&debt->backlog->released));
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

static void sleep_until_released(const struct debt *debt, uint64_t nanoseconds)
{
    struct backlog *backlog = debt->backlog;

    atomic_fetch_add(&backlog->waiters, 1);
    const uint32_t seen = atomic_load(&backlog->wakeups);
    if (atomic_load(&backlog->state) != BACKLOG_UNRIPE && !is_paid(debt))
        tally_futex_wait(&backlog->wakeups, seen, nanoseconds);
    atomic_fetch_sub(&backlog->waiters, 1);
}

static bool may_release(const struct backlog *backlog, bool on_helper)
{
    return on_helper || backlog->any_thread_may_release || tally_helper_is_unavailable();
}

static bool must_give_up(struct backlog *backlog)
{
    return atomic_load(tally_helper_stop_flag()) || has_stalled(backlog) ||
           (tally_helper_is_gone_for_good() && !backlog->any_thread_may_release);
}

/* Returns how long it waited. */
static uint64_t pay(const struct debt *debt, bool on_helper)
{
    struct backlog *backlog = debt->backlog;
    /* Twice, so that a writer that can release does so faster than it retires. */
    if (help(backlog, may_release(backlog, on_helper)))
        help(backlog, true);
    if (is_paid(debt) || must_give_up(backlog))
        return 0;

    const uint64_t began = tally_now();
    unsigned reader_rounds = 0, sleeps = 0;
    do {
        if (help(backlog, may_release(backlog, on_helper)))
            continue;
        if (atomic_load(&backlog->state) == BACKLOG_UNRIPE) {
            tally_back_off(reader_rounds++);
            continue;
        }
        const uint64_t progress = relaxed_load(&backlog->progress);
        sleep_until_released(debt, sleeps++ == 0 ? HELPER_PATIENCE : LONGEST_SLEEP);
        if (atomic_load(&backlog->state) == BACKLOG_QUEUED && !may_release(backlog, on_helper) &&
            (sleeps == 1 || relaxed_load(&backlog->progress) == progress) && !tally_helper_wake())
            tally_helper_start_another();
    } while (!is_paid(debt) && !must_give_up(backlog));
    return max_u64(time_since(began), 1);
}

enum payer { NOBODY, WRITER, HELPER };

/* Debts that the releases run up meanwhile are left for the next time, or it might never end. */
static uint64_t clear_debts(enum payer payer)
{
    uint64_t waited = 0;
    struct debt *debt = debts;
    debts = NULL;
    for (struct debt *next; debt; debt = next) {
        next = debt->next;
        if (payer != NOBODY)
            waited += pay(debt, payer == HELPER);
        tally_backlog_drop(debt->backlog);
        free(debt);
    }
    return waited;
}

void tally_settle(void)
{
    if (tally_self.releasing || section_is_open())
        return;
    const int saved = errno;
    const uint64_t waited = clear_debts(WRITER);
    if (waited > 0)
        tally_pause_record(&tally_throttling, TALLY_PAUSE_THROTTLE, NULL, NULL, waited);
    tally_thread.must_settle = tally_helper_stand_in() || debts;
    errno = saved;
}

void tally_settle_on_helper(void)
{
    clear_debts(HELPER);
}

void tally_throttle_forgive(void)
{
    clear_debts(NOBODY);
}
