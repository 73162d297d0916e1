/* Maps and sets of your own types. typed.h includes this header.
 *
 *     TALLY_MAP(flows, struct tuple, struct counters, hash_tuple, same_tuple);
 *
 *     flows_table *table = tally_typed_new(flows, NULL);
 *     flows_put(table, tuple, (struct counters){.packets = 1}, NULL);
 *     struct counters counters;
 *     if (flows_get(table, tuple, &counters))
 *         ...
 *
 * The table stores copies and hands out copies, so there is nothing to allocate, release or borrow.
 * The two types must be safe to copy with memcpy(), and neither may be an array: put that in a
 * struct. The last two arguments are functions or macros, yours or those of map_keys.h:
 *
 *     uint64_t hash (struct tuple key);                 any bits may vary: the table mixes them
 *     bool     equal(struct tuple a, struct tuple b);   equal keys must give equal hashes
 *
 * Keys are compared only through those, or with a ready-made pair as bytes. They run on several
 * threads at once, with no lock held. A key that is not equal to itself, such as one with a NaN, is
 * never found, and a call that would store it returns TALLY_INVALID. If the functions follow a
 * pointer in the key, free what it points to with tally_defer(). The declaration goes outside any
 * function, in a header if you like, and gives these calls:
 *
 *     bool         flows_get      (const flows_table *, KEY, VALUE *value);
 *     void         flows_prefetch (const flows_table *, KEY);
 *     tally_status flows_add      (flows_table *, KEY, VALUE, VALUE *existing);
 *     tally_status flows_put      (flows_table *, KEY, VALUE, VALUE *previous);
 *     tally_status flows_update   (flows_table *, KEY, flows_update_fn *, void *context);
 *     bool         flows_remove   (flows_table *, KEY, VALUE *previous);
 *     tally_status flows_remove_if(flows_table *, flows_pick_fn *, void *context, size_t *removed);
 *     tally_status flows_scan     (const flows_table *, tally_cursor *, flows_pick_fn *visit,
 *                                  void *context);
 *     size_t       flows_get_many (const flows_table *, const KEY *keys, size_t count,
 *                                  VALUE *values, bool *found);
 *     tally_status flows_update_many(flows_table *, const KEY *keys, size_t count,
 *                      tally_action (*function)(bool found, VALUE *, size_t index, void *context),
 *                      void *context, size_t *done);
 *
 *     typedef tally_action flows_update_fn(bool found, VALUE *value, void *context);
 *     typedef bool         flows_pick_fn  (KEY, const VALUE *value, void *context);
 *
 * Each has the contract of its namesake in u64.h. A value is read and written whole: a get sees all
 * of an update or none of it, and does not wait for one. Storing to a key that is present needs no
 * memory. An update function is given a copy, all zeros for an absent key, which takes effect only
 * with TALLY_STORE. remove_if spares an entry that anything has stored to since `pick` saw it.
 * update_many updates each key in order, and tells the function the key's index. It returns, and
 * sets *done, as tally_u64_put_many() does.
 *
 * There are also flows_count(), flows_clear() and flows_free(). For any other call, such as
 * tally_reserve() or a report, flows_base() and flows_const_base() give the tally_table. */
#ifndef TALLY_MAP_H
#define TALLY_MAP_H

#include <tally/inline/map.h>
#include <tally/map_keys.h>

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types, and names to declare. */

#define TALLY_MAP(prefix, key_type, value_type, hash, equal)                                \
    TALLY_TYPED_BEGIN                                                                       \
    TALLY_MAP_TYPES(prefix, key_type, value_type)                                           \
    TALLY_MAP_KEYS(prefix, hash, equal, sizeof(prefix##_value))                             \
    TALLY_MAP_CALLS(prefix, prefix)                                                         \
    TALLY_MAP_GET_MANY(prefix, prefix)                                                      \
    TALLY_MAP_UPDATE_MANY(prefix)                                                           \
    TALLY_MAP_WALKS(prefix, (prefix##_key key, const prefix##_value *value, void *context), \
                    (key, value, context))                                                  \
    TALLY_TYPED_END                                                                         \
    struct prefix##_table

/* A loop over a map, as tally_u64_for_each(). It declares `key` and `value`, which are copies. */
#define tally_map_for_each(prefix, table, key, value)           \
    TALLY_LOOP(key, prefix##_const_base(table), TALLY_MAP_KIND) \
    TALLY_MAP_VARIABLE(key, prefix##_key, key)                  \
    TALLY_MAP_VARIABLE(key, prefix##_value, value)              \
    while (prefix##_tally_next(&tally_state_##key, &tally_place_##key, &key, &value))

/* ---- Sets ----
 *
 *     TALLY_SET(ids, uint64_t, tally_map_hash_integer, tally_map_equal_integer);
 *
 * A map with no values, and no memory for any. Reports call it a map. It has these calls, and a
 * map's _count, _clear, _free, _base and _const_base:
 *
 *     tally_status ids_add      (ids_table *, KEY);           TALLY_EXISTS if it was present
 *     bool         ids_has      (const ids_table *, KEY);
 *     void         ids_prefetch (const ids_table *, KEY);
 *     bool         ids_remove   (ids_table *, KEY);
 *     tally_status ids_add_many (ids_table *, const KEY *keys, size_t count, bool *added,
 *                                size_t *done);
 *     size_t       ids_has_many (const ids_table *, const KEY *keys, size_t count, bool *found);
 *     tally_status ids_remove_if(ids_table *, ids_pick_fn *, void *context, size_t *removed);
 *     tally_status ids_scan     (const ids_table *, tally_cursor *, ids_pick_fn *visit,
 *                                void *context);
 *
 *     typedef bool ids_pick_fn(KEY, void *context);
 *
 * add_many returns, and sets *done, as tally_u64_put_many() does. For each of those keys it sets
 * added[i] to whether the key was new, which is true just once however many threads add it. */
#define TALLY_SET(prefix, key_type, hash, equal)                               \
    TALLY_TYPED_BEGIN                                                          \
    TALLY_MAP_TYPES(prefix, key_type, uint64_t)                                \
    TALLY_MAP_KEYS(prefix, hash, equal, 0)                                     \
    TALLY_SET_CALLS(prefix)                                                    \
    TALLY_SET_BATCHES(prefix)                                                  \
    TALLY_MAP_WALKS(prefix, (prefix##_key key, void *context), (key, context)) \
    TALLY_TYPED_END                                                            \
    struct prefix##_table

/* It declares `key`, which is a copy. */
#define tally_set_for_each(prefix, table, key)                  \
    TALLY_LOOP(key, prefix##_const_base(table), TALLY_MAP_KIND) \
    TALLY_MAP_VARIABLE(key, prefix##_key, key)                  \
    while (prefix##_tally_next(&tally_state_##key, &tally_place_##key, &key, TALLY_TYPED_NULL))

/* ---- Maps from strings ----
 *
 *     TALLY_STR_MAP(stations, struct summary);
 *
 *     stations_put(table, name, strlen(name), summary, NULL);
 *
 * The table copies each key, and the keys are as in str.h: any bytes, and borrowed when a walk
 * hands them out. The calls are a map's, but for the two batches. Each has `const void *key, size_t
 * length` in place of KEY, and so does stations_pick_fn. */
#define TALLY_STR_MAP(prefix, value_type)                    \
    TALLY_TYPED_BEGIN                                        \
    TALLY_MAP_TYPES(prefix, struct tally_string, value_type) \
    TALLY_STR_MAP_KEYS(prefix)                               \
    TALLY_STR_MAP_CALLS(prefix)                              \
    TALLY_STR_MAP_WALKS(prefix)                              \
    TALLY_TYPED_END                                          \
    struct prefix##_table

/* It declares `key` as const char *, `length` as size_t, and `value`, which is a copy. */
#define tally_str_map_for_each(prefix, table, key, length, value) \
    TALLY_LOOP(key, prefix##_const_base(table), TALLY_MAP_KIND)   \
    TALLY_LOOP_WITH(key, const char *key = TALLY_LOOP_NULL)       \
    TALLY_LOOP_WITH(key, size_t length = 0)                       \
    TALLY_MAP_VARIABLE(key, prefix##_value, value)                \
    while (                                                       \
        prefix##_tally_next_string(&tally_state_##key, &tally_place_##key, &key, &length, &value))

/* NOLINTEND(bugprone-macro-parentheses) */

#endif
