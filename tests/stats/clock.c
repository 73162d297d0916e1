/* Takes the place of the C library's clock, so that a test need not wait for figures to grow old.
 */
#include "fixtures.h"

#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static _Atomic unsigned skipped;

void skip_seconds(unsigned seconds)
{
    atomic_fetch_add(&skipped, seconds);
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
__attribute__((visibility("default"))) int clock_gettime(clockid_t clock, struct timespec *now)
{
    const long result = syscall(SYS_clock_gettime, clock, now);
    if (clock == CLOCK_MONOTONIC || clock == CLOCK_MONOTONIC_COARSE)
        now->tv_sec += atomic_load(&skipped);
    return (int)result;
}
