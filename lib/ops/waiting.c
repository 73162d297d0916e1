#include "ops/waiting.h"

#include "base/lock.h"
#include "table/profile.h"

/* A sleep lasts as long as the writer has waited so far, within these bounds. */
#define SHORTEST_SLEEP (10 * MILLISECOND)
#define LONGEST_SLEEP SECOND

/* ---- The queue, which is one for all chains ---- */

static struct lock lock;
static struct cds_list_head queue = CDS_LIST_HEAD_INIT(queue);

static void forget_waiters(void)
{
    CDS_INIT_LIST_HEAD(&queue);
}

FORK_GUARD(guard, .lock = &lock, .in_child = forget_waiters);

/* Under the lock. NULL if nobody waits for this chain. */
static struct waiter *first_for(const struct tally_head *head)
{
    for (struct cds_list_head *node = queue.next; node != &queue; node = node->next) {
        if (CONTAINER_OF(node, struct waiter, node)->head == head)
            return CONTAINER_OF(node, struct waiter, node);
    }
    return NULL;
}

static void join(struct waiter *waiter, const struct tally_head *head)
{
    lock_acquire(&lock);
    atomic_store(&waiter->is_first, first_for(head) == NULL);
    waiter->head = head;
    cds_list_add_tail(&waiter->node, &queue);
    lock_release(&lock);
}

/* A waiter that leaves without having locked the chain does not clear TALLY_AWAITED. The next
 * writer to be first in the queue clears it when it locks. By the time of the wake-up `next` may
 * have left too, which is harmless, since waking does not touch its memory. */
static void leave(struct waiter *waiter)
{
    if (!waiter->head)
        return;
    lock_acquire(&lock);
    cds_list_del(&waiter->node);
    struct waiter *next = atomic_load(&waiter->is_first) ? first_for(waiter->head) : NULL;
    if (next)
        atomic_store(&next->is_first, true);
    lock_release(&lock);
    if (next)
        tally_futex_wake_all(&next->is_first);
    waiter->head = NULL;
}

bool tally_waiter_is_queued(const struct waiter *waiter)
{
    if (waiter->rounds < ROUNDS_BEFORE_SLEEP)
        return false;
    bool is_queued = false;
    lock_acquire(&lock);
    for (struct cds_list_head *node = queue.next; node != &queue; node = node->next)
        is_queued |= node == &waiter->node;
    lock_release(&lock);
    return is_queued;
}

/* ---- Waiting ---- */

/* Returns the state with the bit set, unless the chain has moved. */
static uint32_t set_awaited(struct tally_head *head)
{
    uint32_t state = head_state(head);
    while (state != STATE_MOVED && !(state & TALLY_AWAITED) &&
           !__atomic_compare_exchange_n(&head->state, &state, state | TALLY_AWAITED, false,
                                        __ATOMIC_SEQ_CST, __ATOMIC_ACQUIRE)) {
    }
    return state == STATE_MOVED ? state : state | TALLY_AWAITED;
}

/* False if the time ran out. */
static bool sleep_on(struct waiter *waiter, const void *word, uint32_t seen)
{
    const uint64_t began = tally_now();
    const bool woken = tally_futex_wait(
        word, seen, min_u64(max_u64(waiter->wait.waited, SHORTEST_SLEEP), LONGEST_SLEEP));
    tally_note_wait(waiter->table, &waiter->wait, began);
    return woken;
}

static void await_turn(struct waiter *waiter, struct tally_head *head)
{
    while (!atomic_load(&waiter->is_first)) {
        if (!sleep_on(waiter, &waiter->is_first, false) && !(head_state(head) & TALLY_LOCKED)) {
            waiter->may_pass = true;
            return;
        }
    }
}

static void await_unlock(struct waiter *waiter, struct tally_head *head)
{
    for (uint32_t state; (state = set_awaited(head)) & TALLY_LOCKED;)
        sleep_on(waiter, &head->state, state);
}

/* Until the round numbered `end`. Returns whether the chain is still locked or awaited. */
static bool back_off(struct waiter *waiter, const struct tally_head *head, unsigned end)
{
    while (waiter->rounds < end) {
        tally_back_off(waiter->rounds++);
        if (!(head_state(head) & (TALLY_LOCKED | TALLY_AWAITED)))
            return false;
    }
    return true;
}

/* Yields before it sleeps, which lets a preempted holder run. Sleeping at once would be worse: each
 * writer that is woken may preempt the holder of some other lock. */
static void spin(struct waiter *waiter, struct call call, const struct tally_head *head)
{
    const unsigned weight =
        tally_note_collision(call.table, call.stripe, head, waiter->rounds == 0, &waiter->wait);
    const uint64_t spin_began = weight ? tally_now() : 0;
    const bool must_yield = back_off(waiter, head, SPIN_ROUNDS);
    if (weight)
        tally_note_spin(call.table, &waiter->wait, spin_began, weight);
    if (!must_yield)
        return;
    const uint64_t began = tally_now();
    waiter->table = call.table;
    back_off(waiter, head, ROUNDS_BEFORE_SLEEP);
    tally_note_wait(call.table, &waiter->wait, began);
}

void tally_waiter_wait(struct waiter *waiter, struct call call, struct tally_head *head)
{
    if (head_is_moved(head))
        return;
    if (waiter->rounds < ROUNDS_BEFORE_SLEEP) {
        spin(waiter, call, head);
        return;
    }
    if (waiter->head != head) { /* as after a resize */
        leave(waiter);
        join(waiter, head);
    }
    waiter->may_pass = false;
    /* After await_turn() we return to the caller, which tries the lock. Only if that fails does it
     * come back, and set TALLY_AWAITED. */
    if (atomic_load(&waiter->is_first))
        await_unlock(waiter, head);
    else
        await_turn(waiter, head);
}

void tally_waiter_end(struct waiter *waiter)
{
    leave(waiter);
    tally_pause_end_lock_wait(waiter->table, waiter->wait.waited);
}
