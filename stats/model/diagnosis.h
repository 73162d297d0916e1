/* Each sets a snapshot's `diagnosis` from its other figures. */
#ifndef TALLY_STATS_MODEL_DIAGNOSIS_H
#define TALLY_STATS_MODEL_DIAGNOSIS_H

#include <tally/snapshot.h>

/* A thread that has held up freeing for this long is a finding. */
#define STALLED_SECONDS 0.25

/* A table that is being freed, or whose process is exiting, will get no more entries. */
enum prospect { GOES_ON, IS_ENDING };

void tally_diagnose_table(tally_snapshot *table, enum prospect prospect);
void tally_diagnose_process(tally_process_snapshot *process);

#endif
