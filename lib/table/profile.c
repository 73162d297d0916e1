#include "table/profile.h"

#include "inspect/registry.h"
#include "inspect/sampler.h"
#include "rcu/process.h"
#include "table/resize_log.h"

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

static uint64_t family_of(const struct profile *profile)
{
    const char *name = profile->policy.name;
    if (name && *name)
        return tally_hash_with(&tally_random_secret, name, strlen(name));
    const char *function = profile->function;
    const size_t length = (size_t)(profile->file - function) + strlen(profile->file);
    return hash_mix(tally_hash_with(&tally_random_secret, function, length),
                    (uint64_t)profile->table->line);
}

static tally_status profile_new(tally_table *table, uintptr_t caller, struct profile **out)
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
    struct profile *profile = malloc(bytes);
    if (!profile) {
        budget_return_bytes(table_budget(table), bytes);
        return TALLY_NO_MEMORY;
    }
    *profile = (struct profile){
        .policy = *table->policy,
        .untracked_policy = table->policy,
        .table = table,
        .stack_depth = stack.depth,
        .references = 1,
        .bytes = bytes,
    };
    profile->policy.profile = profile;
    memcpy(profile->stack, stack.frames, stack_bytes);
    char *text = (char *)profile->stack + stack_bytes;
    profile->function = memcpy(text, function, function_bytes);
    profile->file = memcpy(text + function_bytes, file, file_bytes);
    profile->family = family_of(profile);
    *out = profile;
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
    struct profile *profile;
    const tally_status status = sampled && !is_roomy(table_budget(table))
                                    ? TALLY_FULL
                                    : profile_new(table, caller, &profile);
    if (status != TALLY_OK) {
        if (sampled)
            tally_sample_drop();
        return sampled ? TALLY_OK : status;
    }
    profile->weight = weight;
    table->policy = &profile->policy;
    profile_note_reservation(table, capacity);
    tally_registry_add(profile);
    return TALLY_OK;
}

void tally_profile_end(struct profile *profile)
{
    if (!profile->policy.name)
        tally_sample_end();
    tally_registry_end(profile);
}

void tally_profile_release(struct profile *profile)
{
    tally_process_lock();
    const bool last = --profile->references == 0;
    tally_process_unlock();
    if (!last)
        return;
    profile->table->policy = profile->untracked_policy;
    tally_table_free_memory(profile->table);
    for (unsigned i = 0; i < TALLY_RECENT_RESIZES; i++)
        tally_resize_log_release(profile->logs[i]);
    free(atomic_load(&profile->resize_pauses.buckets));
    free(atomic_load(&profile->lock_waits.buckets));
    free(profile);
}

void *tally_profile_allocate(struct profile *profile, size_t bytes)
{
    struct budget *budget = profile->policy.budget;
    if (!is_roomy(budget) || !budget_take_bytes(budget, bytes))
        return NULL;
    void *memory = calloc(1, bytes);
    if (memory)
        atomic_fetch_add(&profile->bytes, bytes);
    else
        budget_return_bytes(budget, bytes);
    return memory;
}

void tally_profile_refund(struct profile *profile, size_t bytes)
{
    atomic_fetch_sub(&profile->bytes, bytes);
    budget_return_bytes(profile->policy.budget, bytes);
}
