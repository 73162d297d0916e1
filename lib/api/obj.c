/* Objects. Each call has one body, which takes the hash and the name that the program used. */
#include <tally/obj.h>

#include "ops/batch.h"
#include "ops/bulk.h"
#include "ops/walk.h"
#include "ops/write_calls.h"

static ALWAYS_INLINE uint64_t hash_of(const tally_table *table, const void *key, const char *name)
{
    const struct policy *policy = table->policy;
    if (UNLIKELY(!policy->hash)) {
        table_check_kind(table, TALLY_OBJ, name);
        tally_misuse(name, "the table's options have no hash function, so use the _hashed calls");
    }
    return policy->hash(key, policy->context);
}

static ALWAYS_INLINE struct key obj_key(uint64_t hash, const void *key, const char *caller)
{
    return key_make(TALLY_OBJ, BY_MATCH, hash, key, 0, caller);
}

static void set_object_if_wanted(void **out, uint64_t value)
{
    if (out)
        *out = as_pointer(value);
}

/* ---- Reading ---- */

static OUT_OF_LINE void *get_slow(const tally_table *table, uint64_t hash, const void *data,
                                  const char *name)
{
    uint64_t object = 0;
    attempt_get(SLOW_PATH, table, obj_key(hash, data, name), &object);
    return as_pointer(object);
}

static ALWAYS_INLINE void *get_fast(enum mode mode, const tally_table *table, uint64_t hash,
                                    const void *data, const char *name)
{
    uint64_t object = 0;
    if (UNLIKELY(attempt_get(mode, table, obj_key(hash, data, name), &object) == RETRY))
        return get_slow(table, hash, data, name);
    return as_pointer(object);
}

static OUT_OF_LINE void *get_in_own_section(const tally_table *table, uint64_t hash,
                                            const void *data, const char *name)
{
    return get_fast(FAST_PATH, table, hash, data, name);
}

/* The object is borrowed, so most callers have a read section open already. */
static ALWAYS_INLINE void *get(const tally_table *table, uint64_t hash, const void *data,
                               const char *name)
{
    return thread_is_fast() && section_is_open()
               ? get_fast(NESTED_FAST_PATH, table, hash, data, name)
               : get_in_own_section(table, hash, data, name);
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
    tally_lookup_acquire(table, obj_key(hash, data, name), &object);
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

static ALWAYS_INLINE struct key batch_key(const tally_table *table, const void *keys, size_t i)
{
    const void *key = ((const void *const *)keys)[i];
    return obj_key(hash_of(table, key, "tally_obj_get_many"), key, NULL);
}

size_t tally_obj_get_many(const tally_table *table, const void *const *keys, size_t count,
                          void **objects)
{
    const struct key_batch batch = {GET_MANY,  TALLY_OBJ, BY_MATCH,          __func__,
                                    batch_key, keys,      .objects = objects};
    return lookup_many(table, batch, count);
}

void tally_obj_prefetch(const tally_table *table, const void *key)
{
    prefetch_key(table, obj_key(hash_of(table, key, __func__), key, __func__));
}

void tally_obj_prefetch_hashed(const tally_table *table, uint64_t hash)
{
    prefetch_key(table, obj_key(hash, NULL, __func__));
}

/* ---- Writing ---- */

static ALWAYS_INLINE tally_status add(tally_table *table, uint64_t hash, const void *data,
                                      void *object, void **existing, const char *name)
{
    uint64_t present = 0;
    const tally_status status =
        object ? write_key(ADD, table, obj_key(hash, data, name), as_bits(object), &present)
               : TALLY_INVALID;
    set_object_if_wanted(existing, status == TALLY_OK ? as_bits(object) : present);
    return status;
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
    uint64_t old = 0;
    const tally_status status =
        object ? write_key(PUT, table, obj_key(hash, data, name), as_bits(object), &old)
               : TALLY_INVALID;
    set_object_if_wanted(previous, old);
    return status;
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
    return write_update(table, obj_key(hash, data, updater.name),
                        (struct updater){.function = update_object, .context = &updater});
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

static ALWAYS_INLINE void *remove_key(tally_table *table, uint64_t hash, const void *data,
                                      enum fate fate, const char *name)
{
    uint64_t object = 0;
    write_remove(table, obj_key(hash, data, name), (struct removal){.fate = fate}, &object);
    return as_pointer(object);
}

void *tally_obj_remove(tally_table *table, const void *key)
{
    return remove_key(table, hash_of(table, key, __func__), key, RELEASED, __func__);
}

void *tally_obj_remove_hashed(tally_table *table, uint64_t hash, const void *key)
{
    return remove_key(table, hash, key, RELEASED, __func__);
}

void *tally_obj_steal(tally_table *table, const void *key)
{
    return remove_key(table, hash_of(table, key, __func__), key, STOLEN, __func__);
}

void *tally_obj_steal_hashed(tally_table *table, uint64_t hash, const void *key)
{
    return remove_key(table, hash, key, STOLEN, __func__);
}

static bool remove_exact(tally_table *table, uint64_t hash, const void *object, const char *name)
{
    const struct key key = key_make(TALLY_OBJ, BY_PAYLOAD, hash, object, 0, name);
    return write_remove_exact(table, key, as_bits(object));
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

tally_status tally_obj_each(const tally_table *table, tally_obj_visit_fn *visit, void *context)
{
    table_check_kind(table, TALLY_OBJ, __func__);
    return tally_walk_each(table, tally_walk_show_pointers,
                           &(struct pointer_visitor){visit, context}, __func__);
}

tally_status tally_obj_scan(const tally_table *table, tally_cursor *cursor,
                            tally_obj_visit_fn *visit, void *context)
{
    table_check_kind(table, TALLY_OBJ, __func__);
    return tally_walk_scan(table, cursor, tally_walk_show_pointers,
                           &(struct pointer_visitor){visit, context}, __func__);
}

struct hashed_visitor {
    tally_obj_hashed_visit_fn *visit;
    void *context;
};

static tally_status show_hashed(const struct entry *entries, size_t count, void *context)
{
    const struct hashed_visitor *visitor = context;
    size_t shown = 0;
    while (shown < count && visitor->visit(as_pointer(entries[shown].payload), entries[shown].word,
                                           visitor->context))
        shown++;
    return shown == count ? TALLY_MORE : TALLY_OK;
}

tally_status tally_obj_scan_hashed(const tally_table *table, tally_cursor *cursor,
                                   tally_obj_hashed_visit_fn *visit, void *context)
{
    table_check_kind(table, TALLY_OBJ, __func__);
    return tally_walk_scan(table, cursor, show_hashed, &(struct hashed_visitor){visit, context},
                           __func__);
}

tally_status tally_obj_remove_if(tally_table *table, tally_obj_visit_fn *pick, void *context,
                                 size_t *removed)
{
    table_check_kind(table, TALLY_OBJ, __func__);
    return tally_bulk_remove_if(table, tally_walk_show_pointers,
                                &(struct pointer_visitor){pick, context}, removed, __func__);
}

void *tally_obj_random(const tally_table *table)
{
    table_check_kind(table, TALLY_OBJ, __func__);
    struct entry entry;
    return tally_walk_random(table, &entry, __func__) ? as_pointer(entry.payload) : NULL;
}
