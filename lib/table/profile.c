#include "table/profile.h"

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
    const char *name = profile->table->policy->name;
    if (name && *name)
        return tally_hash_with(&tally_random_secret, name, strlen(name));
    const char *function = profile->function;
    const size_t length = (size_t)(profile->file - function) + strlen(profile->file);
    return tally_mix(tally_hash_with(&tally_random_secret, function, length),
                     (uint64_t)profile->table->line);
}

struct profile *tally_profile_new(tally_table *table, uintptr_t caller)
{
    struct stack stack = {.caller = caller};
    if (caller != 0)
        capture(&stack);
    const char *maker = atomic_load(&table->function_or_profile);
    const char *function = maker ? maker : "";
    const char *file = table->file ? table->file : "";
    const size_t stack_bytes = stack.depth * sizeof *stack.frames;
    const size_t function_bytes = strlen(function) + 1, file_bytes = strlen(file) + 1;
    const size_t bytes = sizeof(struct profile) + stack_bytes + function_bytes + file_bytes;
    struct profile *profile = malloc(bytes);
    if (!profile)
        return NULL;
    *profile = (struct profile){
        .table = table,
        .stack_depth = stack.depth,
        .references = 1,
        .bytes = bytes,
    };
    memcpy(profile->stack, stack.frames, stack_bytes);
    char *text = (char *)profile->stack + stack_bytes;
    profile->function = memcpy(text, function, function_bytes);
    profile->file = memcpy(text + function_bytes, file, file_bytes);
    profile->family = family_of(profile);
    return profile;
}

void tally_profile_free(struct profile *profile)
{
    free(atomic_load(&profile->resize_pauses.buckets));
    free(atomic_load(&profile->lock_waits.buckets));
    free(atomic_load(&profile->carried));
    free(profile);
}

/* ---- Summing write statistics ---- */

static void add_to_totals(struct write_totals *totals, const struct write_statistics *stats)
{
    totals->ones |= relaxed_load(&stats->ones);
    totals->zeros |= relaxed_load(&stats->zeros);
    totals->checksum ^= relaxed_load(&stats->checksum);
    totals->headroom += relaxed_load(&stats->headroom);
    totals->collisions += relaxed_load(&stats->collisions);
    totals->refusals += relaxed_load(&stats->refusals);
    const uint64_t deep_hash = relaxed_load(&stats->deep_hash);
    if (deep_hash != 0 && totals->deep_count < DEEP_HASHES)
        totals->deep_hashes[totals->deep_count++] = deep_hash;
}

static void add_stripe(struct stripe *stripe, void *context)
{
    struct write_totals *totals = context;
    totals->stripes++;
    add_to_totals(totals, stripe_write_statistics(stripe));
}

struct write_totals tally_write_totals(const tally_table *table)
{
    struct write_totals totals = {0};
    tally_counters_each_stripe(&table->counters, add_stripe, &totals);
    const struct profile *profile = table_profile(table);
    if (profile)
        add_to_totals(&totals, &profile->shared);
    return totals;
}

/* ---- Pauses ---- */

THREAD_LOCAL uint64_t tally_resize_time;

uint64_t tally_pause_clock(const tally_table *table)
{
    return table_profile(table) || tally_pause_has_listener() ? tally_now() : 0;
}

static struct pause_histogram *with_buckets(struct profile *profile, struct pause_histogram *live)
{
    if (atomic_load(&live->buckets))
        return live;
    _Atomic uint64_t *buckets = calloc(1, sizeof(pause_buckets));
    _Atomic uint64_t *none = NULL;
    race_checker_publish(profile->table);
    if (buckets && atomic_compare_exchange_strong(&live->buckets, &none, buckets))
        atomic_fetch_add(&profile->bytes, sizeof(pause_buckets));
    else
        free(buckets);
    return live;
}

static void record(tally_pause_kind kind, const tally_table *table, uint64_t nanoseconds)
{
    struct profile *profile = table_profile(table);
    struct pause_histogram *histogram =
        profile ? with_buckets(profile, kind == TALLY_PAUSE_LOCK ? &profile->lock_waits
                                                                 : &profile->resize_pauses)
                : NULL;
    tally_pause_record(histogram, kind, table, table->policy->name, nanoseconds);
}

void tally_pause_end_lock_wait(const tally_table *table, uint64_t nanoseconds)
{
    record(TALLY_PAUSE_LOCK, table, nanoseconds);
}

void tally_pause_end_resize(const tally_table *table)
{
    const uint64_t spent = tally_resize_time;
    tally_resize_time = 0;
    if (spent != 0)
        record(TALLY_PAUSE_RESIZE, table, spent);
}
