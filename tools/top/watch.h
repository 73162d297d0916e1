/* The figures of the live view, from one refresh to the next. Nothing here draws. */
#ifndef TALLY_TOP_WATCH_H
#define TALLY_TOP_WATCH_H

#include "row.h"

/* What belongs to a target and to none of its tables. */
struct watched_target {
    target_id id;
    bool has_ended; /* and so it and its rows stay as they were last read */
    bool was_listed, roster_is_full;

    tally_process_snapshot process;
    uint64_t read_at;
    time_t date; /* of that */
    double
        throttling_rate; /* seconds a second, in waits that ended between the last two readings */
};

struct watch {
    const struct targets *targets;
    struct watched_target *watched; /* one for each target, in the same order */
    size_t watched_count;
    size_t processes, alive;

    struct row *rows; /* by key */
    size_t row_count;
    uint64_t refreshes;
};

/* Call it after any change to the targets, before the watch is used again. */
void watch_refresh(struct watch *watch);

/* NULL if the table has no row. Good until the next refresh. */
const struct row *watch_find(const struct watch *watch, struct row_key key);

void watch_free(struct watch *watch);

#endif
