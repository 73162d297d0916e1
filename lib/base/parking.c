#include "base/parking.h"

#include "base/lock.h"

#include <limits.h>

_Atomic uint64_t tally_parked;

static struct {
    _Alignas(CACHE_LINE) _Atomic uint32_t wakeups;
} queues[WAIT_QUEUES];

bool tally_park(const void *address, const _Atomic uint32_t *word, uint32_t seen,
                uint64_t nanoseconds)
{
    const unsigned queue = wait_queue_of(address);
    const uint32_t wakeups = atomic_load(&queues[queue].wakeups);
    atomic_fetch_or(&tally_parked, UINT64_C(1) << queue);
    if (atomic_load(word) == seen)
        return tally_futex_wait(&queues[queue].wakeups, wakeups, nanoseconds);
    /* The lock may never be released again, and the bit must not stay. */
    tally_unpark(address);
    return true;
}

void tally_unpark(const void *address)
{
    const unsigned queue = wait_queue_of(address);
    const uint64_t bit = UINT64_C(1) << queue;
    if ((atomic_load(&tally_parked) & bit) && (atomic_fetch_and(&tally_parked, ~bit) & bit))
        tally_futex_wake(&queues[queue].wakeups, INT_MAX);
}

static void forget_sleepers(void)
{
    atomic_store(&tally_parked, 0);
}

FORK_GUARD(guard, .in_child = forget_sleepers);
