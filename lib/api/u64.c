/* Integer keys. */
#include <tally/u64.h>

#include "ops/batch.h"
#include "ops/bulk.h"
#include "ops/walk.h"
#include "ops/write_calls.h"

static ALWAYS_INLINE struct key u64_key(uint64_t key, const char *caller)
{
    return key_make(TALLY_U64, BY_WORD, key, NULL, 0, caller);
}

/* ---- Reading ---- */

static OUT_OF_LINE bool get_slow(const tally_table *table, uint64_t key, uint64_t *value)
{
    return attempt_get(SLOW_PATH, table, u64_key(key, "tally_u64_get"), value) == FOUND;
}

/* The rest of a get that has been past the head, apart so that the first part needs no stack frame.
 * Should the table have another array by now, the head has moved and the search fails at once. */
static OUT_OF_LINE bool get_from_overflow(const tally_table *table, uint64_t word, uint64_t *value,
                                          struct bucket *head, bucket_version version,
                                          struct counter_line *line)
{
    const struct call call = {table_to_count(table), line, .fast = true,
                              .section = {tally_self.counter}};
    struct key key = u64_key(word, NULL);
    key.hash = hash_mix(word, table->seed);
    struct place place = {.array = table_array(table), .head = head, .version = version};
    const enum search_result result =
        get_end(call, TALLY_U64, &place, search_overflow(table, &key, &place), value);
    if (LIKELY(result != RETRY))
        return result == FOUND;
    call_end(call);
    return get_slow(table, word, value);
}

bool tally_u64_get(const tally_table *table, uint64_t key, uint64_t *value)
{
    struct key wanted = u64_key(key, __func__);
    struct call call;
    struct place place;
    const enum search_result result =
        attempt_begin(HEAD_ONLY, table, &wanted, LOOKS, &call, &place);
    if (UNLIKELY(result == GO_ON))
        return get_from_overflow(table, key, value, place.head, place.version, call.line);
    if (UNLIKELY(result == RETRY))
        return get_slow(table, key, value);
    return get_end(call, TALLY_U64, &place, result, value) == FOUND;
}

bool tally_u64_acquire(const tally_table *table, uint64_t key, uint64_t *value)
{
    return tally_lookup_acquire(table, u64_key(key, __func__), value);
}

static ALWAYS_INLINE struct key batch_key(const tally_table *table, const void *keys, size_t i)
{
    (void)table;
    return u64_key(((const uint64_t *)keys)[i], NULL);
}

size_t tally_u64_get_many(const tally_table *table, const uint64_t *keys, size_t count,
                          uint64_t *values, bool *found)
{
    const struct key_batch batch = {GET_MANY,  TALLY_U64, BY_WORD,          __func__,
                                    batch_key, keys,      .values = values, .found = found};
    return lookup_many(table, batch, count);
}

void tally_u64_prefetch(const tally_table *table, uint64_t key)
{
    prefetch_key(table, u64_key(key, __func__));
}

/* ---- Writing ---- */

tally_status tally_u64_add(tally_table *table, uint64_t key, uint64_t value, uint64_t *existing)
{
    return write_key(ADD, table, u64_key(key, __func__), value, existing);
}

tally_status tally_u64_put(tally_table *table, uint64_t key, uint64_t value, uint64_t *previous)
{
    return write_key(PUT, table, u64_key(key, __func__), value, previous);
}

tally_status tally_u64_increment(tally_table *table, uint64_t key, int64_t amount, uint64_t *result)
{
    return write_key(INCREMENT, table, u64_key(key, __func__), (uint64_t)amount, result);
}

tally_status tally_u64_put_many(tally_table *table, const uint64_t *keys, const uint64_t *values,
                                size_t count, size_t *done)
{
    const struct key_batch batch = {PUT_MANY,  TALLY_U64, BY_WORD,           __func__,
                                    batch_key, keys,      .operands = values};
    return write_many(table, batch, count, done);
}

tally_status tally_u64_increment_many(tally_table *table, const uint64_t *keys,
                                      const int64_t *amounts, size_t count, size_t *done)
{
    const struct key_batch batch = {INCREMENT_MANY,
                                    TALLY_U64,
                                    BY_WORD,
                                    __func__,
                                    batch_key,
                                    keys,
                                    .operands = (const uint64_t *)amounts};
    return write_many(table, batch, count, done);
}

tally_status tally_u64_update(tally_table *table, uint64_t key, tally_update_fn *function,
                              void *context)
{
    return write_update(table, u64_key(key, __func__),
                        (struct updater){.function = function, .context = context});
}

bool tally_u64_remove(tally_table *table, uint64_t key, uint64_t *previous)
{
    return write_key(REMOVE, table, u64_key(key, __func__), 0, previous) == TALLY_EXISTS;
}

bool tally_u64_steal(tally_table *table, uint64_t key, uint64_t *previous)
{
    return write_remove(table, u64_key(key, __func__), (struct removal){.fate = STOLEN}, previous);
}

bool tally_u64_remove_exact(tally_table *table, uint64_t key, uint64_t value)
{
    return write_remove_exact(table, u64_key(key, __func__), value);
}

/* ---- Walking ---- */

struct visitor {
    tally_u64_visit_fn *visit;
    void *context;
};

static tally_status show(const struct entry *entries, size_t count, void *context)
{
    const struct visitor visitor = *(const struct visitor *)context;
    for (size_t i = 0; i < count; i++) {
        if (!visitor.visit(entries[i].word, entries[i].payload, visitor.context))
            return TALLY_OK;
    }
    return TALLY_MORE;
}

tally_status tally_u64_each(const tally_table *table, tally_u64_visit_fn *visit, void *context)
{
    table_check_kind(table, TALLY_U64, __func__);
    return tally_walk_each(table, show, &(struct visitor){visit, context}, __func__);
}

tally_status tally_u64_scan(const tally_table *table, tally_cursor *cursor,
                            tally_u64_visit_fn *visit, void *context)
{
    table_check_kind(table, TALLY_U64, __func__);
    return tally_walk_scan(table, cursor, show, &(struct visitor){visit, context}, __func__);
}

tally_status tally_u64_remove_if(tally_table *table, tally_u64_visit_fn *pick, void *context,
                                 size_t *removed)
{
    table_check_kind(table, TALLY_U64, __func__);
    return tally_bulk_remove_if(table, show, &(struct visitor){pick, context}, removed, __func__);
}

bool tally_u64_random(const tally_table *table, uint64_t *key, uint64_t *value)
{
    table_check_kind(table, TALLY_U64, __func__);
    struct entry entry;
    if (!tally_walk_random(table, &entry, __func__))
        return false;
    set_if_wanted(key, entry.word);
    set_if_wanted(value, entry.payload);
    return true;
}
