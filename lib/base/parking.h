/* Sleeping until a lock is released, for locks that have no room for a queue or a flag.
 *
 * A sleeper joins one of a few shared wait queues, chosen by the address of the lock.
 * Whoever releases any such lock reads one word to learn whether any queue is in use, so an
 * uncontended release gains a single comparison. */
#ifndef TALLY_LIB_BASE_PARKING_H
#define TALLY_LIB_BASE_PARKING_H

#include "base/compiler.h"

#include <stdatomic.h>
#include <stdbool.h>

enum { WAIT_QUEUES = 64 };

static inline unsigned wait_queue_of(const void *address)
{
    return (unsigned)(as_bits(address) * GOLDEN_RATIO >> 32) % WAIT_QUEUES;
}

/* A bit for each queue that has a sleeper. */
extern INTERNAL _Atomic uint64_t tally_parked;

/* Sleeps for `nanoseconds` at most, unless *word no longer holds `seen`. It may wake for no reason.
 * Returns false if the time ran out. */
bool tally_park(const void *address, const _Atomic uint32_t *word, uint32_t seen,
                uint64_t nanoseconds);

__attribute__((cold)) void tally_unpark(const void *address);

static ALWAYS_INLINE bool anyone_is_parked(void)
{
    return UNLIKELY(atomic_load(&tally_parked) != 0);
}

/* After changing the word. Unless that store was sequentially consistent, this can miss a thread
 * that is only now going to sleep, whose first sleep must therefore be short. */
static ALWAYS_INLINE void unpark_all(const void *address)
{
    if (anyone_is_parked())
        tally_unpark(address);
}

#endif
