/* Waiting for a chain that another writer has locked.
 *
 * A writer first spins and yields, and takes the lock whenever it finds it free. That is fastest,
 * but a thread that locks the chain again at once could win every time. So a writer that is still
 * waiting after that joins a queue, and sleeps until it is the first for its chain. The first sets
 * TALLY_AWAITED in the chain's state, which keeps other writers from the lock and has the holder
 * wake it.
 *
 * Three things could leave a writer asleep beside a free lock:
 *
 * - The first in the queue is suspended.
 * - It is in a function of the program's that waits for a writer behind it.
 * - Its TALLY_AWAITED was overwritten, so it is not woken: see tally_change_state().
 *
 * So every sleep has a deadline, and a writer that wakes from one to find the lock free may take it
 * out of turn. */
#ifndef TALLY_LIB_OPS_WAITING_H
#define TALLY_LIB_OPS_WAITING_H

#include "ops/call.h"
#include "table/troubles.h"

#include <urcu/list.h>

enum { ROUNDS_BEFORE_SLEEP = SPIN_ROUNDS + 4 };

/* It lives on the stack of one call, so nothing of a wait can outlast that. Begin with zeros. */
struct waiter {
    unsigned rounds;
    bool may_pass;            /* it timed out beside a free lock, so may go out of turn */
    const tally_table *table; /* NULL unless it has had to yield or sleep */
    struct chain_wait wait;
    const struct tally_head *head; /* that it is queued for, or NULL */
    struct cds_list_head node;
    _Atomic uint32_t is_first; /* a futex */
};

/* Waits until the lock is worth trying again. */
void tally_waiter_wait(struct waiter *waiter, struct call call, struct tally_head *head);

void tally_waiter_end(struct waiter *waiter);

/* Whether the calling thread's call has left it in the queue, for assertions. */
bool tally_waiter_is_queued(const struct waiter *waiter);

/* Locks the chain if its state is still as `seen`. If not, it waits, and the caller must then
 * search again. */
static ALWAYS_INLINE bool waiter_lock(struct waiter *waiter, struct call call,
                                      struct tally_head *head, uint32_t seen)
{
    race_checker_publish(call.table);
    const bool is_first = waiter->head == head && atomic_load(&waiter->is_first);
    if (is_first || waiter->may_pass
            ? head_try_lock_past_queue(head, seen, is_first ? TALLY_AWAITED : 0)
            : tally_try_lock(head, seen)) {
        race_checker_observe(call.table);
        return true;
    }
    tally_waiter_wait(waiter, call, head);
    return false;
}

/* Before the call returns, with the chain unlocked. It may run the function of tally_on_pause(). */
static inline void waiter_end(struct waiter *waiter)
{
    if (UNLIKELY(waiter->table))
        tally_waiter_end(waiter);
    ASSERT(!tally_waiter_is_queued(waiter));
}

#endif
