/* Keeping each backlog within its bound, by making the writers that add to it wait.
 *
 * When a thread opens a bundle, it notes the total that the backlog has been charged so far. Once
 * it has left tally's read sections, it waits until all of that has been released, except for the
 * backlog's threshold. So the threshold holds for any number of writers and any speed of release,
 * give or take one item for each writer, and nobody else is slowed. While it waits, the thread
 * drives grace periods along, and releases what it may. throttle.c says when it gives up sooner. */
#ifndef TALLY_LIB_RCU_THROTTLE_H
#define TALLY_LIB_RCU_THROTTLE_H

#include "rcu/backlog.h"
#include "rcu/pauses.h"
#include "rcu/thread.h"

/* The levels that follow from a backlog's bound. */
struct limits {
    struct amount threshold;   /* past which writers wait */
    struct amount margin;      /* how much further they may go while nothing moves */
    struct amount most_charge; /* the most to charge for the empty room in a new bundle */
    uint64_t writers;          /* at most */
};

/* For the calling thread, which is about to open a bundle with an item of this amount. */
struct limits tally_throttle_limits(struct backlog *backlog, struct amount bound,
                                    struct amount amount);

/* After opening it. If the backlog is past half its threshold, the thread's next throttle_if_due()
 * will help to shrink it, and wait if it is past the whole. */
void tally_throttle_note(struct backlog *backlog, struct charges charges, struct limits limits);

/* Does nothing inside a read section of tally's or a release function. */
void tally_throttle(void);

/* At the end of each write and each outermost unlock. */
static inline void throttle_if_due(void)
{
    if (UNLIKELY(tally_thread.must_throttle))
        tally_throttle();
}

/* For what release functions have retired on the helper, which must keep to the thresholds too. */
void tally_throttle_on_helper(void);

/* Drops the thread's pending waits: it is ending, or a barrier has just released everything. */
void tally_throttle_cancel(void);

extern struct pause_histogram tally_throttling;

#endif
