#include "rcu/retire.h"

#include "rcu/collector.h"
#include "rcu/grace.h"
#include "rcu/helper.h"
#include "rcu/thread.h"

#include <errno.h>

/* ---- In the background ---- */

/* A grace period begins once a tick, or once a writer that is getting near its threshold asks. */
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
    while (tally_release_batch(NULL, ANY_GENERATION, tally_helper_stop_flag())) {
        if (occasion == ON_HELPER)
            tally_throttle_on_helper();
        if (time_since(began) >= JOB_SLICE)
            return 0;
    }
    /* The reader may be one that this thread has preempted. */
    return collecting == COLLECTING ? max_u64(tally_grace_age() / 4, 100 * MICROSECOND)
                                    : HELPER_TICK;
}

static struct job release_job = {.run = release_in_background};

/* ---- Retiring ---- */

/* The read section holds the item back until it is settled which helper will release it. */
static bool open_batch(struct backlog *backlog, struct amount bound, const struct retired *item,
                       struct amount weight, struct batch *batch)
{
    const struct limits limits = tally_throttle_limits(backlog, bound, weight);
    const int saved = errno;
    struct ticket ticket;
    section_enter();
    const bool opened = tally_lane_open(backlog, item, weight, limits.share, batch, &ticket);
    tally_job_request(&release_job);
    section_leave();
    if (opened)
        tally_throttle_note(backlog, ticket, limits);
    errno = saved;
    TALLY_SYNC_POINT(AFTER_RETIRE);
    return opened;
}

bool tally_retire(struct backlog *backlog, struct amount bound, const struct retired *item,
                  struct amount weight)
{
    if (LIKELY(open_batch(backlog, bound, item, weight, NULL)))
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

/* The calling thread's part of the floor, which is divided among those with anything waiting. */
static struct amount own_share(const struct backlog backlogs[LANES])
{
    uint64_t threads = 1;
    for (uint32_t lane = 0; lane < lanes_used(); lane++)
        threads += lane != own_lane() && backlog_amount(&backlogs[lane]).items > 0;
    return (struct amount){BACKLOG_FLOOR.items / threads, BACKLOG_FLOOR.bytes / threads};
}

bool tally_retire_for_thread(const struct retired *item, struct amount weight)
{
    static struct backlog backlogs[LANES];
    struct backlog *own = &backlogs[own_lane()];
    return retire_if_room(own, item, weight) ||
           tally_retire(own, own_share(backlogs), item, weight);
}

/* Old arrays are charged to the thread too, but apart, so that no slow release holds them up. One
 * array, however large, is within the bound, so ending a resize waits for no reader. */
void tally_retire_block(struct bundle_of_one *block, uint64_t bytes)
{
    enum { BYTES_AN_ITEM = 1024 };
    __extension__ static struct backlog backlogs[LANES] = {
        [0 ... LANES - 1] = {.any_thread_may_release = true}};
    const struct retired item = block->item;
    const struct amount weight = {
        min_u64(1 + bytes / BYTES_AN_ITEM, BACKLOG_FLOOR.items / LANES / 2), bytes};
    block->batch.room = 1;
    open_batch(&backlogs[own_lane()], (struct amount){own_share(backlogs).items, UINT64_MAX}, &item,
               weight, &block->batch);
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
        if (tally_release_batch(NULL, generation, &tally_never_stop))
            round = 0;
        else if (tally_collect(MAY_BLOCK) != COLLECTED ||
                 !tally_release_batch(NULL, generation, &tally_never_stop))
            tally_back_off(round++);
    }
}

/* The jobs run before, since finishing a resize retires an array, and again after, to tidy up what
 * the releases have left. That can retire more, which leaves something to tidy in its turn. */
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
    tally_throttle_forgive();
    /* A batch is freed just after it is counted out, and a leak check may come next. */
    for (unsigned round = 0; round < 2 * SPIN_ROUNDS && tally_batches_are_being_freed(); round++)
        tally_back_off(round);
}
