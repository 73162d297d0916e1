#include "inspect/sampler.h"

#include "base/wait.h"
#include "storage/hash.h"

#include <math.h>
#include <tally/tracking.h>

/* The gap is the number of tables until the next sample. It is counted down in legs of at most this
 * many, after each of which the thread looks for a new rate. */
enum { LONGEST_LEG = 64 };

_Atomic uint32_t tally_sample_rate = 1024;
_Atomic uint64_t tally_dropped_samples;

static _Atomic uint64_t sample_limit = 1 << 20;
static _Atomic uint64_t live;

/* Unnamed tables that this thread may make before it must look at the rate again. */
static THREAD_LOCAL int32_t countdown;

static THREAD_LOCAL struct {
    uint64_t left; /* after the current leg */
    uint64_t random;
    uint32_t rate; /* that it was drawn for; 0 before the first */
} gap;

/* Gaps are geometric, with a mean of exactly `rate`. That distribution has no memory, so every
 * table has the same chance, in whatever pattern the program makes them. */
static void draw_gap(uint32_t rate)
{
    gap.random = tally_mix(gap.random + tally_now(), as_bits(&gap));
    const double uniform = (double)((gap.random >> 11) + 1) * 0x1p-53;
    gap.left = rate == 1 ? 1 : 1 + (uint64_t)(log(uniform) / log1p(-1.0 / rate));
    gap.rate = rate;
}

/* If the rate has changed during a leg, the leg's last table is still chosen at the old rate.
 * Otherwise the tables of that leg would have had no chance at all. */
uint32_t tally_sample_draw(void)
{
    if (LIKELY(--countdown > 0))
        return 0;
    const uint32_t rate = atomic_load(&tally_sample_rate);
    if (gap.rate == 0 && rate != 0) {
        draw_gap(rate);
        gap.left--; /* this table is the first of it */
    }
    const uint32_t chosen_at = gap.left == 0 ? gap.rate : 0;
    if (rate == 0) {
        gap.rate = 0;
        countdown = LONGEST_LEG;
        return chosen_at;
    }
    if (gap.left == 0 || gap.rate != rate)
        draw_gap(rate);
    const uint64_t leg = min_u64(gap.left, LONGEST_LEG);
    gap.left -= leg;
    countdown = (int32_t)leg;
    return chosen_at;
}

bool tally_sample_admit(void)
{
    uint64_t count = atomic_load(&live);
    while (count < atomic_load(&sample_limit)) {
        if (atomic_compare_exchange_weak(&live, &count, count + 1))
            return true;
    }
    atomic_fetch_add(&tally_dropped_samples, 1);
    return false;
}

void tally_sample_end(void)
{
    atomic_fetch_sub(&live, 1);
}

void tally_sample_drop(void)
{
    tally_sample_end();
    atomic_fetch_add(&tally_dropped_samples, 1);
}

void tally_sampler_set_rate(uint32_t rate)
{
    atomic_store(&tally_sample_rate, rate);
    gap.rate = 0;
    countdown = 0;
}

void tally_set_sample_limit(size_t limit)
{
    atomic_store(&sample_limit, limit);
}
