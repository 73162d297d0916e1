/* Keeping each backlog within its bound, by making the writers that add to it wait.
 *
 *   0             threshold                   threshold + margin                    bound
 *   | writers go on   | they wait, and may time out | they wait, unless there is a stall |
 *
 * When a thread opens a bundle, it notes the total that the backlog has been charged so far. Once
 * it has left tally's read sections, it waits until no more than the threshold of that total is
 * unreleased. That works for any number of writers and any speed of release, and nobody else is
 * slowed. While it waits, the thread drives grace periods along. It also runs the releases itself,
 * if they call no code of the program's or there is no helper. throttle.c says when it gives up. */
#ifndef TALLY_LIB_RCU_THROTTLE_H
#define TALLY_LIB_RCU_THROTTLE_H

#include "rcu/backlog.h"
#include "rcu/pauses.h"
#include "rcu/thread.h"

/* The levels that follow from a backlog's bound. */
struct levels {
    struct amount threshold;   /* past which writers wait */
    struct amount margin;      /* how much further they may go while nothing moves */
    struct amount most_charge; /* the most to charge for the empty room in a new bundle */
    uint64_t writers;          /* an upper bound on the threads that retire to it */
};

/* For the calling thread, which is about to open a bundle with an item of this amount. */
struct levels tally_throttle_levels(struct backlog *backlog, struct amount bound,
                                    struct amount amount);

/* Call this after opening a bundle. If the backlog is past half its threshold, the thread's next
 * throttle_if_due() will help to shrink it, and wait if it is past the whole. */
void tally_throttle_note(struct backlog *backlog, struct charges charges, struct levels levels);

/* Makes the thread's pending waits, and runs the helper's jobs if there is no helper. It does
 * nothing inside a read section of tally's or a release function. */
void tally_throttle(void);

/* At the end of each write and each outermost unlock. */
static inline void throttle_if_due(void)
{
    if (UNLIKELY(tally_thread.must_throttle))
        tally_throttle();
}

/* Makes the helper wait likewise, for items that its release functions have retired. */
void tally_throttle_on_helper(void);

/* Drops the thread's pending waits: it is ending, or a barrier has just released everything. */
void tally_throttle_cancel(void);

extern struct pause_histogram tally_throttling;

#endif
