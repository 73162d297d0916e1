/* Takes the place of the C library's clock, so that a test need not wait for figures to grow old.
 */
#include "fixtures.h"

#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static _Atomic uint64_t skipped; /* milliseconds */

void skip_milliseconds(uint64_t milliseconds)
{
    atomic_fetch_add(&skipped, milliseconds);
}

void skip_seconds(unsigned seconds)
{
    skip_milliseconds(UINT64_C(1000) * seconds);
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
__attribute__((visibility("default"))) int clock_gettime(clockid_t clock, struct timespec *now)
{
    const long result = syscall(SYS_clock_gettime, clock, now);
    if (clock == CLOCK_MONOTONIC || clock == CLOCK_MONOTONIC_COARSE) {
        const uint64_t nanoseconds = (uint64_t)now->tv_nsec + 1000000 * atomic_load(&skipped);
        now->tv_sec += (time_t)(nanoseconds / 1000000000);
        now->tv_nsec = (long)(nanoseconds % 1000000000);
    }
    return (int)result;
}
