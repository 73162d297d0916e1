/* Summing up a resize from its workers. */
#ifndef TALLY_STATS_MATH_PHASES_H
#define TALLY_STATS_MATH_PHASES_H

#include <tally/snapshot.h>

/* `total` must be set already. */
void tally_resize_add_worker(tally_resize *resize, const tally_worker *worker);

#endif
