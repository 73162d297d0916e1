/* String keys. */
#include <tally/str.h>

#include "ops/batch.h"
#include "ops/sweep.h"

#include <errno.h>

static ALWAYS_INLINE struct tally_task with_values(struct tally_task task, uint64_t *value,
                                                   uint64_t *out)
{
    task.value = value;
    task.out = out;
    return task;
}

static OUT_OF_LINE tally_status general_call(enum tally_verb verb, const tally_table *table,
                                             const void *bytes, size_t length, uint64_t value,
                                             uint64_t *out, const char *caller)
{
    struct key key;
    if (string_is_refused(verb, length))
        return TALLY_INVALID;
    return task_perform(
        table, with_values(string_task(verb, table, bytes, length, &key), &value, out), caller);
}

/* A long key is hashed only once, whichever path its call takes. */
static ALWAYS_INLINE tally_status long_call(enum tally_verb verb, const tally_table *table,
                                            const void *bytes, size_t length, uint64_t value,
                                            uint64_t *out, const char *caller)
{
    struct key key;
    tally_status status;
    if (string_is_refused(verb, length))
        return TALLY_INVALID;
    const struct tally_task task =
        with_values(long_string_task(verb, table, bytes, length, &key), &value, out);
    return attempt_call(table, task, NOBODY_OWNS, &status) ? status
                                                           : task_perform(table, task, caller);
}

/* Each call on a key is compiled twice. The version for a short key calls no function, so it needs
 * no stack frame. The version for a long key is kept out of line so as not to give it one. */
#define DEFINE_CALL(name, verb, caller)                                                       \
    static OUT_OF_LINE tally_status name##_long(const tally_table *table, const void *bytes,  \
                                                size_t length, uint64_t value, uint64_t *out) \
    {                                                                                         \
        return long_call(verb, table, bytes, length, value, out, caller);                     \
    }                                                                                         \
    static ALWAYS_INLINE tally_status name(const tally_table *table, const void *bytes,       \
                                           size_t length, uint64_t value, uint64_t *out)      \
    {                                                                                         \
        struct key key;                                                                       \
        tally_status status;                                                                  \
        if (!key_is_short(length))                                                            \
            return name##_long(table, bytes, length, value, out);                             \
        const struct tally_task task = short_string_task(verb, table, bytes, length, &key);   \
        return attempt_call(table, with_values(task, &value, out), NOBODY_OWNS, &status)      \
                   ? status                                                                   \
                   : general_call(verb, table, bytes, length, value, out, caller);            \
    }

DEFINE_CALL(get_key, TALLY_DO_GET, "tally_str_get")
DEFINE_CALL(add_key, TALLY_DO_ADD, "tally_str_add")
DEFINE_CALL(put_key, TALLY_DO_PUT, "tally_str_put")
DEFINE_CALL(increment_key, TALLY_DO_INCREMENT, "tally_str_increment")
DEFINE_CALL(remove_key, TALLY_DO_REMOVE, "tally_str_remove")

static tally_status call_for_batch(tally_table *table, const struct key_batch *batch, size_t i,
                                   uint64_t *value)
{
    const void *key = batch_pointer(batch, i);
    if (batch->verb == TALLY_DO_PUT && table->policy->release)
        return tally_str_put(table, key, batch_length(batch, i), *value, NULL);
    return general_call(batch->verb, table, key, batch_length(batch, i), *value,
                        batch->verb == TALLY_DO_GET ? value : NULL, batch->caller);
}

static ALWAYS_INLINE struct key_batch batch_of(enum tally_verb verb, const char *const *keys,
                                               const size_t *lengths, const uint64_t *operands,
                                               const char *caller)
{
    return (struct key_batch){verb,           TALLY_STR,           caller, keys, lengths,
                              call_for_batch, .operands = operands};
}

/* ---- Reading ---- */

bool tally_str_get(const tally_table *table, const void *key, size_t length, uint64_t *value)
{
    return get_key(table, key, length, 0, value) == TALLY_EXISTS;
}

bool tally_str_acquire(const tally_table *table, const void *key, size_t length, uint64_t *value)
{
    struct key sought;
    const struct tally_task task =
        with_values(string_task(TALLY_DO_GET, table, key, length, &sought), NULL, value);
    return tally_lookup_acquire(table, &task, __func__);
}

size_t tally_str_get_many(const tally_table *table, const char *const *keys, const size_t *lengths,
                          size_t count, uint64_t *values, bool *found)
{
    struct key_batch batch = batch_of(TALLY_DO_GET, keys, lengths, NULL, __func__);
    batch.values = values;
    batch.found = found;
    return lookup_many(table, batch, count);
}

void tally_str_prefetch(const tally_table *table, const void *key, size_t length)
{
    struct key sought;
    string_task(TALLY_DO_GET, table, key, length, &sought);
    tally_prefetch(table, TALLY_STR, sought.words[0], !key_is_short(length), __func__);
}

/* ---- Writing ---- */

tally_status tally_str_add(tally_table *table, const void *key, size_t length, uint64_t value,
                           uint64_t *existing)
{
    return add_key(table, key, length, value, existing);
}

tally_status tally_str_put(tally_table *table, const void *key, size_t length, uint64_t value,
                           uint64_t *previous)
{
    return put_key(table, key, length, value, previous);
}

tally_status tally_str_increment(tally_table *table, const void *key, size_t length, int64_t amount,
                                 uint64_t *result)
{
    return increment_key(table, key, length, (uint64_t)amount, result);
}

tally_status tally_str_put_many(tally_table *table, const char *const *keys, const size_t *lengths,
                                const uint64_t *values, size_t count, size_t *done)
{
    return write_many(table, batch_of(TALLY_DO_PUT, keys, lengths, values, __func__), count, done);
}

tally_status tally_str_increment_many(tally_table *table, const char *const *keys,
                                      const size_t *lengths, const int64_t *amounts, size_t count,
                                      size_t *done)
{
    return write_many(
        table, batch_of(TALLY_DO_INCREMENT, keys, lengths, (const uint64_t *)amounts, __func__),
        count, done);
}

tally_status tally_str_update(tally_table *table, const void *key, size_t length,
                              tally_update_fn *function, void *context)
{
    struct key sought;
    uint64_t room;
    if (string_is_refused(TALLY_DO_UPDATE, length))
        return TALLY_INVALID;
    if (key_is_short(length)) {
        const struct tally_task task =
            short_string_task(TALLY_DO_UPDATE, table, key, length, &sought);
        return update_key(table, with_values(task, &room, NULL), function, context, __func__);
    }
    const struct tally_task task = long_string_task(TALLY_DO_UPDATE, table, key, length, &sought);
    return update_key(table, with_values(task, &room, NULL), function, context, __func__);
}

bool tally_str_remove(tally_table *table, const void *key, size_t length, uint64_t *previous)
{
    return remove_key(table, key, length, 0, previous) == TALLY_EXISTS;
}

bool tally_str_steal(tally_table *table, const void *key, size_t length, uint64_t *previous)
{
    struct key sought;
    const struct tally_task task = string_task(TALLY_DO_REMOVE, table, key, length, &sought);
    return steal_key(table, with_values(task, NULL, previous), __func__);
}

bool tally_str_remove_exact(tally_table *table, const void *key, size_t length, uint64_t value)
{
    struct key sought;
    return remove_key_exact(table, string_task(TALLY_DO_REMOVE, table, key, length, &sought), value,
                            __func__);
}

/* ---- Walking ---- */

struct visitor {
    tally_str_visit_fn *visit;
    void *context;
};

static inline bool show(struct iterator *iterator, struct entry entry, void *context)
{
    const struct visitor *visitor = context;
    char room[SHORT_KEY_ROOM];
    const struct tally_string key = unpacker_next(&iterator->unpacker, entry, room);
    return visitor->visit(key.bytes, key.length, entry.words[2], visitor->context);
}

static tally_status walk(const tally_table *table, tally_cursor *cursor, struct visitor visitor,
                         const char *caller)
{
    table_check_kind(table, TALLY_STR, caller);
    return iterate(table, cursor, show, &visitor, caller);
}

tally_status tally_str_each(const tally_table *table, tally_str_visit_fn *visit, void *context)
{
    return walk(table, NULL, (struct visitor){visit, context}, __func__);
}

tally_status tally_str_scan(const tally_table *table, tally_cursor *cursor,
                            tally_str_visit_fn *visit, void *context)
{
    return walk(table, cursor, (struct visitor){visit, context}, __func__);
}

tally_status tally_str_remove_if(tally_table *table, tally_str_visit_fn *pick, void *context,
                                 size_t *removed)
{
    table_check_kind(table, TALLY_STR, __func__);
    return tally_sweep(table, show, &(struct visitor){pick, context}, removed, __func__);
}

/* The key for tally_str_random() to return. Compaction can move a long key at any time, so it is
 * copied too, unless the caller has a read section open. NULL for lack of memory. */
static const char *lend_key(struct tally_string key, bool in_section)
{
    if (in_section && !key_is_short(key.length))
        return key.bytes;
    char *scratch = tally_scratch_alloc(key.length + 1);
    return scratch ? memcpy(scratch, key.bytes, key.length + 1) : NULL;
}

bool tally_str_random(const tally_table *table, const void **key, size_t *length, uint64_t *value)
{
    table_check_kind(table, TALLY_STR, __func__);
    thread_admit(READS, __func__);
    const bool in_section = section_is_open();
    section_enter();
    uint64_t words[3];
    char room[SHORT_KEY_ROOM];
    struct tally_string picked = {NULL, 0};
    const unsigned tag = tally_walk_random(table, words, __func__);
    if (tag != 0)
        picked = string_unpack((struct entry){words, tag}, table->seed, room);
    if (picked.bytes && key && !(picked.bytes = lend_key(picked, in_section)))
        errno = ENOMEM;
    section_leave();
    if (!picked.bytes)
        return false;
    if (key)
        *key = picked.bytes;
    if (length)
        *length = picked.length;
    if (value)
        *value = words[2];
    return true;
}
