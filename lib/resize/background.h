/* Lists of tables that the helper has work in, and the rule that makes this safe from tally_free().
 *
 * There are two lists: tables with an unfinished resize, and tables with records to compact. A job
 * works in one table at a time, inside a read section. The program cannot know when that is, so
 * tally_free() first closes the table to jobs. If one is in it at that moment, the table is
 * destroyed after a grace period rather than at once. */
#ifndef TALLY_LIB_RESIZE_BACKGROUND_H
#define TALLY_LIB_RESIZE_BACKGROUND_H

#include "base/lock.h"
#include "table/table.h"

#include <urcu/list.h>

struct worklist {
    struct cds_list_head items;
    _Atomic uint64_t count;
};

/* A table's place in a worklist. */
struct work_item {
    struct cds_list_head node;
    struct worklist *list; /* NULL while it is in none */
    tally_table *table;
};

/* Adds to the back, unless the table is closed. A chain may be locked. */
void tally_background_add(struct worklist *list, struct work_item *item, tally_table *table);

/* Does nothing if it is not listed. */
void tally_background_remove(struct work_item *item);

/* ---- For jobs ---- */

/* A job holds this lock while it works in a table. fork() waits for it. Otherwise the child could
 * have a chain that is locked for ever, in a table that the program was not writing. */
bool tally_background_lock(enum patience patience);
void tally_background_unlock(void);

/* Under that lock. Returns the first item, with a read section open, or NULL with none. The job
 * may use the item and its table until it leaves. */
struct work_item *tally_background_enter(struct worklist *list);
void tally_background_leave(struct work_item *item, bool send_to_back);

/* ---- For a thread that has a table to itself ---- */

/* Whether a job may have been told of the table. If not, it need not be closed. */
static inline bool background_knows(const tally_table *table)
{
    return atomic_load(&table->flags) & KNOWN_TO_HELPER;
}

/* No job enters the table after this. Returns whether one is in it now. The caller must still
 * remove the table's work items before it frees them. */
bool tally_background_close(tally_table *table);

/* Waits until no job is in the table. */
void tally_background_await(const tally_table *table);

#endif
