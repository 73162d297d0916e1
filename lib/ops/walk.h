/* Walks and random picks, for any kind of key. */
#ifndef TALLY_LIB_OPS_WALK_H
#define TALLY_LIB_OPS_WALK_H

#include "table/table.h"

/* 64 entries with one hash always fit, even while one of them shows twice, and however large. */
enum { STEP_WORDS = 768, STEP_ENTRIES = STEP_WORDS / 2, LEAST_ROOM = 72 };

_Static_assert(STEP_WORDS / TALLY_MOST_KEY_WORDS >= LEAST_ROOM, "see above");

/* The most chains in one call of scan. */
enum { SCANNED_CHAINS = 16 };

/* The entries of one step of a walk. */
struct walk_step {
    struct copies copies; /* in the arrays below, unless too many entries share one whole hash */
    uint64_t words[STEP_WORDS];
    uint8_t tags[STEP_ENTRIES];
};

/* A walk copies whole slots, except those of a map that keeps its values there. It copies just the
 * keys of such a map, and looks each up again to read its value whole. */
static inline bool walk_copies_values(const tally_table *table)
{
    return table->kind != TALLY_MAP_KIND || table_format(table)->form == FORM_RECORD_MAP;
}

/* In a read section, until the end of which the entries are good. Fills the step from up to so many
 * chains, perhaps with no entry, and moves the cursor past them. Returns TALLY_MORE, TALLY_OK with
 * the last entries, TALLY_NO_MEMORY with those that came before the failure, or TALLY_INVALID.
 * Whatever it returns, tally_walk_step_end() must follow. */
tally_status tally_walk_step(const tally_table *table, tally_cursor *cursor, size_t chains,
                             struct walk_step *step);
void tally_walk_step_end(struct walk_step *step);

/* How a kind of key shows entries to the program. Returns TALLY_OK as soon as the program answers
 * false, and TALLY_MORE if it never does. If it fails, the cursor stays before these entries. */
typedef tally_status walk_visit_fn(const struct copies *copies, void *visitor);

tally_status tally_walk_scan(const tally_table *table, tally_cursor *cursor, walk_visit_fn *visit,
                             void *visitor, const char *name);
tally_status tally_walk_each(const tally_table *table, walk_visit_fn *visit, void *visitor,
                             const char *name);

/* Copies the slot of an entry, in a table that is not a map. Returns its tag, or 0 if the table is
 * empty. */
unsigned tally_walk_random(const tally_table *table, uint64_t *words, const char *name);

#endif
