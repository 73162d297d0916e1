/* The calls of str.h that are inlined, as in inline/u64.h. Only a short key gets an attempt here.
 */
#ifndef TALLY_INLINE_STR_H
#define TALLY_INLINE_STR_H

#include <tally/inline/attempt.h>

TALLY_INLINE_BEGIN

TALLY_INLINE enum tally_result tally_str_attempt(enum tally_verb verb, const tally_table *table,
                                                 const void *string, size_t length, uint64_t value,
                                                 uint64_t *out, tally_update_fn *function,
                                                 void *context)
{
    uint64_t key[2];
    if (length > TALLY_LONGEST_SHORT_KEY)
        return TALLY_GAVE_UP;
    struct tally_task task = tally_task_of(verb, TALLY_STR, 2, 1, key, &value, out);
    task.tag_bit = tally_pack_string(string, length, tally_front_of(table)->seed, key);
    task.function = function;
    task.context = context;
    return tally_attempt(table, task);
}

TALLY_INLINE bool tally_str_get_inline(const tally_table *table, const void *key, size_t length,
                                       uint64_t *value)
{
    uint64_t found = 0;
    const enum tally_result result =
        tally_str_attempt(TALLY_DO_GET, table, key, length, 0, &found, NULL, NULL);
    if (TALLY_UNLIKELY(result == TALLY_GAVE_UP))
        return tally_str_get(table, key, length, value);
    if (result == TALLY_WAS_PRESENT && value)
        *value = found;
    return result == TALLY_WAS_PRESENT;
}

TALLY_INLINE tally_status tally_str_add_inline(tally_table *table, const void *key, size_t length,
                                               uint64_t value, uint64_t *existing)
{
    return TALLY_STATUS_OR(
        tally_str_attempt(TALLY_DO_ADD, table, key, length, value, existing, NULL, NULL),
        tally_str_add(table, key, length, value, existing));
}

TALLY_INLINE tally_status tally_str_put_inline(tally_table *table, const void *key, size_t length,
                                               uint64_t value, uint64_t *previous)
{
    return TALLY_STATUS_OR(
        tally_str_attempt(TALLY_DO_PUT, table, key, length, value, previous, NULL, NULL),
        tally_str_put(table, key, length, value, previous));
}

TALLY_INLINE tally_status tally_str_increment_inline(tally_table *table, const void *key,
                                                     size_t length, int64_t amount,
                                                     uint64_t *result)
{
    return TALLY_STATUS_OR(tally_str_attempt(TALLY_DO_INCREMENT, table, key, length,
                                             (uint64_t)amount, result, NULL, NULL),
                           tally_str_increment(table, key, length, amount, result));
}

TALLY_INLINE tally_status tally_str_update_inline(tally_table *table, const void *key,
                                                  size_t length, tally_update_fn *function,
                                                  void *context)
{
    return TALLY_STATUS_OR(
        tally_str_attempt(TALLY_DO_UPDATE, table, key, length, 0, NULL, function, context),
        tally_str_update(table, key, length, function, context));
}

TALLY_INLINE bool tally_str_remove_inline(tally_table *table, const void *key, size_t length,
                                          uint64_t *previous)
{
    const enum tally_result result =
        tally_str_attempt(TALLY_DO_REMOVE, table, key, length, 0, previous, NULL, NULL);
    return TALLY_LIKELY(result != TALLY_GAVE_UP) ? result == TALLY_WAS_PRESENT
                                                 : tally_str_remove(table, key, length, previous);
}

TALLY_INLINE_END

#if TALLY_CALLS_ARE_INLINED
#define tally_str_get(...) tally_str_get_inline(__VA_ARGS__)
#define tally_str_add(...) tally_str_add_inline(__VA_ARGS__)
#define tally_str_put(...) tally_str_put_inline(__VA_ARGS__)
#define tally_str_increment(...) tally_str_increment_inline(__VA_ARGS__)
#define tally_str_update(...) tally_str_update_inline(__VA_ARGS__)
#define tally_str_remove(...) tally_str_remove_inline(__VA_ARGS__)
#endif

#endif
