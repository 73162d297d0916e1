/* What the live view keeps of one table, from one reading to the next. */
#ifndef TALLY_TOP_ROW_H
#define TALLY_TOP_ROW_H

#include "listing.h"
#include "packed.h"

/* The last two are in seconds, summed over writers. WAITED includes THROTTLED. */
enum measure { ADDS, REMOVES, LOOKUPS, HITS, CALLS, WAITED, THROTTLED, MEASURES };

/* A bit for each tally_fault. */
typedef uint32_t fault_set;

/* What a line of the list shows, for one table or for the sum of several. */
struct row_figures {
    uint64_t entries, bytes;
    double rates[MEASURES]; /* a second, between the last two readings */
    bool has_rates;
    fault_set faults;
};

/* Tells a table from every other that has been seen. */
struct row_key {
    target_id target;
    uint64_t table;
};

struct row {
    struct row_key key;
    struct found_table table;
    pid_t pid;
    bool has_ended;  /* its process has */
    bool is_newborn; /* it was made while we watched, so its first rates can run from its birth */

    char *label; /* NULL until it has been read */
    tally_kind kind;
    uint64_t weight;
    struct row_figures figures;

    uint64_t read_at;
    double totals[MEASURES];
    uint64_t changes; /* rises with whatever could change an examination */

    /* Examining chains is most of the cost, so tables take turns at it. */
    uint64_t examined_at, changes_when_examined;

    /* The last snapshots without chains and with them, for when the process has ended. */
    struct packed_snapshot *last_read, *last_examined;
};

fault_set faults_in(const tally_diagnosis *diagnosis);

/* For a snapshot with NO_CHAINS, whose file name it may shorten. */
void row_take_reading(struct row *row, tally_snapshot *table);

/* For a snapshot with SOME_CHAINS. */
void row_take_examination(struct row *row, const tally_snapshot *table);

/* The last reading, with what only the last examination saw. */
void row_recall(const struct row *row, tally_snapshot *out);

/* Negative, zero or positive, as from strcmp(). */
int row_compare_keys(struct row_key first, struct row_key second);

void row_free(struct row *row);

#endif
