/* Where a value goes in a tally_histogram. */
#ifndef TALLY_STATS_MATH_BUCKETS_H
#define TALLY_STATS_MATH_BUCKETS_H

#include <tally/histogram.h>

unsigned tally_histogram_bucket(uint64_t value);

/* How many values are in buckets that lie wholly below `bound`. */
uint64_t tally_histogram_below(const tally_histogram *histogram, uint64_t bound);

#endif
