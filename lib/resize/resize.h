/* When a table resizes, and who does the work.
 *
 * No hot path asks whether a resize is due or running. A writer that takes an overflow bucket or
 * empties a chain, as many do just when the size is wrong, stops by here, and so does one whose
 * chain has moved. It starts a resize if one
 * is due, and moves one chunk of a running one. The helper thread finishes whatever the writers
 * leave. */
#ifndef TALLY_LIB_RESIZE_RESIZE_H
#define TALLY_LIB_RESIZE_RESIZE_H

#include "resize/forecast.h"
#include "resize/migration.h"
#include "resize/plan.h"

/* ---- For writers, in their read section and with no chain locked ---- */

void tally_resize_after_spill(tally_table *table, struct array *array, uint64_t index,
                              unsigned depth);
void tally_resize_after_drain(tally_table *table, const struct array *array, uint64_t index);

/* For a writer that has met a resize in any other way. */
void tally_resize_help(tally_table *table);

/* Moves one chunk of the resize that is running or due, and goes on if that ends it. */
enum progress tally_resize_review_for(tally_table *table, enum aim aim);

static inline enum progress tally_resize_review(tally_table *table)
{
    return tally_resize_review_for(table, KEEP_FAST);
}

/* Closes it, and starts a shrink if the keys were fewer than it said. Needs no read section. */
void tally_resize_after_forecast(tally_table *table, struct forecast *forecast);

/* Resizes for as long as that is due and waits for nobody. For calls on the whole table, which take
 * as long as a survey or a rebuild anyway. */
void tally_resize_settle(tally_table *table);

#endif
