#include "tracker.h"

#include "process.h"
#include "registry.h"
#include "resize_log.h"
#include "sampler.h"

#include <stdlib.h>
#include <string.h>
#include <unwind.h>

struct stack {
    uintptr_t caller;
    uint32_t depth;
    uintptr_t frames[TALLY_STACK_DEPTH];
};

static _Unwind_Reason_Code add_frame(struct _Unwind_Context *frame, void *context)
{
    struct stack *stack = context;
    const uintptr_t address = _Unwind_GetIP(frame);
    if (address != 0 && (stack->depth > 0 || address == stack->caller))
        stack->frames[stack->depth++] = address;
    return stack->depth < TALLY_STACK_DEPTH ? _URC_NO_REASON : _URC_END_OF_STACK;
}

/* Not backtrace(), whose first call loads a library and leaves memory allocated. */
static void capture(struct stack *stack)
{
    _Unwind_Backtrace(add_frame, stack);
    if (stack->depth == 0)
        stack->frames[stack->depth++] = stack->caller;
}

static uint64_t family_of(const struct tracker *tracker)
{
    const char *name = tracker->policy.name;
    if (name && *name)
        return tally_hash_with(&tally_random_secret, name, strlen(name));
    const char *function = tracker->function;
    const size_t length = (size_t)(tracker->file - function) + strlen(tracker->file);
    return hash_mix(tally_hash_with(&tally_random_secret, function, length),
                    (uint64_t)tracker->table->line);
}

static tally_status tracker_new(tally_table *table, uintptr_t caller, struct tracker **out)
{
    struct stack stack = {.caller = caller};
    capture(&stack);
    const char *function = table->function ? table->function : "";
    const char *file = table->file ? table->file : "";
    const size_t stack_bytes = stack.depth * sizeof *stack.frames;
    const size_t function_bytes = strlen(function) + 1, file_bytes = strlen(file) + 1;
    const size_t bytes = sizeof **out + stack_bytes + function_bytes + file_bytes;
    if (!budget_take_bytes(table_budget(table), bytes))
        return TALLY_FULL;
    struct tracker *tracker = malloc(bytes);
    if (!tracker) {
        budget_return_bytes(table_budget(table), bytes);
        return TALLY_NO_MEMORY;
    }
    *tracker = (struct tracker){
        .policy = *table->policy,
        .untracked_policy = table->policy,
        .table = table,
        .stack_depth = stack.depth,
        .references = 1,
        .bytes = bytes,
    };
    tracker->policy.tracker = tracker;
    memcpy(tracker->stack, stack.frames, stack_bytes);
    char *text = (char *)tracker->stack + stack_bytes;
    tracker->function = memcpy(text, function, function_bytes);
    tracker->file = memcpy(text + function_bytes, file, file_bytes);
    tracker->family = family_of(tracker);
    *out = tracker;
    return TALLY_OK;
}

static bool is_roomy(const struct budget *budget)
{
    return !budget || budget->bytes.limit == 0 || budget->bytes.limit >= ROOMY_LIMIT;
}

tally_status tally_track(tally_table *table, uint64_t weight, uint64_t capacity, uintptr_t caller)
{
    const bool sampled = !table->policy->name;
    if (sampled && !tally_sample_admit())
        return TALLY_OK;
    struct tracker *tracker;
    const tally_status status = sampled && !is_roomy(table_budget(table))
                                    ? TALLY_FULL
                                    : tracker_new(table, caller, &tracker);
    if (status != TALLY_OK) {
        if (sampled)
            tally_sample_drop();
        return sampled ? TALLY_OK : status;
    }
    tracker->weight = weight;
    table->policy = &tracker->policy;
    track_reservation(table, capacity);
    tally_registry_add(tracker);
    return TALLY_OK;
}

void tally_tracker_end(struct tracker *tracker)
{
    if (!tracker->policy.name)
        tally_sample_end();
    tally_registry_end(tracker);
}

void tally_tracker_release(struct tracker *tracker)
{
    tally_process_lock();
    const bool last = --tracker->references == 0;
    tally_process_unlock();
    if (!last)
        return;
    tracker->table->policy = tracker->untracked_policy;
    tally_table_free_memory(tracker->table);
    for (unsigned i = 0; i < TALLY_RECENT_RESIZES; i++)
        tally_resize_log_release(tracker->logs[i]);
    free(atomic_load(&tracker->resize_pauses.buckets));
    free(atomic_load(&tracker->lock_waits.buckets));
    free(tracker);
}

void *tally_tracker_allocate(struct tracker *tracker, size_t bytes)
{
    struct budget *budget = tracker->policy.budget;
    if (!is_roomy(budget) || !budget_take_bytes(budget, bytes))
        return NULL;
    void *memory = calloc(1, bytes);
    if (memory)
        atomic_fetch_add(&tracker->bytes, bytes);
    else
        budget_return_bytes(budget, bytes);
    return memory;
}

void tally_tracker_refund(struct tracker *tracker, size_t bytes)
{
    atomic_fetch_sub(&tracker->bytes, bytes);
    budget_return_bytes(tracker->policy.budget, bytes);
}
