/* The figures of the live view, from one refresh to the next. Nothing here draws. */
#ifndef TALLY_TOP_WATCH_H
#define TALLY_TOP_WATCH_H

#include "snapshots.h"

enum measure { ADDS, REMOVES, LOOKUPS, HITS, CALLS, MEASURES };

/* What is kept of a table. A snapshot is a hundred times as large. */
struct row {
    const struct target *target;
    struct found_table table;
    char *label;
    tally_kind kind;
    uint64_t weight, entries, bytes;
    uint32_t faults; /* a bit for each tally_fault */

    uint64_t read_at;
    uint64_t counts[MEASURES];
    double rates[MEASURES]; /* a second, between its last two readings */
    bool has_rates;

    /* Examining chains is most of the cost, so tables take turns at it. */
    uint64_t examined_at, changes_when_examined;
};

struct watch {
    const struct targets *targets;
    struct row *rows; /* by target, and then by id */
    size_t row_count;
    uint64_t refreshes;

    size_t alive; /* processes. When the last one ends, the rows stay as they were. */
    bool roster_is_full;
    uint64_t backlog_bytes;
    const struct target *troubled; /* one with a finding of its own, or NULL */
    tally_finding trouble;
};

void watch_refresh(struct watch *watch);
void watch_free(struct watch *watch);

enum order { BY_MEMORY, BY_ACTIVITY, BY_ENTRIES, BY_FINDINGS, BY_NAME, ORDERS };

/* Good until the next refresh. The caller frees the array. */
const struct row **watch_sorted(const struct watch *watch, enum order order);

#endif
