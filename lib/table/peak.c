#include "table/peak.h"

enum {
    /* A census reads every stripe, so this keeps it to a fraction of a cache miss for each add. */
    ADDS_FOR_A_STRIPE = 4,
    /* In a large table, the allowances of all writers come to one part in this many. */
    PRECISION = 64,
};

int32_t tally_peak_measure(struct profile *profile)
{
    const struct counters *counters = &profile->table->counters;
    const struct census census = tally_counters_census(counters);
    /* If this thread was suspended in the census, its upper bound is far too high. */
    const uint64_t entries = min_u64(census_most(census), census_least(census) + CENSUS_TOLERANCE);
    const uint64_t stripes = max_u64(counters_stripes(counters), 2);
    raise_to(&profile->most_entries, entries);
    raise_to(&profile->allowance,
             max_u64(ADDS_FOR_A_STRIPE * stripes, entries / PRECISION / stripes));
    return (int32_t)relaxed_load(&profile->allowance);
}

/* The threads without a stripe count as one more writer. */
uint64_t tally_peak_bound(const struct profile *profile, uint64_t stripes)
{
    const uint64_t unnoted = profile->sees_every_write ? 0 : MOST_SKIPPED;
    return relaxed_load(&profile->most_entries) +
           (stripes + 1) * (relaxed_load(&profile->allowance) + unnoted);
}
