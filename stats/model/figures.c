#include "model/figures.h"

#define STATISTIC(field) #field, offsetof(tally_snapshot, statistics.field)
#define TABLE(field) #field, offsetof(tally_snapshot, field)
#define RECENT(field) "recent_" #field, offsetof(tally_snapshot, recent.field)
#define PROCESS(field) #field, offsetof(tally_process_snapshot, field)
#define JSON_ONLY FIGURE_ALONE, NULL, NULL

const struct figure tally_table_figures[] = {
    {TABLE(tracked), FIGURE_FLAG, JSON_ONLY},
    {TABLE(ended), FIGURE_FLAG, JSON_ONLY},
    {TABLE(resizing), FIGURE_FLAG, JSON_ONLY},
    {STATISTIC(stale), FIGURE_FLAG, JSON_ONLY},
    {STATISTIC(estimated), FIGURE_FLAG, JSON_ONLY},
    {STATISTIC(age), FIGURE_REAL, JSON_ONLY},
    {TABLE(tables), FIGURE_COUNT, FIGURE_SUM, "tables", "Live tables that these series sum."},
    {TABLE(weight), FIGURE_COUNT, JSON_ONLY},

    {STATISTIC(entries), FIGURE_COUNT, FIGURE_SUM, "entries", "Entries held."},
    {STATISTIC(adds), FIGURE_COUNT, FIGURE_COUNTER, "adds_total", "New keys."},
    {STATISTIC(removes), FIGURE_COUNT, FIGURE_COUNTER, "removes_total",
     "Keys that left, by any route."},
    {STATISTIC(lookups), FIGURE_COUNT, FIGURE_COUNTER, "lookups_total", "Keys looked up."},
    {STATISTIC(hits), FIGURE_COUNT, FIGURE_COUNTER, "hits_total", "Lookups that found the key."},
    {STATISTIC(add_rate), FIGURE_REAL, JSON_ONLY},
    {STATISTIC(remove_rate), FIGURE_REAL, JSON_ONLY},
    {TABLE(peak_entries), FIGURE_COUNT, FIGURE_MAX, "peak_entries",
     "An upper bound on the entries ever held at once."},
    {TABLE(capacity), FIGURE_COUNT, FIGURE_SUM, "capacity",
     "Entries that fit before the table grows."},
    {TABLE(reserved), FIGURE_COUNT, FIGURE_SUM, "reserved_entries",
     "Entries that room is kept for."},
    {TABLE(max_reserve), FIGURE_COUNT, JSON_ONLY},
    {TABLE(max_entries), FIGURE_COUNT, FIGURE_SUM, "max_entries", "The limit on entries, or 0."},
    {TABLE(max_bytes), FIGURE_COUNT, FIGURE_SUM, "max_bytes", "The limit on memory, or 0."},

    {STATISTIC(bytes), FIGURE_COUNT, FIGURE_SUM, "memory_bytes", "The total footprint."},
    {STATISTIC(buckets), FIGURE_COUNT, FIGURE_SUM, "buckets", "Buckets in the array."},
    {STATISTIC(bucket_bytes), FIGURE_COUNT, FIGURE_SUM, "bucket_bytes", "Memory in buckets."},
    {STATISTIC(links), FIGURE_COUNT, FIGURE_SUM, "links", "Links that extend full buckets."},
    {STATISTIC(link_bytes), FIGURE_COUNT, FIGURE_SUM, "link_bytes",
     "Memory in links, spares included."},
    {STATISTIC(entry_bytes), FIGURE_COUNT, FIGURE_SUM, "entry_bytes",
     "The part of buckets and links that entries occupy."},
    {STATISTIC(literals), FIGURE_COUNT, FIGURE_SUM, "literals",
     "Entries that own memory outside the table."},
    {STATISTIC(uncharged_bytes), FIGURE_COUNT, FIGURE_OWN_SUM, "uncharged_bytes",
     "Memory that the footprint leaves out: tracking, and under max_bytes the counters."},
    {STATISTIC(literal_bytes), FIGURE_COUNT, FIGURE_SUM, "literal_bytes",
     "Memory that those entries own."},

    {TABLE(longest_bucket), FIGURE_COUNT, FIGURE_MAX, "longest_bucket_entries",
     "Entries in the longest chain examined."},
    {STATISTIC(links_followed), FIGURE_COUNT, JSON_ONLY},
    {TABLE(total_probe_length), FIGURE_COUNT, FIGURE_SUM, "probe_links",
     "Links followed by one lookup of every entry."},
    {TABLE(max_probe_length), FIGURE_COUNT, JSON_ONLY},
    {TABLE(hashes_examined), FIGURE_COUNT, JSON_ONLY},
    {TABLE(hashes_repeated), FIGURE_COUNT, JSON_ONLY},
    {TABLE(most_alike), FIGURE_COUNT, JSON_ONLY},
    {TABLE(stuck_bits), FIGURE_BITS, JSON_ONLY},
    {TABLE(checksum), FIGURE_BITS, JSON_ONLY},

    {TABLE(collisions), FIGURE_COUNT, FIGURE_COUNTER, "collisions_total",
     "Times that a writer found its chain locked or changed."},
    {TABLE(hot_collisions), FIGURE_COUNT, JSON_ONLY},
    {TABLE(lock_wait), FIGURE_REAL, FIGURE_COUNTER, "waited_for_chains_seconds_total",
     "Time that writers waited for chains."},
    {TABLE(throttled), FIGURE_REAL, FIGURE_COUNTER, "waited_for_freeing_seconds_total",
     "Time that writers waited for what they retired to be freed."},
    {TABLE(growths), FIGURE_COUNT, FIGURE_COUNTER, "growths_total", "Resizes of a crowded table."},
    {TABLE(shrinkages), FIGURE_COUNT, FIGURE_COUNTER, "shrinkages_total",
     "Resizes of a sparse table."},
    {TABLE(reservations), FIGURE_COUNT, FIGURE_COUNTER, "reservations_total",
     "Resizes by tally_reserve()."},
    {TABLE(entries_moved), FIGURE_COUNT, FIGURE_COUNTER, "entries_moved_total",
     "Entries moved by resizes."},
    {TABLE(resize_pauses), FIGURE_PAUSES, FIGURE_COUNTER, "resize_pause_seconds",
     "A call's work on a resize."},
    {TABLE(lock_waits), FIGURE_PAUSES, FIGURE_COUNTER, "lock_wait_seconds",
     "Waits for a chain that outlasted the first spins."},

    {RECENT(seconds), FIGURE_REAL, JSON_ONLY},
    {RECENT(adds), FIGURE_COUNT, JSON_ONLY},
    {RECENT(removes), FIGURE_COUNT, JSON_ONLY},
    {RECENT(writes), FIGURE_COUNT, JSON_ONLY},
    {RECENT(refusals), FIGURE_COUNT, JSON_ONLY},
    {RECENT(collisions), FIGURE_COUNT, JSON_ONLY},
    {RECENT(active), FIGURE_REAL, JSON_ONLY},
    {RECENT(lock_wait), FIGURE_REAL, JSON_ONLY},
    {RECENT(long_lock_wait), FIGURE_REAL, JSON_ONLY},
    {RECENT(hot_lock_wait), FIGURE_REAL, JSON_ONLY},
    {RECENT(throttled), FIGURE_REAL, JSON_ONLY},
    {RECENT(throttled_by_readers), FIGURE_REAL, JSON_ONLY},
    {RECENT(reversals), FIGURE_COUNT, JSON_ONLY},
    {RECENT(entries_moved), FIGURE_COUNT, JSON_ONLY},
    {0},
};

const struct figure tally_process_figures[] = {
    {PROCESS(tracked_tables), FIGURE_COUNT, FIGURE_SUM, "tracked_tables",
     "Live tables that are named, sampled, large or troubled."},
    {PROCESS(sample_rate), FIGURE_COUNT, FIGURE_MAX, "sample_rate",
     "One unnamed table in this many is sampled."},
    {PROCESS(dropped_samples), FIGURE_COUNT, FIGURE_COUNTER, "dropped_samples_total",
     "Samples given up for a limit or for lack of memory."},
    {PROCESS(backlog_items), FIGURE_COUNT, FIGURE_SUM, "backlog_items",
     "Items waiting to be freed."},
    {PROCESS(backlog_bytes), FIGURE_COUNT, FIGURE_SUM, "backlog_bytes",
     "Memory known to be waiting to be freed."},
    {PROCESS(spare_bytes), FIGURE_COUNT, FIGURE_SUM, "spare_bytes",
     "Memory that the allocator of long keys holds beyond what is in use."},
    {PROCESS(backlog_age), FIGURE_REAL, FIGURE_MAX, "backlog_age_seconds",
     "How long the oldest item has waited, at most."},
    {PROCESS(grace_period_age), FIGURE_REAL, FIGURE_MAX, "grace_period_age_seconds",
     "How long the running grace period has lasted."},
    {PROCESS(throttling), FIGURE_PAUSES, FIGURE_COUNTER, "throttle_seconds",
     "Pauses of threads that retire faster than memory is freed."},
    {PROCESS(grace_periods), FIGURE_PAUSES, FIGURE_COUNTER, "grace_period_seconds",
     "Waits for readers."},
    {0},
};

/* ---- Names ---- */

const char *const tally_kind_names[] = {"u64", "str", "obj", "map"};
const char *const tally_operation_names[] = {"get", "add", "put", "update", "remove"};
const char *const tally_outcome_names[] = {"hit_head", "hit_link", "missed", "added", "present",
                                           "replaced", "removed",  "absent", "failed"};
const char *const tally_cause_names[] = {"growth", "shrinkage", "reservation"};
const char *const tally_phase_names[] = {"allocate", "move", "wait_for_readers", "release"};
const char *const tally_fault_names[] = {"weak_hash",      "oversized",      "thrashing",
                                         "contended_key",  "at_limit",       "throttled",
                                         "stalled_reader", "blocked_release"};
const char *const tally_reason_names[] = {"untracked", "named", "sampled", "large", "troubled"};

bool tally_outcome_is_possible(tally_operation operation, tally_outcome outcome)
{
    switch (operation) {
    case TALLY_OP_GET:
        return outcome <= TALLY_MISSED;
    case TALLY_OP_ADD:
        return outcome == TALLY_ADDED || outcome == TALLY_PRESENT || outcome == TALLY_FAILED;
    case TALLY_OP_PUT:
        return outcome == TALLY_ADDED || outcome == TALLY_REPLACED || outcome == TALLY_FAILED;
    case TALLY_OP_REMOVE:
        return outcome == TALLY_REMOVED || outcome == TALLY_ABSENT;
    default:
        return outcome > TALLY_MISSED;
    }
}
