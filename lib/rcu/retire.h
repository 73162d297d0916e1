/* Retiring: having something released once no read section can still see it.
 *
 * Except on behalf of tally_defer(), call these with no chain locked. Follow them with
 * throttle_if_due() once the library's own read section has ended. An item's `amount` is what it
 * counts for in its backlog: at least one item, and as many bytes as are known. */
#ifndef TALLY_LIB_RCU_RETIRE_H
#define TALLY_LIB_RCU_RETIRE_H

#include "rcu/lanes.h"
#include "rcu/throttle.h"

/* The least bound of a backlog that has no limit to go by. It is enough for the threads to share
 * each grace period among thousands of items, and little enough for them to stay in the caches. */
#define LEAST_BOUND ((struct amount){16384, 8 << 20})

/* The usual case: the thread has an open bundle with room. If it returns false, call
 * tally_retire(). */
static inline bool retire_if_room(struct backlog *backlog, const struct retired *item,
                                  struct amount amount)
{
    if (UNLIKELY(!tally_lane_add(backlog, item, amount)))
        return false;
    TALLY_SYNC_POINT(AFTER_RETIRE);
    return true;
}

/* Opens a new bundle for the item. Without memory it waits for a grace period and releases the item
 * itself. It returns false if it cannot do that either, and the item is then leaked: see
 * tally_defer(). */
bool tally_retire(struct backlog *backlog, struct amount bound, const struct retired *item,
                  struct amount amount);

/* The same for what belongs to no live table. It is charged to the calling thread. */
bool tally_retire_for_thread(const struct retired *item, struct amount amount);

/* For the library's own memory, and cannot fail. `block` is the start of a block from malloc(),
 * with its item filled in, and is freed after that has been released. */
void tally_retire_block(struct bundle_of_one *block, uint64_t bytes);

/* Asks for the helper again if anything is waiting to be freed. For when memory has run out, which
 * may have kept the helper from starting. */
void tally_retire_hurry(void);

/* Waits until everything retired so far has been released, and whatever those releases retire. */
void tally_retire_barrier(void);

#endif
