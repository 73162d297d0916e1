/* Lanes: where threads fill bundles. A thread's number selects its lane, which it has to itself
 * unless there are more than LANES threads, so the lane's lock is hardly ever contended. */
#ifndef TALLY_LIB_RCU_LANES_H
#define TALLY_LIB_RCU_LANES_H

#include "base/lock.h"
#include "rcu/backlog.h"
#include "rcu/thread.h"

enum { LANES = 64 };

extern INTERNAL struct lane {
    _Alignas(2 * CACHE_LINE) struct lock lock;
    struct amount retired; /* ever */
    struct bundle *first, *last;
    uint64_t first_opened;
    uint64_t round; /* advances when its bundles are gathered, which closes them */
} tally_lanes[LANES];

static inline uint32_t own_lane(void)
{
    return tally_self.number % LANES;
}

/* How many lanes have ever been used. */
static inline uint32_t lanes_used(void)
{
    return (uint32_t)min_u64(tally_thread_numbers(), LANES);
}

/* Adds an item to the lane's open bundle for this backlog. False if there is none with room. */
bool tally_lane_add(struct backlog *backlog, const struct retired *item, struct amount amount);

/* Opens a new bundle with the item in it: `bundle`, or if that is NULL one that it allocates. The
 * bundle is kept small enough that its charge is within `most_charge`, unless the one item is more.
 * False for lack of memory. */
bool tally_lane_open(struct backlog *backlog, const struct retired *item, struct amount amount,
                     struct amount most_charge, struct bundle *bundle, struct charges *charges);

struct gathering {
    struct bundle *list;
    uint64_t oldest; /* when the first was opened */
};

/* Takes every bundle, full or not, so no item is ever left behind. */
struct gathering tally_lanes_gather(void);

struct lane_totals {
    struct amount retired; /* ever */
    uint64_t oldest;       /* when the oldest bundle in a lane was opened, or UINT64_MAX */
};

/* Of tally_lanes or a copy, once `threads` numbers have been given out. */
struct lane_totals tally_lane_totals(struct lane *lanes, uint64_t threads);

#endif
