/* The clock, and ways to wait for another thread. */
#ifndef TALLY_LIB_BASE_WAIT_H
#define TALLY_LIB_BASE_WAIT_H

#include "base/misuse.h"
#include "base/sanitizers.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <time.h>

#define MICROSECOND UINT64_C(1000)
#define MILLISECOND UINT64_C(1000000)
#define SECOND UINT64_C(1000000000)

/* Nanoseconds on the monotonic clock. For slow paths only. */
uint64_t tally_now(void);

/* The same clock as of the kernel's last tick: up to 10 ms behind, but much quicker to read. */
uint64_t tally_coarse_now(void);

/* A core file does not say what time it was, so those two calls record the time here for
 * tally-top. */
extern INTERNAL struct clock_notes {
    _Atomic uint64_t latest;      /* within NOTE_INTERVAL of the latest reading */
    _Atomic uint64_t run_began;   /* since when readings have been less than NOTE_GAP apart */
    _Atomic uint64_t wall_offset; /* what to add for the time of day, as it was then */
} tally_clock_notes;

#define NOTE_INTERVAL (10 * MILLISECOND)
#define NOTE_GAP (2 * SECOND)

static inline uint64_t time_from(uint64_t then, uint64_t now)
{
    return now > then ? now - then : 0;
}

static inline uint64_t time_since(uint64_t then)
{
    return time_from(then, tally_now());
}

static inline double in_seconds(uint64_t nanoseconds)
{
    return (double)nanoseconds / SECOND;
}

static inline struct timespec timespec_of(uint64_t nanoseconds)
{
    return (struct timespec){(time_t)(nanoseconds / SECOND), (long)(nanoseconds % SECOND)};
}

/* Never a cancellation point, unlike nanosleep(). */
void tally_sleep(uint64_t nanoseconds);

/* Sleeps until a 32-bit `word` is woken, for `nanoseconds` at most, and not at all unless it holds
 * `seen`. Returns false if the time ran out. */
bool tally_futex_wait(const void *word, uint32_t seen, uint64_t nanoseconds);

/* Advances `word` and wakes up to `threads` of those that sleep on it. Async-signal-safe. */
void tally_futex_wake(_Atomic uint32_t *word, int threads);

/* Wakes all that sleep on `word`, and does not touch it, so its memory may have been freed. */
void tally_futex_wake_all(const void *word);

/* This many rounds of tally_back_off() spin. That is some microseconds, enough for any lock holder
 * that is running. A longer wait means that the holder is preempted, and needs the processor more
 * than we do. */
enum { SPIN_ROUNDS = 32 };

/* One round, counted from 0, of polling for another thread: a spin, later a yield, then a sleep. It
 * suits short or rare waits, and the other thread need not wake this one. */
void tally_back_off(unsigned round);

/* Always false. For a function that takes a flag to stop it early, when it must run to the end. */
extern INTERNAL const _Atomic bool tally_never_stop;

/* For a few instructions' work inside one table. Zero is unlocked. State of the whole process needs
 * the lock of lock.h instead, which fork() knows about. */
struct spinlock {
    _Atomic bool held;
};

static inline bool spin_try_lock(struct spinlock *lock)
{
    if (UNLIKELY(atomic_exchange(&lock->held, true)))
        return false;
    race_checker_observe(lock);
    return true;
}

static inline void spin_lock(struct spinlock *lock)
{
    for (unsigned round = 0; !spin_try_lock(lock);) {
        do
            tally_back_off(round++);
        while (atomic_load_explicit(&lock->held, memory_order_relaxed));
    }
}

static inline void spin_unlock(struct spinlock *lock)
{
    ASSERT(atomic_load(&lock->held));
    race_checker_publish(lock);
    atomic_store_explicit(&lock->held, false, memory_order_release);
}

#endif
