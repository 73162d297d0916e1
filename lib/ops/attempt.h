/* The attempt of <tally/inline/attempt.h>, as the library's own functions make it. It is what a
 * program inlines, and also serves objects, long strings and tables that own their values. */
#ifndef TALLY_LIB_OPS_ATTEMPT_H
#define TALLY_LIB_OPS_ATTEMPT_H

#include "ops/lookup.h"
#include "ops/write.h"

/* Makes an attempt, and retires a value that it replaces or removes, unless `owner` gives that
 * another owner. Returns false if the attempt gave up. Otherwise it sets *status to TALLY_EXISTS if
 * the key was present, and to TALLY_OK if not. */
static ALWAYS_INLINE bool attempt_call(const tally_table *table, struct tally_task task,
                                       enum new_owner owner, tally_status *status)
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
        retire_parts(table_to_count(table), &(struct removed_parts){true, old, 0, NULL}, owner);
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
    return attempt_call(table, task, NOBODY_OWNS, &status) ? status
                                                           : task_perform(table, task, caller);
}

static ALWAYS_INLINE bool steal_key(tally_table *table, struct tally_task task, const char *caller)
{
    tally_status status;
    if (attempt_call(table, task, CALLER_OWNS, &status))
        return status == TALLY_EXISTS;
    struct request request;
    request_init(&request, task, caller);
    request.owner = CALLER_OWNS;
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
