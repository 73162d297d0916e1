/* Keys that batches in progress have yet to put.
 *
 * A table that is due to grow anyway then goes straight towards the size that doubling would end
 * at, and moves each entry far less often. A forecast never starts a resize, so one whose keys turn
 * out to be present costs little. */
#ifndef TALLY_LIB_RESIZE_FORECAST_H
#define TALLY_LIB_RESIZE_FORECAST_H

#include "base/atomics.h"

#include <tally/table.h>

struct forecast {
    _Alignas(CACHE_LINE) _Atomic(const tally_table *) table;
    _Atomic uint64_t keys; /* the batch keeps this up to date */
};

/* With no keys yet. NULL if there is no place for it. */
struct forecast *tally_forecast_open(const tally_table *table);
void tally_forecast_close(struct forecast *forecast);

/* Whether the table has any that are open, and the sum of their keys. */
bool tally_forecast_sum(const tally_table *table, uint64_t *keys);

#endif
