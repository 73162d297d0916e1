/* String keys. */
#include <tally/str.h>

#include "ops/batch.h"
#include "ops/bulk.h"
#include "ops/string_keys.h"
#include "ops/write_calls.h"

#include <errno.h>

static bool is_too_long(size_t length)
{
    return UNLIKELY(length > TALLY_MAX_KEY_LENGTH);
}

/* Each call on a key is compiled twice. That for a short key calls nothing, so it keeps its values
 * in registers, and has no code for records. */
#define FOR_EITHER_LENGTH(call, table, key, length, ...)                            \
    (key_is_short(length)                                                           \
         ? call(table, short_string_key(table, key, length, __func__), __VA_ARGS__) \
         : call(table, long_string_key(table, key, length, __func__), __VA_ARGS__))

/* ---- Reading ---- */

static OUT_OF_LINE bool get_slow(const tally_table *table, const void *key, size_t length,
                                 uint64_t *value)
{
    return attempt_get(SLOW_PATH, table, string_key(table, key, length, "tally_str_get"), value) ==
           FOUND;
}

static OUT_OF_LINE bool get_long(const tally_table *table, const void *key, size_t length,
                                 uint64_t *value)
{
    const enum search_result result =
        attempt_get(FAST_PATH, table, long_string_key(table, key, length, NULL), value);
    return LIKELY(result != RETRY) ? result == FOUND : get_slow(table, key, length, value);
}

bool tally_str_get(const tally_table *table, const void *key, size_t length, uint64_t *value)
{
    if (!key_is_short(length))
        return get_long(table, key, length, value);
    const enum search_result result =
        attempt_get(FAST_PATH, table, short_string_key(table, key, length, NULL), value);
    return LIKELY(result != RETRY) ? result == FOUND : get_slow(table, key, length, value);
}

bool tally_str_acquire(const tally_table *table, const void *key, size_t length, uint64_t *value)
{
    return tally_lookup_acquire(table, string_key(table, key, length, __func__), value);
}

struct strings {
    const char *const *keys;
    const size_t *lengths;
};

static ALWAYS_INLINE struct key batch_key(const tally_table *table, const void *keys, size_t i)
{
    const struct strings *strings = keys;
    const char *key = strings->keys[i];
    return string_key(table, key, strings->lengths ? strings->lengths[i] : strlen(key), NULL);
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
    if (key_is_short(length))
        prefetch_key(table, short_string_key(table, key, length, __func__));
    else
        prefetch_key(table, long_string_key(table, key, length, __func__));
}

/* ---- Writing ---- */

/* Apart, so that the calls on short keys do not share its stack frame. */
#define WRITE_TO_LONG_KEY(name, kind, caller)                                                     \
    static OUT_OF_LINE tally_status name(tally_table *table, const void *key, size_t length,      \
                                         uint64_t operand, uint64_t *out)                         \
    {                                                                                             \
        if (is_too_long(length) && (kind) != REMOVE)                                              \
            return TALLY_INVALID;                                                                 \
        return write_key(kind, table, long_string_key(table, key, length, caller), operand, out); \
    }

WRITE_TO_LONG_KEY(add_long, ADD, "tally_str_add")
WRITE_TO_LONG_KEY(put_long, PUT, "tally_str_put")
WRITE_TO_LONG_KEY(increment_long, INCREMENT, "tally_str_increment")
WRITE_TO_LONG_KEY(remove_long, REMOVE, "tally_str_remove")

tally_status tally_str_add(tally_table *table, const void *key, size_t length, uint64_t value,
                           uint64_t *existing)
{
    if (!key_is_short(length))
        return add_long(table, key, length, value, existing);
    return write_key(ADD, table, short_string_key(table, key, length, __func__), value, existing);
}

tally_status tally_str_put(tally_table *table, const void *key, size_t length, uint64_t value,
                           uint64_t *previous)
{
    if (!key_is_short(length))
        return put_long(table, key, length, value, previous);
    return write_key(PUT, table, short_string_key(table, key, length, __func__), value, previous);
}

tally_status tally_str_increment(tally_table *table, const void *key, size_t length, int64_t amount,
                                 uint64_t *result)
{
    if (!key_is_short(length))
        return increment_long(table, key, length, (uint64_t)amount, result);
    return write_key(INCREMENT, table, short_string_key(table, key, length, __func__),
                     (uint64_t)amount, result);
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
    return FOR_EITHER_LENGTH(write_update, table, key, length,
                             (struct updater){.function = function, .context = context});
}

bool tally_str_remove(tally_table *table, const void *key, size_t length, uint64_t *previous)
{
    if (!key_is_short(length))
        return remove_long(table, key, length, 0, previous) == TALLY_EXISTS;
    return write_key(REMOVE, table, short_string_key(table, key, length, __func__), 0, previous) ==
           TALLY_EXISTS;
}

bool tally_str_steal(tally_table *table, const void *key, size_t length, uint64_t *previous)
{
    return FOR_EITHER_LENGTH(write_remove, table, key, length, (struct removal){.fate = STOLEN},
                             previous);
}

bool tally_str_remove_exact(tally_table *table, const void *key, size_t length, uint64_t value)
{
    return FOR_EITHER_LENGTH(write_remove_exact, table, key, length, value);
}

/* ---- Walking ---- */

struct visitor {
    const tally_table *table;
    tally_str_visit_fn *visit;
    void *context;
};

static tally_status show(const struct entry *entries, size_t count, void *context)
{
    const struct visitor visitor = *(const struct visitor *)context;
    struct speller speller;
    if (!speller_begin(&speller, visitor.table, entries, count))
        return TALLY_NO_MEMORY;
    bool more = true;
    for (size_t i = 0; more && i < count; i++) {
        char room[SHORT_KEY_ROOM];
        const struct string key = speller_next(&speller, &entries[i], room);
        more = visitor.visit(key.bytes, key.length, entries[i].payload, visitor.context);
    }
    speller_end(&speller);
    return more ? TALLY_MORE : TALLY_OK;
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
    return tally_bulk_remove_if(table, show, &(struct visitor){table, pick, context}, removed,
                                __func__);
}

/* A long key can be moved at any time, even in a table that nobody writes. So unless the caller's
 * section keeps its record, it is lent as a short one is. NULL for lack of memory. */
static const char *lend_key(struct string key, bool in_section)
{
    if (in_section && !key_is_short(key.length))
        return key.bytes;
    char *loan = tally_loan(key.length + 1);
    return loan ? memcpy(loan, key.bytes, key.length + 1) : NULL;
}

bool tally_str_random(const tally_table *table, const void **key, size_t *length, uint64_t *value)
{
    table_check_kind(table, TALLY_STR, __func__);
    thread_admit(READS, __func__);
    const bool in_section = section_is_open();
    section_enter();
    struct entry entry;
    char room[SHORT_KEY_ROOM];
    struct string picked = {NULL, 0};
    if (tally_walk_random(table, &entry, __func__))
        picked = string_unpack(table->policy->secret, &entry, room);
    if (picked.bytes && key && !(picked.bytes = lend_key(picked, in_section)))
        errno = ENOMEM;
    section_leave();
    if (!picked.bytes)
        return false;
    if (key)
        *key = picked.bytes;
    if (length)
        *length = picked.length;
    set_if_wanted(value, entry.payload);
    return true;
}
