/* The list of unfinished resizes. The collector takes up those that writers have left. */
#ifndef TALLY_LIB_RESIZE_PENDING_H
#define TALLY_LIB_RESIZE_PENDING_H

#include "resize/migration.h"

/* Both in a read section. */
void tally_pending_add(struct resize *resize);
void tally_pending_remove(struct resize *resize);

/* Keeps the helper from the table from now on. True if it may still be there, in a read section. */
bool tally_pending_close(tally_table *table);

/* ---- For the collector, outside any read section ---- */

/* Works until `deadline` on resizes that writers are not advancing. False if none is open now. */
bool tally_resizes_tend(uint64_t deadline);

/* Takes every open resize as far as it can go without waiting. */
void tally_resizes_finish(void);

/* One that is at its limit of bytes does not count: it must not keep the helper alive. */
bool tally_resizes_are_open(void);

/* In the child of a fork, with the process lock held: gives up on resizes that writers were in. */
void tally_resizes_forget_writers(void);

#endif
