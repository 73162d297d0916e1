/* Objects. Each call has one body, which takes the hash and the name that the program used. */
#include <tally/obj.h>

#include "ops/batch.h"
#include "ops/sweep.h"

static ALWAYS_INLINE void check_hash(const tally_table *table, const char *name)
{
    if (UNLIKELY(!table->policy->hash) || UNLIKELY(table->kind != TALLY_OBJ)) {
        table_check_kind(table, TALLY_OBJ, name);
        tally_misuse(name, "the table's options have no hash function, so use the _hashed calls");
    }
}

static ALWAYS_INLINE uint64_t hash_of(const tally_table *table, const void *key, const char *name)
{
    check_hash(table, name);
    return table->policy->hash(key, table->policy->context);
}

static ALWAYS_INLINE struct tally_task task_of(enum tally_verb verb, const tally_table *table,
                                               uint64_t hash, const void *data, struct key *key,
                                               uint64_t *value, uint64_t *out)
{
    struct tally_task task = object_task(verb, table, hash, data, key);
    task.value = value;
    task.out = out;
    return task;
}

/* What a call returns, and the object that it found or NULL. */
struct result {
    tally_status status;
    void *found;
};

static OUT_OF_LINE struct result general_call(enum tally_verb verb, const tally_table *table,
                                              uint64_t hash, const void *data, uint64_t object,
                                              const char *name)
{
    struct key key;
    uint64_t found = 0;
    const tally_status status =
        task_perform(table, task_of(verb, table, hash, data, &key, &object, &found), name);
    return (struct result){status, as_pointer(found)};
}

static ALWAYS_INLINE struct result call(enum tally_verb verb, const tally_table *table,
                                        uint64_t hash, const void *data, const void *object,
                                        const char *name)
{
    struct key key;
    uint64_t value = as_bits(object), found = 0;
    tally_status status;
    if (!object && (verb == TALLY_DO_ADD || verb == TALLY_DO_PUT))
        return (struct result){TALLY_INVALID, NULL};
    if (attempt_call(table, task_of(verb, table, hash, data, &key, &value, &found), NOBODY_OWNS,
                     &status))
        return (struct result){status, as_pointer(found)};
    return general_call(verb, table, hash, data, value, name);
}

/* ---- Reading ---- */

static ALWAYS_INLINE void *get(const tally_table *table, uint64_t hash, const void *data,
                               const char *name)
{
    return call(TALLY_DO_GET, table, hash, data, NULL, name).found;
}

void *tally_obj_get(const tally_table *table, const void *key)
{
    return get(table, hash_of(table, key, __func__), key, __func__);
}

void *tally_obj_get_hashed(const tally_table *table, uint64_t hash, const void *key)
{
    return get(table, hash, key, __func__);
}

static void *acquire(const tally_table *table, uint64_t hash, const void *data, const char *name)
{
    uint64_t object = 0;
    struct key key;
    const struct tally_task task = task_of(TALLY_DO_GET, table, hash, data, &key, NULL, &object);
    tally_lookup_acquire(table, &task, name);
    return as_pointer(object);
}

void *tally_obj_acquire(const tally_table *table, const void *key)
{
    return acquire(table, hash_of(table, key, __func__), key, __func__);
}

void *tally_obj_acquire_hashed(const tally_table *table, uint64_t hash, const void *key)
{
    return acquire(table, hash, key, __func__);
}

static tally_status call_for_batch(tally_table *table, const struct key_batch *batch, size_t i,
                                   uint64_t *value)
{
    const void *key = batch_pointer(batch, i);
    const struct result result = general_call(
        TALLY_DO_GET, table, hash_of(table, key, batch->caller), key, 0, batch->caller);
    *value = as_bits(result.found);
    return result.status;
}

size_t tally_obj_get_many(const tally_table *table, const void *const *keys, size_t count,
                          void **objects)
{
    const struct key_batch batch = {TALLY_DO_GET,           TALLY_OBJ,         __func__, keys,
                                    .call = call_for_batch, .objects = objects};
    if (count > 0)
        check_hash(table, __func__);
    return lookup_many(table, batch, count);
}

void tally_obj_prefetch(const tally_table *table, const void *key)
{
    tally_prefetch(table, TALLY_OBJ, hash_of(table, key, __func__), true, __func__);
}

void tally_obj_prefetch_hashed(const tally_table *table, uint64_t hash)
{
    tally_prefetch(table, TALLY_OBJ, hash, true, __func__);
}

/* ---- Writing ---- */

static ALWAYS_INLINE tally_status add(tally_table *table, uint64_t hash, const void *data,
                                      void *object, void **existing, const char *name)
{
    const struct result result = call(TALLY_DO_ADD, table, hash, data, object, name);
    if (existing)
        *existing = result.status == TALLY_OK ? object : result.found;
    return result.status;
}

tally_status tally_obj_add(tally_table *table, const void *key, void *object, void **existing)
{
    return add(table, hash_of(table, key, __func__), key, object, existing, __func__);
}

tally_status tally_obj_add_hashed(tally_table *table, uint64_t hash, const void *key, void *object,
                                  void **existing)
{
    return add(table, hash, key, object, existing, __func__);
}

static tally_status put(tally_table *table, uint64_t hash, const void *data, void *object,
                        void **previous, const char *name)
{
    const struct result result = call(TALLY_DO_PUT, table, hash, data, object, name);
    if (previous)
        *previous = result.found;
    return result.status;
}

tally_status tally_obj_put(tally_table *table, const void *key, void *object, void **previous)
{
    return put(table, hash_of(table, key, __func__), key, object, previous, __func__);
}

tally_status tally_obj_put_hashed(tally_table *table, uint64_t hash, const void *key, void *object,
                                  void **previous)
{
    return put(table, hash, key, object, previous, __func__);
}

struct object_updater {
    tally_obj_update_fn *function;
    void *context;
    const char *name;
};

static tally_action update_object(bool found, uint64_t *value, void *context)
{
    const struct object_updater *updater = context;
    void *object = as_pointer(*value);
    const tally_action action = updater->function(found, &object, updater->context);
    if (action == TALLY_STORE && !object)
        tally_misuse(updater->name, "the update function asked to store a NULL object");
    *value = as_bits(object);
    return action;
}

static tally_status update(tally_table *table, uint64_t hash, const void *data,
                           struct object_updater updater)
{
    struct key key;
    uint64_t room;
    return update_key(table, task_of(TALLY_DO_UPDATE, table, hash, data, &key, &room, NULL),
                      update_object, &updater, updater.name);
}

tally_status tally_obj_update(tally_table *table, const void *key, tally_obj_update_fn *function,
                              void *context)
{
    return update(table, hash_of(table, key, __func__), key,
                  (struct object_updater){function, context, __func__});
}

tally_status tally_obj_update_hashed(tally_table *table, uint64_t hash, const void *key,
                                     tally_obj_update_fn *function, void *context)
{
    return update(table, hash, key, (struct object_updater){function, context, __func__});
}

static void *remove_key(tally_table *table, uint64_t hash, const void *data, const char *name)
{
    return call(TALLY_DO_REMOVE, table, hash, data, NULL, name).found;
}

static void *steal(tally_table *table, uint64_t hash, const void *data, const char *name)
{
    struct key key;
    uint64_t object = 0;
    steal_key(table, task_of(TALLY_DO_REMOVE, table, hash, data, &key, NULL, &object), name);
    return as_pointer(object);
}

void *tally_obj_remove(tally_table *table, const void *key)
{
    return remove_key(table, hash_of(table, key, __func__), key, __func__);
}

void *tally_obj_remove_hashed(tally_table *table, uint64_t hash, const void *key)
{
    return remove_key(table, hash, key, __func__);
}

void *tally_obj_steal(tally_table *table, const void *key)
{
    return steal(table, hash_of(table, key, __func__), key, __func__);
}

void *tally_obj_steal_hashed(tally_table *table, uint64_t hash, const void *key)
{
    return steal(table, hash, key, __func__);
}

static bool remove_exact(tally_table *table, uint64_t hash, const void *object, const char *name)
{
    struct key key;
    return remove_key_exact(table, pointer_task(TALLY_DO_REMOVE, TALLY_OBJ, hash, object, &key),
                            as_bits(object), name);
}

bool tally_obj_remove_exact(tally_table *table, const void *key, const void *object)
{
    return remove_exact(table, hash_of(table, key, __func__), object, __func__);
}

bool tally_obj_remove_exact_hashed(tally_table *table, uint64_t hash, const void *object)
{
    return remove_exact(table, hash, object, __func__);
}

/* ---- Walking ---- */

/* It has one function or the other. */
struct visitor {
    tally_obj_visit_fn *visit;
    tally_obj_hashed_visit_fn *visit_hashed;
    void *context;
};

static inline bool show(struct iterator *iterator, struct entry entry, void *context)
{
    const struct visitor *visitor = context;
    void *object = as_pointer(entry.words[1]);
    (void)iterator;
    return visitor->visit_hashed ? visitor->visit_hashed(object, entry.words[0], visitor->context)
                                 : visitor->visit(object, visitor->context);
}

static tally_status walk(const tally_table *table, tally_cursor *cursor, struct visitor visitor,
                         const char *caller)
{
    table_check_kind(table, TALLY_OBJ, caller);
    return iterate(table, cursor, show, &visitor, caller);
}

tally_status tally_obj_each(const tally_table *table, tally_obj_visit_fn *visit, void *context)
{
    return walk(table, NULL, (struct visitor){visit, NULL, context}, __func__);
}

tally_status tally_obj_scan(const tally_table *table, tally_cursor *cursor,
                            tally_obj_visit_fn *visit, void *context)
{
    return walk(table, cursor, (struct visitor){visit, NULL, context}, __func__);
}

tally_status tally_obj_scan_hashed(const tally_table *table, tally_cursor *cursor,
                                   tally_obj_hashed_visit_fn *visit, void *context)
{
    return walk(table, cursor, (struct visitor){NULL, visit, context}, __func__);
}

tally_status tally_obj_each_with_hash(const tally_table *table, uint64_t hash,
                                      tally_obj_visit_fn *visit, void *context)
{
    struct iterator iterator;
    table_check_kind(table, TALLY_OBJ, __func__);
    thread_admit(READS, __func__);
    tally_iterator_begin_at(&iterator, table, hash);
    return iterator_show(&iterator, show, &(struct visitor){visit, NULL, context});
}

tally_status tally_obj_remove_if(tally_table *table, tally_obj_visit_fn *pick, void *context,
                                 size_t *removed)
{
    table_check_kind(table, TALLY_OBJ, __func__);
    return tally_sweep(table, show, &(struct visitor){pick, NULL, context}, removed, __func__);
}

void *tally_obj_random(const tally_table *table)
{
    table_check_kind(table, TALLY_OBJ, __func__);
    uint64_t pair[2];
    return tally_walk_random(table, pair, __func__) ? as_pointer(pair[1]) : NULL;
}
