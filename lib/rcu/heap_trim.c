#include "rcu/heap_trim.h"

#include "base/pages.h"
#include "rcu/helper.h"

#ifdef __GLIBC__

#include <malloc.h>

/* So that a static program with a malloc of its own does not link glibc's as well. */
#pragma weak malloc_trim

/* A trim holds up the program's own calls of malloc. So it waits to see that a fall lasts, and the
 * longer it took last time, the longer it waits. */
#define SHORTEST_WAIT (500 * MILLISECOND)

enum { WAIT_FACTOR = 20, LEAST_FALL = 4 << 20 };

static bool has_fallen(void)
{
    const int64_t reported = atomic_load_explicit(&tally_malloc_total.bytes, memory_order_relaxed);
    const uint64_t bytes = reported > 0 ? (uint64_t)reported : 0;
    return relaxed_load(&tally_malloc_total.peak) > bytes + max_u64(bytes, LEAST_FALL);
}

static uint64_t trim_if_fallen(enum job_occasion occasion)
{
    static _Atomic uint64_t due; /* 0 until a fall is seen */
    static _Atomic uint64_t last_took;
    if (!has_fallen()) {
        relaxed_store(&due, 0);
        return JOB_DONE;
    }
    const uint64_t now = tally_now();
    uint64_t when = relaxed_load(&due);
    if (when == 0) {
        when = now + max_u64(SHORTEST_WAIT, WAIT_FACTOR * relaxed_load(&last_took));
        relaxed_store(&due, when);
    }
    if (now < when && occasion != FOR_BARRIER)
        return when - now;
    relaxed_store(&tally_malloc_total.peak, 0);
    relaxed_store(&due, 0);
    malloc_trim(0);
    relaxed_store(&last_took, time_since(now));
    return JOB_DONE;
}

void tally_heap_trim_review(void)
{
    static struct job job = {.run = trim_if_fallen};
    if (UNLIKELY(has_fallen()) && malloc_trim)
        tally_job_request(&job);
}

#else

/* musl returns pages as they are freed. */
void tally_heap_trim_review(void) {}

#endif
