/* When a table resizes, and who does the work.
 *
 * No hot path asks whether a resize is due or running. A writer that takes a link or empties a
 * chain, as many do just when the size is wrong, stops by here. It starts a resize if one is due,
 * and moves one chunk of a running one. The helper thread finishes whatever the writers leave. */
#ifndef TALLY_LIB_RESIZE_H
#define TALLY_LIB_RESIZE_H

#include "table.h"

/* ---- For writers, in their read section and with no chain locked ---- */

void tally_resize_after_spill(tally_table *table, const struct array *array,
                              const struct bucket *head, unsigned depth);
void tally_resize_after_drain(tally_table *table, const struct array *array,
                              const struct bucket *head);

/* Resizes for as long as that is due and waits for nobody. For calls on the whole table. */
void tally_resize_settle(tally_table *table);

/* ---- For freeing a table ---- */

/* Keeps the helper from the table from now on. True if it may still be there, in a read section. */
bool tally_resize_close(tally_table *table);

/* Frees the unfinished resize of an array that nobody uses, if it has one, with its successor. */
void tally_resize_abandon(struct array *array);

/* ---- For the collector, outside any read section ---- */

/* Works until `deadline` on resizes that writers are not advancing. False if none was open. */
bool tally_resizes_tend(uint64_t deadline);

/* Takes every open resize as far as it can go without waiting. */
void tally_resizes_finish(void);

bool tally_resizes_are_open(void);

/* In the child of a fork, with the process lock held: gives up on resizes that writers were in. */
void tally_resizes_forget_writers(void);

#endif
