#include "rcu/retire.h"

#include "rcu/collector.h"
#include "rcu/grace.h"
#include "rcu/helper.h"
#include "rcu/thread.h"

#include <errno.h>

/* ---- In the background ---- */

/* The helper's job. It begins a grace period once a tick. Throttled writers begin others
 * themselves. */
static uint64_t release_in_background(enum job_occasion occasion)
{
    static _Atomic uint64_t next_tick;
    if (occasion == FOR_BARRIER || occasion == HELPER_ENDING ||
        tally_generation_is_released(own_generation()))
        return JOB_DONE;
    const uint64_t began = tally_now();
    const bool ticks = occasion == STANDING_IN || began >= atomic_load(&next_tick);
    if (ticks)
        atomic_store(&next_tick, began + HELPER_TICK);
    const enum collecting collecting = tally_collect(occasion == STANDING_IN ? MAY_BEGIN
                                                     : ticks                 ? MAY_BLOCK
                                                                             : ONLY_LOOK);
    while (tally_release_bundle(NULL, ANY_GENERATION, tally_helper_stop_flag())) {
        if (occasion == ON_HELPER)
            tally_throttle_on_helper();
        if (time_since(began) >= JOB_SLICE)
            return 0;
    }
    /* While a reader is in the way, sleep rather than spin, since this thread may have preempted
     * it. */
    return collecting == COLLECTING ? max_u64(tally_grace_age() / 4, 100 * MICROSECOND)
                                    : HELPER_TICK;
}

static struct job release_job = {.run = release_in_background};

/* ---- Retiring ---- */

/* The read section keeps the item from becoming ready until tally_job_request() has returned. That
 * call may replace a helper of low priority, which must not begin on the item first. */
static bool open_bundle(struct backlog *backlog, struct amount bound, const struct retired *item,
                        struct amount amount, struct bundle *bundle)
{
    const struct levels levels = tally_throttle_levels(backlog, bound, amount);
    const int saved = errno;
    struct charges charges;
    section_enter();
    const bool opened =
        tally_lane_open(backlog, item, amount, levels.most_charge, bundle, &charges);
    tally_job_request(&release_job);
    section_leave();
    if (opened)
        tally_throttle_note(backlog, charges, levels);
    errno = saved;
    TALLY_SYNC_POINT(AFTER_RETIRE);
    return opened;
}

bool tally_retire(struct backlog *backlog, struct amount bound, const struct retired *item,
                  struct amount amount)
{
    if (LIKELY(open_bundle(backlog, bound, item, amount, NULL)))
        return true;
    if (section_is_open())
        return false;
    tally_grace_wait();
    const bool releasing = tally_self.releasing;
    tally_self.releasing = true;
    item->release(item->object, item->context);
    tally_self.releasing = releasing;
    return true;
}

/* The bound on one of a set of per-thread backlogs: LEAST_BOUND, divided among the threads that
 * have anything waiting. */
static struct amount own_bound(const struct backlog backlogs[LANES])
{
    uint64_t threads = 1;
    for (uint32_t lane = 0; lane < lanes_used(); lane++)
        threads += lane != own_lane() && backlog_amount(&backlogs[lane]).items > 0;
    return (struct amount){LEAST_BOUND.items / threads, LEAST_BOUND.bytes / threads};
}

bool tally_retire_for_thread(const struct retired *item, struct amount amount)
{
    static struct backlog backlogs[LANES];
    struct backlog *own = &backlogs[own_lane()];
    return retire_if_room(own, item, amount) ||
           tally_retire(own, own_bound(backlogs), item, amount);
}

/* These have per-thread backlogs of their own, so that no slow release function holds them up. A
 * block counts as many items, but never as more than the bound, so ending a resize waits for no
 * reader. */
void tally_retire_block(struct bundle_of_one *block, uint64_t bytes)
{
    enum { BYTES_AN_ITEM = 1024 };
    __extension__ static struct backlog backlogs[LANES] = {
        [0 ... LANES - 1] = {.any_thread_may_release = true}};
    const struct retired item = block->item;
    const struct amount amount = {min_u64(1 + bytes / BYTES_AN_ITEM, LEAST_BOUND.items / LANES / 2),
                                  bytes};
    block->bundle.room = 1;
    open_bundle(&backlogs[own_lane()], (struct amount){own_bound(backlogs).items, UINT64_MAX},
                &item, amount, &block->bundle);
}

void tally_retire_hurry(void)
{
    if (!tally_generation_is_released(own_generation()))
        tally_job_request(&release_job);
}

/* ---- The barrier ---- */

static void await_generation(uint64_t generation)
{
    for (unsigned round = 0; !tally_generation_is_released(generation);) {
        if (tally_release_bundle(NULL, generation, &tally_never_stop))
            round = 0;
        else if (tally_collect(MAY_BLOCK) != COLLECTED ||
                 !tally_release_bundle(NULL, generation, &tally_never_stop))
            tally_back_off(round++);
    }
}

/* The jobs run first, since finishing a resize retires an array. They run again afterwards, since
 * the releases may have left slabs to compact. Compaction retires records, whose release leaves
 * slabs to trim: hence two passes. */
void tally_retire_barrier(void)
{
    tally_jobs_run(FOR_BARRIER);
    const uint64_t generation = tally_generation_end();
    await_generation(generation);
    for (unsigned pass = 0; pass < 2; pass++) {
        tally_generation_adopt(generation);
        tally_jobs_run(FOR_BARRIER);
        tally_generation_adopt(ANY_GENERATION);
        await_generation(generation);
    }
    tally_throttle_cancel();
    /* A bundle is freed just after it is counted out, and a leak check may come next. */
    for (unsigned round = 0; round < 2 * SPIN_ROUNDS && tally_bundles_are_being_freed(); round++)
        tally_back_off(round);
}
