/* String keys. */
#include <tally/str.h>

#include "ops/batch.h"
#include "ops/bulk.h"
#include "ops/walk.h"
#include "ops/write.h"
#include "storage/string_key.h"

static bool is_too_long(size_t length)
{
    return UNLIKELY(length > TALLY_MAX_KEY_LENGTH);
}

/* A key that is too long is not read at all. No record has its length, so it matches nothing. */
static ALWAYS_INLINE struct key str_key(const tally_table *table, const void *key, size_t length,
                                        const char *caller)
{
    const bool readable = LIKELY(length > 0) && !is_too_long(length);
    const char *bytes = readable ? key : "";
    const uint64_t word = string_word(table->policy->secret, bytes, readable ? length : 0);
    return key_make(TALLY_STR, BY_BYTES, word, bytes, length, caller);
}

/* ---- Reading ---- */

static OUT_OF_LINE bool get_slow(const tally_table *table, const void *key, size_t length,
                                 uint64_t *value)
{
    return attempt_get(SLOW_PATH, table, str_key(table, key, length, "tally_str_get"), value) ==
           FOUND;
}

static ALWAYS_INLINE bool get(const tally_table *table, const void *key, size_t length,
                              uint64_t *value)
{
    const enum search_result result =
        attempt_get(FAST_PATH, table, str_key(table, key, length, NULL), value);
    return LIKELY(result != RETRY) ? result == FOUND : get_slow(table, key, length, value);
}

static OUT_OF_LINE bool get_any_length(const tally_table *table, const void *key, size_t length,
                                       uint64_t *value)
{
    return get(table, key, length, value);
}

/* Compiled apart, the lookup of a short key makes no calls, so keeps its values in registers. */
bool tally_str_get(const tally_table *table, const void *key, size_t length, uint64_t *value)
{
    return key_is_short(length) ? get(table, key, length, value)
                                : get_any_length(table, key, length, value);
}

bool tally_str_acquire(const tally_table *table, const void *key, size_t length, uint64_t *value)
{
    return tally_lookup_acquire(table, str_key(table, key, length, __func__), value);
}

struct strings {
    const char *const *keys;
    const size_t *lengths;
};

static ALWAYS_INLINE struct key batch_key(const tally_table *table, const void *keys, size_t i)
{
    const struct strings *strings = keys;
    const char *key = strings->keys[i];
    return str_key(table, key, strings->lengths ? strings->lengths[i] : strlen(key), NULL);
}

size_t tally_str_get_many(const tally_table *table, const char *const *keys, const size_t *lengths,
                          size_t count, uint64_t *values, bool *found)
{
    const struct strings strings = {keys, lengths};
    const struct key_batch batch = {GET_MANY,  TALLY_STR, BY_BYTES,         __func__,
                                    batch_key, &strings,  .values = values, .found = found};
    return lookup_many(table, batch, count);
}

void tally_str_prefetch(const tally_table *table, const void *key, size_t length)
{
    prefetch_key(table, str_key(table, key, length, __func__));
}

/* ---- Writing ---- */

tally_status tally_str_add(tally_table *table, const void *key, size_t length, uint64_t value,
                           uint64_t *existing)
{
    if (is_too_long(length))
        return TALLY_INVALID;
    return write_add(table, str_key(table, key, length, __func__), value, existing);
}

tally_status tally_str_put(tally_table *table, const void *key, size_t length, uint64_t value,
                           uint64_t *previous)
{
    if (is_too_long(length))
        return TALLY_INVALID;
    return write_put(table, str_key(table, key, length, __func__), value, previous);
}

tally_status tally_str_increment(tally_table *table, const void *key, size_t length, int64_t amount,
                                 uint64_t *result)
{
    if (is_too_long(length))
        return TALLY_INVALID;
    return write_increment(table, str_key(table, key, length, __func__), (uint64_t)amount, result);
}

tally_status tally_str_put_many(tally_table *table, const char *const *keys, const size_t *lengths,
                                const uint64_t *values, size_t count, size_t *done)
{
    const struct strings strings = {keys, lengths};
    const struct key_batch batch = {PUT_MANY,  TALLY_STR, BY_BYTES,          __func__,
                                    batch_key, &strings,  .operands = values};
    return write_many(table, batch, count, done);
}

tally_status tally_str_increment_many(tally_table *table, const char *const *keys,
                                      const size_t *lengths, const int64_t *amounts, size_t count,
                                      size_t *done)
{
    const struct strings strings = {keys, lengths};
    const struct key_batch batch = {INCREMENT_MANY,
                                    TALLY_STR,
                                    BY_BYTES,
                                    __func__,
                                    batch_key,
                                    &strings,
                                    .operands = (const uint64_t *)amounts};
    return write_many(table, batch, count, done);
}

tally_status tally_str_update(tally_table *table, const void *key, size_t length,
                              tally_update_fn *function, void *context)
{
    if (is_too_long(length))
        return TALLY_INVALID;
    return write_update(table, str_key(table, key, length, __func__),
                        (struct updater){function, context});
}

bool tally_str_remove(tally_table *table, const void *key, size_t length, uint64_t *previous)
{
    return write_remove(table, str_key(table, key, length, __func__),
                        (struct removal){.fate = RELEASED}, previous);
}

bool tally_str_steal(tally_table *table, const void *key, size_t length, uint64_t *previous)
{
    return write_remove(table, str_key(table, key, length, __func__),
                        (struct removal){.fate = STOLEN}, previous);
}

bool tally_str_remove_exact(tally_table *table, const void *key, size_t length, uint64_t value)
{
    return write_remove_exact(table, str_key(table, key, length, __func__), value);
}

/* ---- Walking ---- */

struct visitor {
    const tally_table *table;
    tally_str_visit_fn *visit;
    void *context;
};

static bool show_one(struct entry entry, uint64_t value, const void *context)
{
    const struct visitor *visitor = context;
    const struct record *record = as_pointer(entry.payload);
    return visitor->visit(record->key, record->length, value, visitor->context);
}

static bool show(const struct entry *entries, size_t count, void *context)
{
    const struct visitor visitor = *(const struct visitor *)context;
    for (size_t i = 0; i < count; i++) {
        if (!show_one(entries[i], entry_value(visitor.table, TALLY_STR, entries[i]), &visitor))
            return false;
    }
    return true;
}

tally_status tally_str_each(const tally_table *table, tally_str_visit_fn *visit, void *context)
{
    table_check_kind(table, TALLY_STR, __func__);
    return tally_walk_each(table, show, &(struct visitor){table, visit, context}, __func__);
}

tally_status tally_str_scan(const tally_table *table, tally_cursor *cursor,
                            tally_str_visit_fn *visit, void *context)
{
    table_check_kind(table, TALLY_STR, __func__);
    return tally_walk_scan(table, cursor, show, &(struct visitor){table, visit, context}, __func__);
}

tally_status tally_str_remove_if(tally_table *table, tally_str_visit_fn *pick, void *context,
                                 size_t *removed)
{
    table_check_kind(table, TALLY_STR, __func__);
    return tally_bulk_remove_if(table, show_one, &(struct visitor){table, pick, context}, removed,
                                __func__);
}

bool tally_str_random(const tally_table *table, const void **key, size_t *length, uint64_t *value)
{
    table_check_kind(table, TALLY_STR, __func__);
    thread_admit(READS, __func__);
    section_enter();
    struct entry entry;
    const bool found = tally_walk_random(table, &entry, __func__);
    if (found) {
        const struct record *record = as_pointer(entry.payload);
        if (key)
            *key = record->key;
        if (length)
            *length = record->length;
        set_if_wanted(value, entry_value(table, TALLY_STR, entry));
    }
    section_leave();
    return found;
}
