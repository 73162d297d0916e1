/* What the live view keeps of one table between refreshes. A *reading* is a snapshot without the
 * table's chains. An *examination* is a snapshot that samples the chains too, and costs much
 * more. */
#ifndef TALLY_TOP_ROW_H
#define TALLY_TOP_ROW_H

#include "listing.h"
#include "packed.h"

/* WAITED and THROTTLED are in seconds, summed over writers. WAITED includes THROTTLED. */
enum measure { ADDS, REMOVES, LOOKUPS, HITS, CALLS, WAITED, THROTTLED, MEASURES };

/* A bit for each tally_fault. */
typedef uint32_t fault_set;

/* What a line of the list shows, for one table or for the sum of several. */
struct row_figures {
    uint64_t entries, bytes;
    double rates[MEASURES]; /* per second, between the last two readings */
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
    bool has_ended;  /* the table's process has ended */
    bool is_newborn; /* made while we watched, so its first rates can cover its whole life */

    char *label; /* NULL until the table has been read */
    tally_kind kind;
    uint64_t weight;
    struct row_figures figures;

    uint64_t read_at;
    double totals[MEASURES];
    uint64_t changes; /* adds + removes + collisions; chains are examined again only if it moves */

    /* Examinations are most of the cost, so a refresh makes only some of those that are due. */
    uint64_t examined_at, changes_when_examined;

    /* The last reading and the last examination, to show once the table cannot be read. */
    struct packed_snapshot *last_read, *last_examined;
};

fault_set faults_in(const tally_diagnosis *diagnosis);

/* Updates the row from a snapshot taken with NO_CHAINS. Strips the folders from table->file. */
void row_take_reading(struct row *row, tally_snapshot *table);

/* Updates the row from a snapshot taken with SOME_CHAINS. */
void row_take_examination(struct row *row, const tally_snapshot *table);

/* Rebuilds a snapshot from the last reading. The chain lengths and their findings, the resizes and
 * the pauses come from the last examination. */
void row_recall(const struct row *row, tally_snapshot *out);

/* Negative, zero or positive, as from strcmp(). */
int row_compare_keys(struct row_key first, struct row_key second);

void row_free(struct row *row);

#endif
