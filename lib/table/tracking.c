#include "table/tracking.h"

#include "table/recent.h"

#include <errno.h>

enum {
    /* A table of this size is large. Tracking adds less than 1% to it. */
    LARGE_BYTES = 1 << 20,
    /* A troubled table may be tiny, so their number bounds the memory that tracking them takes. */
    MOST_TROUBLED = 1024,
};

static _Atomic uint32_t troubled;

bool tally_tracking_begin(tally_table *table, tally_reason reason, uint32_t sample_rate,
                          uintptr_t caller)
{
    if (atomic_fetch_or(&table->flags, GETTING_A_PROFILE) & GETTING_A_PROFILE)
        return false;
    struct profile *profile = tally_profile_new(table, caller);
    if (!profile) {
        atomic_fetch_and(&table->flags, (uint8_t)~GETTING_A_PROFILE);
        return false;
    }
    profile->reason = reason;
    profile->sample_rate = sample_rate;
    profile->sees_every_write = reason == TALLY_NAMED || reason == TALLY_SAMPLED;
    profile->tracked_since = caller != 0 ? table->created : tally_now();
    /* Threads that use the table already may go on adding for a while before they notice. */
    if (caller == 0)
        profile->most_entries = census_most(tally_counters_census(&table->counters)) +
                                (uint64_t)counters_stripes(&table->counters) * WRITES_BETWEEN_LOOKS;
    tally_recent_touch(profile, profile->tracked_since);

    race_checker_publish(table);
    atomic_store(&table->function_or_profile, profile);
    atomic_fetch_or(&table->flags, HAS_A_PROFILE);
    table->policy->enlist(profile);
    return true;
}

void tally_tracking_end(const struct profile *profile)
{
    if (atomic_load(&profile->reason) == TALLY_TROUBLED)
        atomic_fetch_sub(&troubled, 1);
}

/* Returns whether this call gave the table its reason. */
static bool promote(const tally_table *table, tally_reason reason)
{
    struct profile *profile = table_profile(table);
    tally_reason sampled = TALLY_SAMPLED;
    const int saved = errno;
    if (profile)
        table->policy->drop_weight(profile);
    const bool given = profile ? atomic_compare_exchange_strong(&profile->reason, &sampled, reason)
                               : tally_tracking_begin(table_to_count(table), reason, 0, 0);
    errno = saved;
    return given;
}

bool tally_table_is_large(const tally_table *table)
{
    section_enter();
    const uint64_t bytes = tally_array_bytes(table_newest_array(table));
    section_leave();
    return bytes >= LARGE_BYTES ||
           (table_has_literals(table) && bytes + tally_table_literal_bytes(table) >= LARGE_BYTES);
}

void tally_track_if_large(const tally_table *table)
{
    if (table_may_be_promoted(table) && tally_table_is_large(table))
        promote(table, TALLY_LARGE);
}

void tally_track_as_troubled(const tally_table *table)
{
    if (!table_may_be_promoted(table) || atomic_load(&troubled) >= MOST_TROUBLED)
        return;
    if (promote(table, TALLY_TROUBLED))
        atomic_fetch_add(&troubled, 1);
}
