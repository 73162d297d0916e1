/* Preloaded into the benchmarks, this makes tally give the wrong answer that FAULT names, once in
 * a thousand calls. It sees only the calls that reach the library, and so not the inlined ones. */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <tally/map.h>

#define REAL(function) (__extension__(__typeof__(function) *) dlsym(RTLD_NEXT, #function))

static bool strikes(const char *fault)
{
    static _Thread_local unsigned calls;
    const char *chosen = getenv("FAULT");
    return chosen && strcmp(chosen, fault) == 0 && calls++ % 1000 == 0;
}

bool tally_u64_get(const tally_table *table, uint64_t key, uint64_t *value)
{
    const bool found = REAL(tally_u64_get)(table, key, value);
    if (found && strikes("wrong-value"))
        *value = ~*value;
    return found && !strikes("false-miss");
}

size_t tally_u64_get_many(const tally_table *table, const uint64_t *keys, size_t count,
                          uint64_t *values, bool *found)
{
    const size_t present = REAL(tally_u64_get_many)(table, keys, count, values, found);
    values[0] += strikes("wrong-batch");
    return present;
}

tally_status tally_u64_add(tally_table *table, uint64_t key, uint64_t value, uint64_t *existing)
{
    return strikes("lost-add") ? TALLY_OK : REAL(tally_u64_add)(table, key, value, existing);
}

tally_status tally_u64_put_many(tally_table *table, const uint64_t *keys, const uint64_t *values,
                                size_t count, size_t *done)
{
    return REAL(tally_u64_put_many)(table, keys, values, count - (count > 0 && strikes("lost-add")),
                                    done);
}

tally_status tally_u64_increment(tally_table *table, uint64_t key, int64_t amount, uint64_t *result)
{
    return strikes("lost-update") ? TALLY_EXISTS
                                  : REAL(tally_u64_increment)(table, key, amount, result);
}

tally_status tally_u64_increment_many(tally_table *table, const uint64_t *keys,
                                      const int64_t *amounts, size_t count, size_t *done)
{
    return REAL(tally_u64_increment_many)(table, keys, amounts,
                                          count - (count > 0 && strikes("lost-update")), done);
}

bool tally_str_remove(tally_table *table, const void *key, size_t length, uint64_t *previous)
{
    return strikes("false-remove") || REAL(tally_str_remove)(table, key, length, previous);
}

tally_status tally_str_increment(tally_table *table, const void *key, size_t length, int64_t amount,
                                 uint64_t *result)
{
    return strikes("lost-update") ? TALLY_EXISTS
                                  : REAL(tally_str_increment)(table, key, length, amount, result);
}

tally_status tally_map_add(tally_table *table, const void *key, const void *value, void *existing)
{
    return strikes("lost-add") ? TALLY_OK : REAL(tally_map_add)(table, key, value, existing);
}

tally_status tally_map_update(tally_table *table, const void *key, void *room,
                              tally_update_fn *function, void *context)
{
    return strikes("lost-update") ? TALLY_EXISTS
                                  : REAL(tally_map_update)(table, key, room, function, context);
}

void *tally_obj_remove_hashed(tally_table *table, uint64_t hash, const void *key)
{
    void *object = REAL(tally_obj_get_hashed)(table, hash, key);
    return object && strikes("leak") ? REAL(tally_obj_steal_hashed)(table, hash, key)
                                     : REAL(tally_obj_remove_hashed)(table, hash, key);
}
