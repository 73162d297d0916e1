/* Maps from a key type of your own to a value type of your own. typed.h includes this header.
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
 *
 *     typedef tally_action flows_update_fn(bool found, VALUE *value, void *context);
 *     typedef bool         flows_pick_fn  (KEY, const VALUE *value, void *context);
 *
 * Each has the contract of its namesake in u64.h. A value is read and written whole: a get sees all
 * of an update or none of it, and does not wait for one. Storing to a key that is present needs no
 * memory. An update function is given a copy, all zeros for an absent key, which takes effect only
 * with TALLY_STORE. remove_if spares an entry that anything has stored to since `pick` saw it.
 *
 * There are also flows_count(), flows_clear() and flows_free(). For any other call, such as
 * tally_reserve() or a report, flows_base() and flows_const_base() give the tally_table. */
#ifndef TALLY_MAP_H
#define TALLY_MAP_H

#include <tally/inline/map.h>
#include <tally/map_keys.h>

#define TALLY_MAP(prefix, key_type, value_type, hash, equal) \
    TALLY_TYPED_BEGIN                                        \
    TALLY_MAP_TYPES(prefix, key_type, value_type)            \
    TALLY_MAP_KEYS(prefix, hash, equal)                      \
    TALLY_TYPED_WHOLE_TABLE(prefix)                          \
    TALLY_MAP_CALLS(prefix)                                  \
    TALLY_MAP_WALKS(prefix)                                  \
    TALLY_TYPED_END                                          \
    struct prefix##_table

/* A loop over a map, as tally_u64_for_each(). It declares `key` and `value`, which are copies. */
/* NOLINTBEGIN(bugprone-macro-parentheses): it declares the arguments. */
#define tally_map_for_each(prefix, table, key, value)                 \
    TALLY_LOOP_BEGUN(key, prefix##_const_base(table), TALLY_MAP_KIND) \
    TALLY_MAP_VARIABLE(key, prefix##_key, key)                        \
    TALLY_MAP_VARIABLE(key, prefix##_value, value)                    \
    while (prefix##_tally_next(tally_begun_##key, &key, &value))
/* NOLINTEND(bugprone-macro-parentheses) */

#endif
