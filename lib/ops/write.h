/* The general path of add, put, increment, update and remove, for any form of key. */
#ifndef TALLY_LIB_OPS_WRITE_H
#define TALLY_LIB_OPS_WRITE_H

#include "ops/keys.h"
#include "ops/removal.h"
#include "ops/watch.h"

/* A task, with what only the general path can do. */
struct request {
    struct tally_task task;
    const char *caller; /* the name of the public call, for messages */

    /* For a remove. */
    enum new_owner owner;
    const uint64_t *only;      /* if not NULL, the entry stays unless this is its value */
    const struct watch *watch; /* if not NULL, the entry stays if it has been stored to */

    /* For an add: the record that the entry brings from another table, or NULL. */
    const struct record *record;
};

static ALWAYS_INLINE void request_init(struct request *request, struct tally_task task,
                                       const char *caller)
{
    task_store(&request->task, task);
    request->caller = caller;
    request->owner = NOBODY_OWNS;
    request->only = NULL;
    request->watch = NULL;
    request->record = NULL;
}

/* Returns what the public call does. A remove returns TALLY_EXISTS if it removed the key, and
 * otherwise TALLY_OK. */
tally_status tally_write(tally_table *table, const struct request *request);

/* Stops the program unless an update function has returned one of the three. */
void tally_check_action(tally_action action, const char *caller);

#endif
