/* A monitor holds the figures of the live view from one refresh to the next. Nothing here draws. */
#ifndef TALLY_TOP_MONITOR_H
#define TALLY_TOP_MONITOR_H

#include "row.h"

/* The figures of a target as a whole, rather than of one of its tables. */
struct watched_target {
    target_id id;
    bool has_ended; /* if so, this struct and the target's rows stay as they were last read */
    bool was_listed, roster_is_full;

    tally_process_snapshot process;
    uint64_t read_at;
    time_t date; /* the time of day at `read_at` */
    /* Seconds throttled per second, in the waits that ended between the last two readings. */
    double throttling_rate;
};

struct monitor {
    const struct targets *targets;
    struct watched_target *watched; /* one for each target, in the same order */
    size_t watched_count;
    size_t processes, alive;

    struct row *rows; /* by key */
    size_t row_count;
    uint64_t refreshes;
};

/* Reads new figures. After any change to the targets, call this before using the monitor again. */
void monitor_refresh(struct monitor *monitor);

/* NULL if the table has no row. The pointer is valid until the next refresh. */
const struct row *monitor_find(const struct monitor *monitor, struct row_key key);

void monitor_free(struct monitor *monitor);

#endif
