/* The attempt of <tally/inline/attempt.h>, as the library's own functions make it. It is what a
 * program inlines, and also serves objects, long strings and tables that own their values. */
#ifndef TALLY_LIB_OPS_ATTEMPT_H
#define TALLY_LIB_OPS_ATTEMPT_H

#include "ops/lookup.h"
#include "ops/write.h"

/* Returns whether it settled the call, and then sets *status as tally_write() returns it. A get
 * sets TALLY_EXISTS if it found the key. `fate` is that of a value that is replaced or removed. */
static ALWAYS_INLINE bool attempt_call(const tally_table *table, struct tally_task task,
                                       enum fate fate, tally_status *status)
{
    if (task.needs_record && (task.verb == TALLY_DO_REMOVE || task.verb == TALLY_DO_ADD))
        return false;
    task.caller_releases =
        task.verb == TALLY_DO_PUT || task.verb == TALLY_DO_UPDATE || task.verb == TALLY_DO_REMOVE;
    uint64_t old = 0;
    task.old = task.caller_releases ? &old : NULL;
    const enum tally_result result = tally_attempt(table, task);
    if (UNLIKELY(result == TALLY_GAVE_UP))
        return false;
    if (task.old && result == TALLY_WAS_PRESENT && UNLIKELY(table->policy->release) &&
        (task.verb == TALLY_DO_REMOVE || old != *(const uint64_t *)task.value))
        departure_retire(table_to_count(table), &(struct departure){true, old, 0, NULL}, fate);
    *status = result == TALLY_WAS_PRESENT ? TALLY_EXISTS : TALLY_OK;
    return true;
}

/* The general path for any verb, which returns what attempt_call() would have set. */
static ALWAYS_INLINE tally_status task_perform(const tally_table *table, struct tally_task task,
                                               const char *caller)
{
    struct request request;
    request_init(&request, task, caller);
    if (task.verb != TALLY_DO_GET)
        return tally_write(table_to_count(table), &request);
    return tally_lookup(table, &request.task, caller) ? TALLY_EXISTS : TALLY_OK;
}

/* ---- Whole calls, for the verbs that need more than a key and a value ---- */

static ALWAYS_INLINE tally_status update_key(tally_table *table, struct tally_task task,
                                             tally_update_fn *function, void *context,
                                             const char *caller)
{
    tally_status status;
    task.function = function;
    task.context = context;
    return attempt_call(table, task, RELEASED, &status) ? status
                                                        : task_perform(table, task, caller);
}

static ALWAYS_INLINE bool steal_key(tally_table *table, struct tally_task task, const char *caller)
{
    tally_status status;
    if (attempt_call(table, task, STOLEN, &status))
        return status == TALLY_EXISTS;
    struct request request;
    request_init(&request, task, caller);
    request.fate = STOLEN;
    return tally_write(table, &request) == TALLY_EXISTS;
}

static ALWAYS_INLINE bool remove_key_exact(tally_table *table, struct tally_task task,
                                           uint64_t value, const char *caller)
{
    struct request request;
    request_init(&request, task, caller);
    request.only = &value;
    return tally_write(table, &request) == TALLY_EXISTS;
}

#endif
