#include "math/buckets.h"

#include <math.h>

enum { STEP_BITS = 4, STEPS = 1 << STEP_BITS, LAST_BUCKET = TALLY_HISTOGRAM_BUCKETS - 1 };

/* A bucket is a value's leading five bits, and how far they must be shifted. */
unsigned tally_histogram_bucket(uint64_t value)
{
    const unsigned shift = 63U - (unsigned)__builtin_clzll(value | STEPS) - STEP_BITS;
    const unsigned bucket = shift * STEPS + (unsigned)(value >> shift);
    return bucket < LAST_BUCKET ? bucket : LAST_BUCKET;
}

static uint64_t bucket_middle(unsigned bucket)
{
    const unsigned shift = bucket < STEPS ? 0 : bucket / STEPS - 1;
    return ((uint64_t)(bucket - shift * STEPS) << shift) + (UINT64_C(1) << shift) / 2;
}

static void widen(tally_histogram *histogram, uint64_t min, uint64_t max)
{
    if (histogram->count == 0 || min < histogram->min)
        histogram->min = min;
    if (max > histogram->max)
        histogram->max = max;
}

void tally_histogram_add(tally_histogram *histogram, uint64_t value)
{
    widen(histogram, value, value);
    histogram->count++;
    histogram->sum += (double)value;
    histogram->buckets[tally_histogram_bucket(value)]++;
}

void tally_histogram_merge(tally_histogram *histogram, const tally_histogram *other)
{
    if (other->count == 0)
        return;
    widen(histogram, other->min, other->max);
    histogram->count += other->count;
    histogram->sum += other->sum;
    for (unsigned i = 0; i <= LAST_BUCKET; i++)
        histogram->buckets[i] += other->buckets[i];
}

uint64_t tally_histogram_below(const tally_histogram *histogram, uint64_t bound)
{
    uint64_t count = 0;
    for (unsigned i = tally_histogram_bucket(bound); i > 0; i--)
        count += histogram->buckets[i - 1];
    return count;
}

/* By nearest rank, so the answer always lies in a bucket that holds something. */
uint64_t tally_histogram_percentile(const tally_histogram *histogram, double percent)
{
    const double rank = ceil(percent * (double)histogram->count / 100);
    if (!(rank > 1))
        return histogram->min;
    uint64_t seen = 0;
    for (unsigned i = 0; i <= LAST_BUCKET && rank < (double)histogram->count; i++) {
        seen += histogram->buckets[i];
        if ((double)seen >= rank) {
            const uint64_t middle = bucket_middle(i);
            if (middle < histogram->max)
                return middle > histogram->min ? middle : histogram->min;
            break;
        }
    }
    return histogram->max;
}
