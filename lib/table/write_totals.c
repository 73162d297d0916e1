#include "table/write_totals.h"

#include "table/profile.h"

static void add_to_totals(struct write_totals *totals, const struct write_statistics *stats)
{
    totals->ones |= relaxed_load(&stats->ones);
    totals->zeros |= relaxed_load(&stats->zeros);
    totals->checksum ^= relaxed_load(&stats->checksum);
    totals->headroom += relaxed_load(&stats->headroom);
    totals->collisions += relaxed_load(&stats->collisions);
    totals->refusals += relaxed_load(&stats->refusals);
    const uint64_t deep_hash = relaxed_load(&stats->deep_hash);
    if (deep_hash != 0 && totals->deep_count < DEEP_HASHES)
        totals->deep_hashes[totals->deep_count++] = deep_hash;
}

static void add_stripe(struct stripe *stripe, void *context)
{
    struct write_totals *totals = context;
    totals->stripes++;
    add_to_totals(totals, stripe_write_statistics(stripe));
}

struct write_totals tally_write_totals(const tally_table *table)
{
    struct write_totals totals = {0};
    tally_counters_each_stripe(&table->counters, add_stripe, &totals);
    const struct profile *profile = table_profile(table);
    if (profile)
        add_to_totals(&totals, &profile->shared);
    return totals;
}
