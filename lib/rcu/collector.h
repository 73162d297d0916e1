/* The collector takes bundles from the lanes and sees them through a grace period. It is not a
 * thread: any thread that wants progress calls tally_collect() for one step, and the next step may
 * be another thread's. */
#ifndef TALLY_LIB_RCU_COLLECTOR_H
#define TALLY_LIB_RCU_COLLECTOR_H

#include "base/compiler.h"
#include "rcu/pauses.h"

enum collecting {
    NOTHING_TO_COLLECT,
    COLLECTING, /* a reader, or another thread that is taking a step, is in the way */
    COLLECTED,  /* bundles have just become ready */
};

/* What a step may do besides checking whether the running grace period has ended. */
enum collector_step {
    ONLY_LOOK,
    MAY_BEGIN, /* a grace period, if none is running */
    MAY_BLOCK, /* that, and wait for any reader */
};

/* With no lock held, and for MAY_BLOCK, outside any read section. */
enum collecting tally_collect(enum collector_step step);

extern struct pause_histogram tally_grace_periods;

/* When the oldest bundle in the running grace period was opened, or UINT64_MAX. */
extern INTERNAL _Atomic uint64_t tally_oldest_waiting;

/* The three stages of freeing: this process's variables, or copies of another's. */
struct backlog_state {
    struct lane *lanes;
    const _Atomic uint64_t *oldest_waiting;
    const struct releases *releases;
};

struct backlog_totals {
    uint64_t items, bytes;
    uint64_t oldest; /* nanoseconds that the oldest item has waited, at most */
};

/* `threads` is how many numbers have been given out. */
struct backlog_totals tally_backlog_totals(const struct backlog_state *state, uint64_t threads,
                                           uint64_t now);

#endif
