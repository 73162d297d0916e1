#include "resize/pending.h"

#include "base/lock.h"

/* Writers that claim this many chunks in one tick need no help. */
enum { BRISK_CHUNKS = 16 };

/* An outer lock, held while a job moves a chunk. A fork must not cut that in two, since the program
 * cannot know that the table is being written; and a barrier must not overtake it. */
static struct lock moving_lock;
static THREAD_LOCAL bool is_moving;

static struct lock lock;

/* Set under the lock. */
static CDS_LIST_HEAD(resizes);
static _Atomic uint64_t count;

/* A resize that a job's own work leads to counts as old as the one before. */
void tally_pending_add(struct pending *pending)
{
    const uint64_t now = tally_now();
    lock_acquire(&lock);
    if (!(atomic_load(&pending->table->flags) & CLOSED_TO_HELPER)) {
        cds_list_add_tail(&pending->node, &resizes);
        pending->is_listed = true;
        pending->is_neglected = is_moving;
        pending->listed_at = is_moving ? 0 : now;
        pending->next_look = now + HELPER_TICK;
        atomic_fetch_add(&count, 1);
    }
    lock_release(&lock);
}

static void unlist(struct pending *pending)
{
    cds_list_del(&pending->node);
    pending->is_listed = false;
    atomic_fetch_sub(&count, 1);
}

void tally_pending_remove(struct pending *pending)
{
    lock_acquire(&lock);
    if (pending->is_listed)
        unlist(pending);
    lock_release(&lock);
}

bool tally_pending_close(tally_table *table)
{
    lock_acquire(&lock);
    const uint8_t flags = atomic_fetch_or(&table->flags, CLOSED_TO_HELPER);
    lock_release(&lock);
    return (flags & TOUCHED_BY_HELPER) != 0;
}

/* ---- The job ---- */

static bool is_neglected(struct pending *pending, uint64_t now)
{
    if (now >= pending->next_look) {
        const uint32_t claims = atomic_load(pending->claims);
        pending->is_neglected = (int32_t)(claims - pending->claims_seen) < BRISK_CHUNKS;
        pending->claims_seen = claims;
        pending->next_look = now + HELPER_TICK;
    }
    return pending->is_neglected;
}

/* Sends the first resize to the back of the list. Returns its table if it is neglected, or for a
 * barrier, if it is older than that. */
static tally_table *take_turn(uint64_t barrier_began)
{
    const uint64_t now = tally_now();
    tally_table *table = NULL;
    lock_acquire(&lock);
    if (!cds_list_empty(&resizes)) {
        struct pending *pending = CONTAINER_OF(resizes.next, struct pending, node);
        cds_list_del(&pending->node);
        cds_list_add_tail(&pending->node, &resizes);
        if (!(atomic_load(&pending->table->flags) & CLOSED_TO_HELPER) &&
            (barrier_began != 0 ? pending->listed_at <= barrier_began
                                : is_neglected(pending, now))) {
            table = pending->table;
            atomic_fetch_or(&table->flags, TOUCHED_BY_HELPER);
            pending->claims_seen++; /* this claim must not pass for a writer's */
        }
    }
    lock_release(&lock);
    return table;
}

/* The read section keeps the table allocated, should its owner free it meanwhile. */
static bool advance_next(uint64_t barrier_began, bool (*advance)(tally_table *table))
{
    if (!lock_with(&moving_lock, barrier_began != 0 ? MAY_WAIT : MUST_NOT_WAIT))
        return false;
    tally_fork_exemption_begin();
    is_moving = true;
    section_enter();
    tally_table *table = take_turn(barrier_began);
    const bool advanced = table && advance(table);
    section_leave();
    is_moving = false;
    tally_fork_exemption_end();
    lock_release(&moving_lock);
    return advanced;
}

/* Until each resize has had a turn and made nothing of it. A barrier takes the lock at least once,
 * and so waits for a chunk that the helper has in hand. */
uint64_t tally_pending_run(enum job_occasion occasion, bool (*advance)(tally_table *table))
{
    const uint64_t began = tally_now();
    const bool for_barrier = occasion == FOR_BARRIER;
    for (uint64_t vain_turns = 0; vain_turns < atomic_load(&count) + for_barrier;) {
        vain_turns = advance_next(for_barrier ? began : 0, advance) ? 0 : vain_turns + 1;
        if (!for_barrier && time_since(began) >= JOB_SLICE)
            return vain_turns == 0 ? 0 : JOB_SLICE;
    }
    return atomic_load(&count) > 0 ? HELPER_TICK : JOB_DONE;
}

/* ---- fork ---- */

/* A writer that vanished with a chunk or a lock would leave the helper trying for ever. */
static void forget_writers(void)
{
    for (struct cds_list_head *node = resizes.next, *next; node != &resizes; node = next) {
        next = node->next;
        struct pending *pending = CONTAINER_OF(node, struct pending, node);
        if (!pending->is_unattended(pending))
            unlist(pending);
    }
}

FORK_GUARD(moving_guard, .lock = &moving_lock);
FORK_GUARD(guard, .lock = &lock, .in_child = forget_writers);
