/* Writes at the limit of max_bytes. Both calls run in the writer's read section. */
#ifndef TALLY_LIB_RESIZE_ROOM_H
#define TALLY_LIB_RESIZE_ROOM_H

#include "table/table.h"

/* Whether a chain may take a new key, whose place and bytes the caller has already taken from the
 * budget. Under the chain's lock. */
bool tally_room_admits(const tally_table *table, struct array *array, uint64_t index);

/* For a write that was refused an entry of `bytes`, with no chain locked. Returns TALLY_TOO_BIG,
 * TALLY_FULL, or TALLY_BUSY if the write should be tried again. */
tally_status tally_room_after_refusal(tally_table *table, uint64_t bytes);

#endif
