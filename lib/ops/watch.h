/* How a sweep, which is a call of remove_if, learns of a store to the entry that it is asking
 * about.
 *
 * An update may change an object in place and store the same pointer, and a map may be given the
 * value that it had. Neither leaves a trace in the slot. So a sweep watches the entry while `pick`
 * runs, and a writer that stores to it ends the watch. Stores to other entries do not.
 *
 *   sweep                              writer
 *   counts itself in table->sweeps     locks the chain
 *   watches the entry                  reads table->sweeps
 *   sees the chain unlocked            reads the watches
 *
 * All of those are sequentially consistent. So a writer either has unlocked, and `pick` sees all
 * that it did, or has yet to lock, and will see the watch. */
#ifndef TALLY_LIB_OPS_WATCH_H
#define TALLY_LIB_OPS_WATCH_H

#include "table/table.h"

struct watch;

/* NULL if the process has too many sweeps running. */
struct watch *tally_watch_open(tally_table *table);
void tally_watch_close(struct watch *watch, tally_table *table);

void tally_watch_entry(struct watch *watch, const tally_table *table, struct entry entry);

/* Whether this is that entry, and nothing has been stored to it since. It is another if a map's key
 * was removed, and an equal one with other bytes was added. */
bool tally_watch_holds(const struct watch *watch, const tally_table *table, struct entry entry);

/* For a writer that has stored to a slot and still has its chain locked. */
void tally_watch_store(const tally_table *table, struct entry entry);

#endif
