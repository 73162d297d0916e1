/* The clock, and ways to wait for another thread. */
#ifndef TALLY_LIB_BASE_WAIT_H
#define TALLY_LIB_BASE_WAIT_H

#include "base/sanitizers.h"

#include <stdatomic.h>
#include <stdbool.h>

#define MICROSECOND UINT64_C(1000)
#define MILLISECOND UINT64_C(1000000)
#define SECOND UINT64_C(1000000000)

/* Nanoseconds on the monotonic clock. For slow paths only. */
uint64_t tally_now(void);

/* Never a cancellation point, unlike nanosleep(). */
void tally_sleep(uint64_t nanoseconds);

/* Rounds of tally_back_off() that keep the processor: some microseconds, enough for any holder that
 * is running. A longer wait means that it is not, and needs the processor more than we do. */
enum { SPIN_ROUNDS = 32 };

/* One round, counted from 0, of waiting for another thread: a spin, later a yield, then a sleep.
 * Waiters poll so that unlocking can be one plain store. */
void tally_back_off(unsigned round);

/* For a few instructions' work on a slow path. Zero is unlocked. */
struct spinlock {
    _Atomic bool held;
};

static inline void spin_lock(struct spinlock *lock)
{
    unsigned round = 0;
    while (UNLIKELY(atomic_exchange_explicit(&lock->held, true, memory_order_acquire))) {
        do
            tally_back_off(round++);
        while (atomic_load_explicit(&lock->held, memory_order_relaxed));
    }
    race_checker_observe(lock);
}

static inline void spin_unlock(struct spinlock *lock)
{
    race_checker_publish(lock);
    atomic_store_explicit(&lock->held, false, memory_order_release);
}

#endif
