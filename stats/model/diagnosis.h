/* Each sets a snapshot's `diagnosis` from its other figures. */
#ifndef TALLY_STATS_MODEL_DIAGNOSIS_H
#define TALLY_STATS_MODEL_DIAGNOSIS_H

#include <tally/snapshot.h>

/* A thread that has held up freeing for this long is a finding. */
#define STALLED_SECONDS 0.25

/* Whether a table may get more entries. It cannot if it is being freed, or its process is exiting.
 */
enum prospect { MAY_GET_MORE, GETS_NO_MORE };

void tally_diagnose_table(tally_snapshot *table, enum prospect prospect);
void tally_diagnose_process(tally_process_snapshot *process);

#endif
