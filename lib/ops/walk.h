/* Walks and random picks, for any kind of key. */
#ifndef TALLY_LIB_OPS_WALK_H
#define TALLY_LIB_OPS_WALK_H

#include "storage/gather.h"

#include "table/table.h"

/* The entries of one step of a walk. */
struct walk_step {
    struct entry *entries; /* `local`, unless too many entries share one whole hash to fit there */
    size_t count, room;
    struct entry local[GATHERED_ENTRIES];
};

/* In a read section, until the end of which the entries are good. Fills the step with the next few,
 * perhaps none, and moves the cursor past them. Returns TALLY_MORE, TALLY_OK with the last entries,
 * TALLY_NO_MEMORY with those that came before the failure, or TALLY_INVALID. Whatever it returns,
 * tally_walk_step_end() must follow. */
tally_status tally_walk_step(const tally_table *table, tally_cursor *cursor,
                             struct walk_step *step);
void tally_walk_step_end(struct walk_step *step);

/* How a kind of key shows entries to the program. Returns TALLY_OK as soon as the program answers
 * false, and TALLY_MORE if it never does. If it fails, the cursor stays before these entries. */
typedef tally_status walk_visit_fn(const struct entry *entries, size_t count, void *visitor);

/* The one for objects and maps, which shows each payload to a pointer_visitor. */
walk_visit_fn tally_walk_show_pointers;

struct pointer_visitor {
    bool (*visit)(void *pointer, void *context);
    void *context;
};

tally_status tally_walk_scan(const tally_table *table, tally_cursor *cursor, walk_visit_fn *visit,
                             void *visitor, const char *name);
tally_status tally_walk_each(const tally_table *table, walk_visit_fn *visit, void *visitor,
                             const char *name);

/* False if the table is empty. */
bool tally_walk_random(const tally_table *table, struct entry *out, const char *name);

#endif
