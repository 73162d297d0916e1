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
