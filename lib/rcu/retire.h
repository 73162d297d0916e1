/* Freeing after a grace period.
 *
 * Each thread appends what it retires to its own queue, with plain stores. The collector (the
 * helper thread, or a caller of tally_barrier()) notes how long every queue is, waits for one grace
 * period, and runs everything up to those marks. So no part-filled batch is ever left behind. */
#ifndef TALLY_LIB_RCU_RETIRE_H
#define TALLY_LIB_RCU_RETIRE_H

#include "rcu/thread.h"

#include <stdatomic.h>
#include <tally/table.h>

struct retired {
    tally_release_fn *release;
    void *object;
    void *context;
    uint64_t bytes; /* as far as is known */
};

/* Holds an item for which its thread's queue had no room. */
struct retired_node {
    struct retired_node *next;
    struct retired item;
};

/* Call it with no chain locked, and outside the library's own read section where possible. False
 * means that the item could not be kept and never will be released: see tally_defer(). */
bool tally_retire(struct retired item);

/* Cannot fail, since `node` is there to fall back on. It must last until the item is released. */
void tally_retire_with_node(struct retired item, struct retired_node *node);

/* Whether the thread can retire two more items without allocating. */
bool tally_retire_make_room(void);

/* In a read section, when memory has run out: what is queued may be waiting for a helper that could
 * not be started, so try again. */
void tally_retire_hurry(void);

void tally_retire_pace(void);

/* Once the thread is in no read section: slows it if it retires faster than the helper releases, or
 * has it stand in for a helper that it could not start. */
static inline void retire_pace(void)
{
    if (UNLIKELY(tally_self.must_pace))
        tally_retire_pace();
}

struct backlog {
    uint64_t items, bytes;
    uint64_t oldest;       /* nanoseconds that the oldest item has waited, at most */
    uint64_t grace_period; /* nanoseconds that the running grace period has lasted, or 0 */
};

struct backlog tally_retire_backlog(void);

/* ---- For one collector at a time ---- */

/* Releases everything retired so far, or until *stop is set. False if there was nothing. */
bool tally_retire_collect(const _Atomic bool *stop);

/* Frees the empty queues of the calling thread and of threads that have exited. */
void tally_retire_trim(void);

/* In the child of a fork, where the collector may have vanished part way. */
void tally_retire_forget_collector(void);

#endif
