/* The calls of u64.h that are inlined. Each makes one attempt, and failing that calls the library's
 * function of the same name. */
#ifndef TALLY_INLINE_U64_H
#define TALLY_INLINE_U64_H

#include <tally/inline/attempt.h>

TALLY_INLINE_BEGIN

TALLY_INLINE enum tally_result tally_u64_attempt(enum tally_verb verb, const tally_table *table,
                                                 uint64_t key, uint64_t value, uint64_t *out,
                                                 tally_update_fn *function, void *context)
{
    struct tally_task task = tally_task_of(verb, TALLY_U64, 1, 1, &key, &value, out);
    task.function = function;
    task.context = context;
    return tally_attempt(table, task);
}

/* *value is set last, so that the caller need not load it again. */
TALLY_INLINE bool tally_u64_get_inline(const tally_table *table, uint64_t key, uint64_t *value)
{
    uint64_t found = 0;
    const enum tally_result result =
        tally_u64_attempt(TALLY_DO_GET, table, key, 0, &found, NULL, NULL);
    if (TALLY_UNLIKELY(result == TALLY_GAVE_UP))
        return tally_u64_get(table, key, value);
    if (result == TALLY_WAS_PRESENT && value)
        *value = found;
    return result == TALLY_WAS_PRESENT;
}

TALLY_INLINE tally_status tally_u64_add_inline(tally_table *table, uint64_t key, uint64_t value,
                                               uint64_t *existing)
{
    return TALLY_STATUS_OR(tally_u64_attempt(TALLY_DO_ADD, table, key, value, existing, NULL, NULL),
                           tally_u64_add(table, key, value, existing));
}

TALLY_INLINE tally_status tally_u64_put_inline(tally_table *table, uint64_t key, uint64_t value,
                                               uint64_t *previous)
{
    return TALLY_STATUS_OR(tally_u64_attempt(TALLY_DO_PUT, table, key, value, previous, NULL, NULL),
                           tally_u64_put(table, key, value, previous));
}

TALLY_INLINE tally_status tally_u64_increment_inline(tally_table *table, uint64_t key,
                                                     int64_t amount, uint64_t *result)
{
    return TALLY_STATUS_OR(
        tally_u64_attempt(TALLY_DO_INCREMENT, table, key, (uint64_t)amount, result, NULL, NULL),
        tally_u64_increment(table, key, amount, result));
}

TALLY_INLINE tally_status tally_u64_update_inline(tally_table *table, uint64_t key,
                                                  tally_update_fn *function, void *context)
{
    return TALLY_STATUS_OR(
        tally_u64_attempt(TALLY_DO_UPDATE, table, key, 0, NULL, function, context),
        tally_u64_update(table, key, function, context));
}

TALLY_INLINE bool tally_u64_remove_inline(tally_table *table, uint64_t key, uint64_t *previous)
{
    const enum tally_result result =
        tally_u64_attempt(TALLY_DO_REMOVE, table, key, 0, previous, NULL, NULL);
    return TALLY_LIKELY(result != TALLY_GAVE_UP) ? result == TALLY_WAS_PRESENT
                                                 : tally_u64_remove(table, key, previous);
}

TALLY_INLINE_END

#if TALLY_CALLS_ARE_INLINED
#define tally_u64_get(...) tally_u64_get_inline(__VA_ARGS__)
#define tally_u64_add(...) tally_u64_add_inline(__VA_ARGS__)
#define tally_u64_put(...) tally_u64_put_inline(__VA_ARGS__)
#define tally_u64_increment(...) tally_u64_increment_inline(__VA_ARGS__)
#define tally_u64_update(...) tally_u64_update_inline(__VA_ARGS__)
#define tally_u64_remove(...) tally_u64_remove_inline(__VA_ARGS__)
#endif

#endif
