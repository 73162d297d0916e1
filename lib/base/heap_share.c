#include "base/heap_share.h"

enum { LEAST_REPORTED = 64 << 10 };

struct heap_share tally_heap_share;

static THREAD_LOCAL int64_t unreported;

void tally_heap_share_report(void)
{
    const int64_t before = atomic_fetch_add(&tally_heap_share.bytes, unreported);
    if (unreported < 0 && before > 0)
        raise_to(&tally_heap_share.peak, (uint64_t)before);
    unreported = 0;
}

void tally_heap_share_change(int64_t bytes)
{
    unreported += bytes;
    if (unreported >= LEAST_REPORTED || unreported <= -LEAST_REPORTED)
        tally_heap_share_report();
}
