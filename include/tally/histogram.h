/* A histogram of whole numbers, such as nanoseconds. It is a plain value with no lock. */
#ifndef TALLY_HISTOGRAM_H
#define TALLY_HISTOGRAM_H

#include <stdint.h>
#include <tally/api.h>

/* One bucket for each value below 32, then 16 to each power of two. The last also takes everything
 * from 2^36 up, which in nanoseconds is 69 seconds. */
#define TALLY_HISTOGRAM_BUCKETS 528

/* All zeros is the empty histogram. The layout is final. */
typedef struct tally_histogram {
    uint64_t count, min, max;
    double sum;
    uint64_t buckets[TALLY_HISTOGRAM_BUCKETS];
} tally_histogram;

TALLY_API void tally_histogram_add(tally_histogram *histogram, uint64_t value);
TALLY_API void tally_histogram_merge(tally_histogram *histogram, const tally_histogram *other);

/* The least value that `percent` of the values do not exceed, to within 1/32 if it is below 2^36.
 * 0 for the empty histogram. */
TALLY_API uint64_t tally_histogram_percentile(const tally_histogram *histogram, double percent);

#endif
