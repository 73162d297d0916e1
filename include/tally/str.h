/* Tables from a string of any bytes to any 64-bit value. The table copies the key, and
 * one of up to 16 bytes takes no memory beyond its slot.
 *
 * Each call has the contract of its namesake in u64.h. A key may be empty, and then NULL. One
 * longer than TALLY_MAX_KEY_LENGTH is never present, and a call that would store it refuses it with
 * TALLY_INVALID. Keys that the table hands out have a NUL after their last byte. */
#ifndef TALLY_STR_H
#define TALLY_STR_H

#include <string.h>
#include <tally/loop.h>
#include <tally/table.h>

TALLY_API tally_table *tally_str_new(const tally_options *options);
#define tally_str_new(...) \
    tally_new_at(TALLY_STR, (__VA_ARGS__), sizeof(tally_options), TALLY_CALLER)

/* ---- Reading ---- */

TALLY_API bool tally_str_get(const tally_table *table, const void *key, size_t length,
                             uint64_t *value);
TALLY_API bool tally_str_acquire(const tally_table *table, const void *key, size_t length,
                                 uint64_t *value);

TALLY_API void tally_str_prefetch(const tally_table *table, const void *key, size_t length);

/* With `lengths` NULL, here and in the other batches, the keys are C strings. */
TALLY_API size_t tally_str_get_many(const tally_table *table, const char *const *keys,
                                    const size_t *lengths, size_t count, uint64_t *values,
                                    bool *found);

/* ---- Writing ---- */

TALLY_API tally_status tally_str_add(tally_table *table, const void *key, size_t length,
                                     uint64_t value, uint64_t *existing);
TALLY_API tally_status tally_str_put(tally_table *table, const void *key, size_t length,
                                     uint64_t value, uint64_t *previous);
TALLY_API tally_status tally_str_increment(tally_table *table, const void *key, size_t length,
                                           int64_t amount, uint64_t *result);
TALLY_API tally_status tally_str_put_many(tally_table *table, const char *const *keys,
                                          const size_t *lengths, const uint64_t *values,
                                          size_t count, size_t *done);
TALLY_API tally_status tally_str_increment_many(tally_table *table, const char *const *keys,
                                                const size_t *lengths, const int64_t *amounts,
                                                size_t count, size_t *done);
TALLY_API tally_status tally_str_update(tally_table *table, const void *key, size_t length,
                                        tally_update_fn *function, void *context);
TALLY_API bool tally_str_remove(tally_table *table, const void *key, size_t length,
                                uint64_t *previous);
TALLY_API bool tally_str_steal(tally_table *table, const void *key, size_t length,
                               uint64_t *previous);
TALLY_API bool tally_str_remove_exact(tally_table *table, const void *key, size_t length,
                                      uint64_t value);

/* ---- Walking ----
 *
 * A key that these hand out is borrowed. It is good until the visit returns or, if the call was
 * made inside tally_read_lock(), until the outermost unlock; and never after tally_free(). Outside
 * a read section, a key from tally_str_random() is good until the thread is handed another.
 *
 * A key of up to 16 bytes goes out as a copy, and inside tally_read_lock() the copies add up until
 * that unlock. If there is no memory for a copy, a walk returns TALLY_NO_MEMORY, and
 * tally_str_random() returns false with errno set to ENOMEM. */

/* Declares `key` as const char *, `length` as size_t and `value` as uint64_t. */
/* NOLINTBEGIN(bugprone-macro-parentheses): it declares the arguments. */
#define tally_str_for_each(table, key, length, value)                                       \
    TALLY_LOOP(key, table, TALLY_STR)                                                       \
    TALLY_LOOP_WITH(key, const char *key = TALLY_LOOP_NULL)                                 \
    TALLY_LOOP_WITH(key, size_t length = 0)                                                 \
    for (uint64_t value = 0; tally_loop_next_string(&tally_state_##key, &tally_place_##key, \
                                                    &(key), &(length), &(value));)
/* NOLINTEND(bugprone-macro-parentheses) */

typedef bool tally_str_visit_fn(const void *key, size_t length, uint64_t value, void *context);

TALLY_API tally_status tally_str_each(const tally_table *table, tally_str_visit_fn *visit,
                                      void *context);
TALLY_API tally_status tally_str_scan(const tally_table *table, tally_cursor *cursor,
                                      tally_str_visit_fn *visit, void *context);
TALLY_API tally_status tally_str_remove_if(tally_table *table, tally_str_visit_fn *pick,
                                           void *context, size_t *removed);
TALLY_API bool tally_str_random(const tally_table *table, const void **key, size_t *length,
                                uint64_t *value);

#include <tally/inline/str.h>

/* ---- The same calls for C strings ----
 *
 * The NUL is not part of the key. A message about misuse names the tally_str_ call. */

static inline bool tally_cstr_get(const tally_table *table, const char *key, uint64_t *value)
{
    return tally_str_get(table, key, strlen(key), value);
}

static inline bool tally_cstr_acquire(const tally_table *table, const char *key, uint64_t *value)
{
    return tally_str_acquire(table, key, strlen(key), value);
}

static inline void tally_cstr_prefetch(const tally_table *table, const char *key)
{
    tally_str_prefetch(table, key, strlen(key));
}

static inline tally_status tally_cstr_add(tally_table *table, const char *key, uint64_t value,
                                          uint64_t *existing)
{
    return tally_str_add(table, key, strlen(key), value, existing);
}

static inline tally_status tally_cstr_put(tally_table *table, const char *key, uint64_t value,
                                          uint64_t *previous)
{
    return tally_str_put(table, key, strlen(key), value, previous);
}

static inline tally_status tally_cstr_increment(tally_table *table, const char *key, int64_t amount,
                                                uint64_t *result)
{
    return tally_str_increment(table, key, strlen(key), amount, result);
}

static inline tally_status tally_cstr_update(tally_table *table, const char *key,
                                             tally_update_fn *function, void *context)
{
    return tally_str_update(table, key, strlen(key), function, context);
}

static inline bool tally_cstr_remove(tally_table *table, const char *key, uint64_t *previous)
{
    return tally_str_remove(table, key, strlen(key), previous);
}

static inline bool tally_cstr_steal(tally_table *table, const char *key, uint64_t *previous)
{
    return tally_str_steal(table, key, strlen(key), previous);
}

static inline bool tally_cstr_remove_exact(tally_table *table, const char *key, uint64_t value)
{
    return tally_str_remove_exact(table, key, strlen(key), value);
}

#endif
