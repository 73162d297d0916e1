/* Keeping each backlog within its bound.
 *
 * A thread that opens a batch takes a ticket: all that the backlog has been charged so far. Once it
 * has left tally's read sections it settles, by waiting until no more than the backlog's threshold
 * of that is unreleased. So the threshold holds for any number of writers and any speed of release,
 * give or take the one item with which each writer went over, and nobody else is slowed. Meanwhile
 * the thread does what it can to help. throttle.c says when it stops waiting sooner. */
#ifndef TALLY_LIB_RCU_THROTTLE_H
#define TALLY_LIB_RCU_THROTTLE_H

#include "rcu/backlog.h"
#include "rcu/pauses.h"
#include "rcu/thread.h"

/* What keeps a backlog within its bound. */
struct limits {
    struct amount threshold; /* past which writers wait */
    struct amount leeway;    /* how much further they may go while nothing moves */
    struct amount share;     /* the most to charge for the empty room in a new batch */
    uint64_t writers;        /* at most */
};

/* For the calling thread, which is about to open a batch with an item of this weight. */
struct limits tally_throttle_limits(struct backlog *backlog, struct amount bound,
                                    struct amount weight);

/* After opening it. The thread will have to settle if the backlog is past half its threshold. */
void tally_throttle_note(struct backlog *backlog, struct ticket ticket, struct limits limits);

/* Does nothing inside a read section of tally's or a release function. */
void tally_throttle(void);

/* At the end of each write and each outermost unlock. */
static inline void throttle_if_due(void)
{
    if (UNLIKELY(tally_thread.must_settle))
        tally_throttle();
}

/* For what release functions have retired on the helper, which must keep to the thresholds too. */
void tally_throttle_on_helper(void);

/* For a thread that has no need to settle, because it is ending or has just waited for it all. */
void tally_throttle_forgive(void);

extern struct pause_histogram tally_throttling;

#endif
