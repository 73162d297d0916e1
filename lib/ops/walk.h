/* Walks and random picks, for any kind of key. */
#ifndef TALLY_LIB_OPS_WALK_H
#define TALLY_LIB_OPS_WALK_H

#include "table/table.h"

/* 64 entries with one hash always fit, even while one of them shows twice, and however large. */
enum { STEP_WORDS = 768, STEP_ENTRIES = STEP_WORDS / 2, LEAST_ROOM = 72 };

_Static_assert(STEP_WORDS / TALLY_MOST_KEY_WORDS >= LEAST_ROOM, "see above");

/* The most chains in one call of scan, and the most entries unless they share a hash. */
enum { SCANNED_CHAINS = 16, SCANNED_ENTRIES = 128 };

/* The entries of one step of a walk. */
struct walk_step {
    struct copies copies; /* in the arrays below, unless too many entries share one whole hash */
    bool has_values; /* if not, each entry of a map must be looked up to read its value whole */
    uint64_t words[STEP_WORDS];
    uint8_t tags[STEP_ENTRIES];
};

/* Empties a step, and gives it room for a call of scan, or if `chains` is more, all that it has. */
void tally_walk_step_begin(struct walk_step *step, const tally_table *table, size_t chains);

/* The cursor at the start of the same walk: zeros, unless it is of a share. */
tally_cursor tally_cursor_rewound(tally_cursor cursor);

/* In a read section, until the end of which the entries are good. Fills the step from up to so many
 * chains, perhaps with no entry, and moves the cursor past them. Returns TALLY_MORE, TALLY_OK with
 * the last entries, TALLY_NO_MEMORY with those that came before the failure, or TALLY_INVALID.
 * Whatever it returns, tally_walk_step_end() must follow. */
tally_status tally_walk_step(const tally_table *table, tally_cursor *cursor, size_t chains,
                             struct walk_step *step);
void tally_walk_step_end(struct walk_step *step);

/* In any read section: appends the entries that have this hash by now. False for lack of memory. */
bool tally_walk_take_hash(struct walk_step *step, const tally_table *table, uint64_t hash);

/* Copies the slot of an entry, in a table that is not a map. Returns its tag, or 0 if the table is
 * empty. */
unsigned tally_walk_random(const tally_table *table, uint64_t *words, const char *name);

#endif
