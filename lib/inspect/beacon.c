#include "inspect/beacon.h"

#include "inspect/sampler.h"
#include "layout_stamp.h"
#include "rcu/lanes.h"
#include "rcu/throttle.h"
#include "tally_version.h"

__attribute__((used)) struct beacon tally_beacon = {
    .sign = {BEACON_MAGIC, &tally_beacon.sign, LAYOUT_STAMP, TALLY_VERSION},
    .process =
        {
            .tracked_tables = &tally_tracked_count,
            .dropped_samples = &tally_dropped_samples,
            .sample_rate = &tally_sample_rate,
            .threads = &tally_thread_counts,
            .readers = tally_readers,
            .grace = &tally_grace_times,
            .past_stalls = &tally_past_stalls,
            .backlog = {tally_lanes, &tally_oldest_waiting, &tally_releases},
            .slabs = &tally_slab_totals,
            .throttling = &tally_throttling,
            .grace_periods = &tally_grace_periods,
        },
    .lists = tally_registry_lists,
    .roster = &tally_roster,
    .freed = &tally_freed,
    .no_array = NO_ARRAY,
    .no_stripes = &tally_no_stripes.directory,
    .checksum_secret = &tally_checksum_secret,
    .clock = &tally_clock_notes,
};

struct roster tally_roster;

static _Atomic uint64_t *row_of(const tally_table *table)
{
    return tally_roster.places[tally_part(tally_mix(as_bits(table), 0), ROSTER_ROWS)];
}

void tally_roster_add(const tally_table *table)
{
    _Atomic uint64_t *row = row_of(table);
    for (size_t i = 0; i < ROSTER_PLACES; i++) {
        uint64_t vacant = 0;
        if (relaxed_load(&row[i]) == 0 &&
            atomic_compare_exchange_strong(&row[i], &vacant, -as_bits(table)))
            return;
    }
}

void tally_roster_remove(const tally_table *table)
{
    _Atomic uint64_t *row = row_of(table);
    for (size_t i = 0; i < ROSTER_PLACES; i++) {
        if (relaxed_load(&row[i]) == -as_bits(table)) {
            relaxed_store(&row[i], 0);
            return;
        }
    }
}
