#include "base/wait.h"

#include "base/compiler.h"

#include <errno.h>
#include <limits.h>
#include <sched.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>
#include <urcu/arch.h>

const _Atomic bool tally_never_stop = false;

enum { YIELD_ROUNDS = 8, LONGEST_SPIN = 8 };

static uint64_t read_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * SECOND + (uint64_t)now.tv_nsec;
}

struct clock_notes tally_clock_notes;

static uint64_t noted(uint64_t now)
{
    const uint64_t gap = time_from(relaxed_load(&tally_clock_notes.latest), now);
    if (LIKELY(gap < NOTE_INTERVAL))
        return now;
    raise_to(&tally_clock_notes.latest, now);
    if (gap >= NOTE_GAP) {
        relaxed_store(&tally_clock_notes.run_began, now);
        relaxed_store(&tally_clock_notes.wall_offset, read_clock(CLOCK_REALTIME) - now);
    }
    return now;
}

uint64_t tally_now(void)
{
    return noted(read_clock(CLOCK_MONOTONIC));
}

uint64_t tally_coarse_now(void)
{
    return noted(read_clock(CLOCK_MONOTONIC_COARSE));
}

void tally_sleep(uint64_t nanoseconds)
{
    const struct timespec span = timespec_of(nanoseconds);
    const int saved = errno;
    syscall(SYS_nanosleep, &span, NULL);
    errno = saved;
}

/* The kernel's operations on a word that no other process shares. musl has no header for them. */
enum { WAIT_PRIVATE = 128, WAKE_PRIVATE = 129 };

bool tally_futex_wait(const void *word, uint32_t seen, uint64_t nanoseconds)
{
    const struct timespec span = timespec_of(nanoseconds);
    const int saved = errno;
    const bool woken =
        syscall(SYS_futex, word, WAIT_PRIVATE, seen, &span) == 0 || errno != ETIMEDOUT;
    errno = saved;
    return woken;
}

static void wake(const void *word, int threads)
{
    const int saved = errno;
    syscall(SYS_futex, word, WAKE_PRIVATE, threads);
    errno = saved;
}

void tally_futex_wake(_Atomic uint32_t *word, int threads)
{
    atomic_fetch_add(word, 1);
    wake(word, threads);
}

void tally_futex_wake_all(const void *word)
{
    wake(word, INT_MAX);
}

void tally_back_off(unsigned round)
{
    TALLY_SYNC_POINT(WHILE_WAITING);
    if (round < SPIN_ROUNDS) {
        for (uint64_t spins = min_u64(round + 1, LONGEST_SPIN); spins > 0; spins--)
            caa_cpu_relax();
    } else if (round < SPIN_ROUNDS + YIELD_ROUNDS) {
        sched_yield();
    } else {
        /* A yield never gives way to a holder of lower priority, and a sleep does. */
        const uint64_t sleeps = round - SPIN_ROUNDS - YIELD_ROUNDS + 1;
        tally_sleep(min_u64(sleeps * 20 * MICROSECOND, MILLISECOND));
    }
}
