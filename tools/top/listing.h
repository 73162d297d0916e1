/* Finding a target's tables, by following lists that it may be changing. */
#ifndef TALLY_TOP_LISTING_H
#define TALLY_TOP_LISTING_H

#include "target.h"

struct found_table {
    const tally_table *address;
    uint64_t id;
    const struct profile *profile; /* NULL unless it was found in the registry */
    uint64_t place;                /* the address of its place on the roster, or 0 */
};

struct table_list {
    struct found_table *items; /* oldest first */
    size_t count;
    bool roster_is_full; /* so there may be untracked tables that are not listed */
    bool has_gaps;       /* some of the lists could not be followed */
};

/* Lists the tracked tables, and if asked, the untracked ones on the roster (inspect/beacon.h). The
 * caller frees `items`. */
struct table_list listing_of_tables(const struct target *target, bool with_roster);

struct summary_list {
    uint64_t *addresses; /* of the snapshots that sum freed tables, apart from "(other)" */
    size_t count;
    bool has_gaps;
};

struct summary_list listing_of_summaries(const struct target *target);

/* Whether the table is still on the roster or in the registry, where it was found. A table is taken
 * off those before any of its memory is freed. Call this straight after remote_begin(), so that it
 * reads nothing from the cache. */
bool listing_still_has(const struct target *target, struct found_table table);

#endif
