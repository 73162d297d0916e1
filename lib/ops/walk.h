/* Copying entries out of a table without a lock, for walks and random picks. iterator.h shows the
 * copies to the program. */
#ifndef TALLY_LIB_OPS_WALK_H
#define TALLY_LIB_OPS_WALK_H

#include "table/table.h"

/* The size of a step. LEAST_ROOM entries always fit, whatever their slots. That is enough for 64
 * with one hash, even while one of them is being pulled forward and so appears twice. */
enum { STEP_WORDS = 768, STEP_ENTRIES = STEP_WORDS / 2, LEAST_ROOM = 72 };

_Static_assert(STEP_WORDS / TALLY_MOST_KEY_WORDS >= LEAST_ROOM, "LEAST_ROOM entries must fit");

/* The most chains in one call of scan, and the most entries unless they share a hash. */
enum { SCANNED_CHAINS = 16, SCANNED_ENTRIES = 128 };

/* The entries of one step of a walk. */
struct walk_step {
    struct copies copies; /* in the arrays below, unless too many entries share one whole hash */
    bool has_values; /* if not, each entry of a map must be looked up to read its value whole */
    uint64_t words[STEP_WORDS];
    uint8_t tags[STEP_ENTRIES];
};

/* Empties a step. It gets room for at most SCANNED_ENTRIES, unless `chains` is over
 * SCANNED_CHAINS. */
void tally_walk_step_begin(struct walk_step *step, const tally_table *table, size_t chains);

/* The cursor at the start of the same walk: zeros, unless it is of a share. */
tally_cursor tally_cursor_rewound(tally_cursor cursor);

/* Fills the step from up to `chains` chains, or up to SCANNED_CHAINS for a share or a table that
 * has resized, and moves the cursor past them. The step may have no entries. Call it in a read
 * section; pointers in the copies are good until that ends.
 *
 * It returns TALLY_MORE, or TALLY_OK with the last entries, or TALLY_NO_MEMORY with those that came
 * before the failure, or TALLY_INVALID for a bad cursor. tally_walk_step_end() must always
 * follow. */
tally_status tally_walk_step(const tally_table *table, tally_cursor *cursor, size_t chains,
                             struct walk_step *step);
void tally_walk_step_end(struct walk_step *step);

/* Appends the entries that have this hash now. Call it in a read section, which need not be the one
 * that filled the step. False for lack of memory. */
bool tally_walk_take_hash(struct walk_step *step, const tally_table *table, uint64_t hash);

/* Copies the slot of a random entry, in a table that is not a map. Returns its tag, or 0 if the
 * table is empty. `name` is that of the public call, for messages. */
unsigned tally_walk_random(const tally_table *table, uint64_t *words, const char *name);

#endif
