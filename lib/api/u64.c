/* Integer keys. */
#include <tally/u64.h>

#include "ops/batch.h"
#include "ops/lookup.h"
#include "ops/sweep.h"
#include "ops/write.h"

static ALWAYS_INLINE struct tally_task task_of(enum tally_verb verb, uint64_t integer,
                                               struct key *key, uint64_t *value, uint64_t *out)
{
    struct tally_task task = integer_task(verb, integer, key);
    task.value = value;
    task.out = out;
    return task;
}

/* Apart, so that the attempt needs no stack frame. */
static OUT_OF_LINE tally_status general_call(enum tally_verb verb, const tally_table *table,
                                             uint64_t integer, uint64_t value, uint64_t *out,
                                             const char *caller)
{
    struct key key;
    return task_perform(table, task_of(verb, integer, &key, &value, out), caller);
}

static ALWAYS_INLINE tally_status call(enum tally_verb verb, const tally_table *table,
                                       uint64_t integer, uint64_t value, uint64_t *out,
                                       const char *caller)
{
    struct key key;
    tally_status status;
    return attempt_call(table, task_of(verb, integer, &key, &value, out), NOBODY_OWNS, &status)
               ? status
               : general_call(verb, table, integer, value, out, caller);
}

static tally_status call_for_batch(tally_table *table, const struct key_batch *batch, size_t i,
                                   uint64_t *value)
{
    const uint64_t key = ((const uint64_t *)batch->keys)[i];
    if (batch->verb == TALLY_DO_GET)
        return general_call(TALLY_DO_GET, table, key, 0, value, batch->caller);
    return batch->verb == TALLY_DO_PUT
               ? call(TALLY_DO_PUT, table, key, *value, NULL, batch->caller)
               : call(TALLY_DO_INCREMENT, table, key, *value, NULL, batch->caller);
}

static ALWAYS_INLINE struct key_batch batch_of(enum tally_verb verb, const uint64_t *keys,
                                               const uint64_t *operands, const char *caller)
{
    return (struct key_batch){
        verb, TALLY_U64, caller, keys, .call = call_for_batch, .operands = operands};
}

/* ---- Reading ---- */

bool tally_u64_get(const tally_table *table, uint64_t key, uint64_t *value)
{
    return call(TALLY_DO_GET, table, key, 0, value, __func__) == TALLY_EXISTS;
}

bool tally_u64_acquire(const tally_table *table, uint64_t key, uint64_t *value)
{
    struct key sought;
    const struct tally_task task = task_of(TALLY_DO_GET, key, &sought, NULL, value);
    return tally_lookup_acquire(table, &task, __func__);
}

size_t tally_u64_get_many(const tally_table *table, const uint64_t *keys, size_t count,
                          uint64_t *values, bool *found)
{
    struct key_batch batch = batch_of(TALLY_DO_GET, keys, NULL, __func__);
    batch.values = values;
    batch.found = found;
    return lookup_many(table, batch, count);
}

void tally_u64_prefetch(const tally_table *table, uint64_t key)
{
    tally_prefetch(table, TALLY_U64, key, false, __func__);
}

/* ---- Writing ---- */

tally_status tally_u64_add(tally_table *table, uint64_t key, uint64_t value, uint64_t *existing)
{
    return call(TALLY_DO_ADD, table, key, value, existing, __func__);
}

tally_status tally_u64_put(tally_table *table, uint64_t key, uint64_t value, uint64_t *previous)
{
    return call(TALLY_DO_PUT, table, key, value, previous, __func__);
}

tally_status tally_u64_increment(tally_table *table, uint64_t key, int64_t amount, uint64_t *result)
{
    return call(TALLY_DO_INCREMENT, table, key, (uint64_t)amount, result, __func__);
}

tally_status tally_u64_put_many(tally_table *table, const uint64_t *keys, const uint64_t *values,
                                size_t count, size_t *done)
{
    return write_many(table, batch_of(TALLY_DO_PUT, keys, values, __func__), count, done);
}

tally_status tally_u64_increment_many(tally_table *table, const uint64_t *keys,
                                      const int64_t *amounts, size_t count, size_t *done)
{
    return write_many(table,
                      batch_of(TALLY_DO_INCREMENT, keys, (const uint64_t *)amounts, __func__),
                      count, done);
}

tally_status tally_u64_update(tally_table *table, uint64_t key, tally_update_fn *function,
                              void *context)
{
    struct key sought;
    uint64_t room;
    return update_key(table, task_of(TALLY_DO_UPDATE, key, &sought, &room, NULL), function, context,
                      __func__);
}

bool tally_u64_remove(tally_table *table, uint64_t key, uint64_t *previous)
{
    return call(TALLY_DO_REMOVE, table, key, 0, previous, __func__) == TALLY_EXISTS;
}

bool tally_u64_steal(tally_table *table, uint64_t key, uint64_t *previous)
{
    struct key sought;
    return steal_key(table, task_of(TALLY_DO_REMOVE, key, &sought, NULL, previous), __func__);
}

bool tally_u64_remove_exact(tally_table *table, uint64_t key, uint64_t value)
{
    struct key sought;
    return remove_key_exact(table, integer_task(TALLY_DO_REMOVE, key, &sought), value, __func__);
}

/* ---- Walking ---- */

struct visitor {
    tally_u64_visit_fn *visit;
    void *context;
};

static inline bool show(struct iterator *iterator, struct entry entry, void *context)
{
    const struct visitor *visitor = context;
    (void)iterator;
    return visitor->visit(entry.words[0], entry.words[1], visitor->context);
}

static tally_status walk(const tally_table *table, tally_cursor *cursor, struct visitor visitor,
                         const char *caller)
{
    table_check_kind(table, TALLY_U64, caller);
    return iterate(table, cursor, show, &visitor, caller);
}

tally_status tally_u64_each(const tally_table *table, tally_u64_visit_fn *visit, void *context)
{
    return walk(table, NULL, (struct visitor){visit, context}, __func__);
}

tally_status tally_u64_scan(const tally_table *table, tally_cursor *cursor,
                            tally_u64_visit_fn *visit, void *context)
{
    return walk(table, cursor, (struct visitor){visit, context}, __func__);
}

tally_status tally_u64_remove_if(tally_table *table, tally_u64_visit_fn *pick, void *context,
                                 size_t *removed)
{
    table_check_kind(table, TALLY_U64, __func__);
    return tally_sweep(table, show, &(struct visitor){pick, context}, removed, __func__);
}

bool tally_u64_random(const tally_table *table, uint64_t *key, uint64_t *value)
{
    table_check_kind(table, TALLY_U64, __func__);
    uint64_t pair[2];
    if (!tally_walk_random(table, pair, __func__))
        return false;
    if (key)
        *key = pair[0];
    if (value)
        *value = pair[1];
    return true;
}
