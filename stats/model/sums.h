/* Adding up snapshots and their parts, by the rules in figures.h. Each sum begins as all zeros. */
#ifndef TALLY_STATS_MODEL_SUMS_H
#define TALLY_STATS_MODEL_SUMS_H

#include <tally/snapshot.h>

void tally_outcomes_add(tally_outcomes *sum, const tally_outcomes *outcomes, uint64_t times);

/* The resize's `total` must be set already. */
void tally_resize_add_worker(tally_resize *resize, const tally_worker *worker);

/* `times` is at least 1. */
void tally_snapshot_add_counters(tally_snapshot *sum, const tally_snapshot *ended, uint64_t times);

/* Adds a freed table, or another sum of them. Its counters are added so many `times`. The other
 * figures are those of the table with the most findings, and then the most bytes. */
void tally_snapshot_absorb(tally_snapshot *sum, const tally_snapshot *ended, uint64_t times);

void tally_process_snapshot_absorb(tally_process_snapshot *sum,
                                   const tally_process_snapshot *process);

#endif
