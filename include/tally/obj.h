/* Tables of the caller's objects, found by whatever key its `hash` and `match` understand.
 *
 * Each call has the contract of its namesake in u64.h, with NULL standing for "absent". The table
 * keeps an object's pointer and its hash, never the key, and the object's key must not change while
 * it is in the table. Objects that the calls return are borrowed: see tally_read_lock().
 *
 * `match` runs only when the whole hash agrees, and a resize never touches an object. So a program
 * whose own locks already serialise all calls for a hash, lookups included, may free an object as
 * soon as it has removed it, provided that the table has no release function and that no walk, scan
 * or random pick follows a pointer without those locks: see tally_obj_each_with_hash(). */
#ifndef TALLY_OBJ_H
#define TALLY_OBJ_H

#include <tally/loop.h>
#include <tally/table.h>

/* The options must have `match`. */
TALLY_API tally_table *tally_obj_new(const tally_options *options);
#define tally_obj_new(...) \
    tally_new_at(TALLY_OBJ, (__VA_ARGS__), sizeof(tally_options), TALLY_CALLER)

/* Hashes for your `hash` function, keyed with a secret, so they differ from one run of the program
 * to the next. They are not cryptographic, but no way is known to pick keys that crowd a chain. */
TALLY_API uint64_t tally_hash_bytes(const void *bytes, size_t length);
TALLY_API uint64_t tally_hash_cstr(const char *string);
TALLY_API uint64_t tally_hash_u64(uint64_t number);

/* ---- Reading ---- */

/* If the table owns its objects, call this in a read section and use the object only there. Outside
 * one, another thread's remove may free it at any moment. */
TALLY_API void *tally_obj_get(const tally_table *table, const void *key);
TALLY_API void *tally_obj_acquire(const tally_table *table, const void *key);

TALLY_API void tally_obj_prefetch(const tally_table *table, const void *key);

/* Sets every objects[i], and returns the number that are not NULL. */
TALLY_API size_t tally_obj_get_many(const tally_table *table, const void *const *keys, size_t count,
                                    void **objects);

/* ---- Writing ----
 *
 * `key` must be the object's key. A NULL object is TALLY_INVALID. */

/* Sets *existing to the object now in the table: this one, or with TALLY_EXISTS the one that was
 * already there. After a failure it is NULL. To keep that object, take a reference to it in a
 * read section around this call. */
TALLY_API tally_status tally_obj_add(tally_table *table, const void *key, void *object,
                                     void **existing);

/* Sets *previous to the object replaced, or to NULL. */
TALLY_API tally_status tally_obj_put(tally_table *table, const void *key, void *object,
                                     void **previous);

/* As tally_update_fn, with *object NULL if it is not `found`. Storing NULL stops the program. */
typedef tally_action tally_obj_update_fn(bool found, void **object, void *context);

TALLY_API tally_status tally_obj_update(tally_table *table, const void *key,
                                        tally_obj_update_fn *function, void *context);

/* Each returns the object that it removed. If the table releases it, that pointer may be followed
 * only inside a read section that was open before the call. */
TALLY_API void *tally_obj_remove(tally_table *table, const void *key);
TALLY_API void *tally_obj_steal(tally_table *table, const void *key);

/* Removes and releases the key's entry only if it is still this very object, and says if it did. */
TALLY_API bool tally_obj_remove_exact(tally_table *table, const void *key, const void *object);

/* ---- Walking ---- */

/* Declares `object` as void *. */
#define tally_obj_for_each(table, object) \
    TALLY_LOOP_OVER_OBJECTS(table, void, object, tally_hash_of_##object)

typedef bool tally_obj_visit_fn(void *object, void *context);

TALLY_API tally_status tally_obj_each(const tally_table *table, tally_obj_visit_fn *visit,
                                      void *context);
TALLY_API tally_status tally_obj_scan(const tally_table *table, tally_cursor *cursor,
                                      tally_obj_visit_fn *visit, void *context);
TALLY_API tally_status tally_obj_remove_if(tally_table *table, tally_obj_visit_fn *pick,
                                           void *context, size_t *removed);
TALLY_API void *tally_obj_random(const tally_table *table);

/* ---- The same calls for a caller that already has what `hash` would return for the key ---- */

TALLY_API void *tally_obj_get_hashed(const tally_table *table, uint64_t hash, const void *key);
TALLY_API void *tally_obj_acquire_hashed(const tally_table *table, uint64_t hash, const void *key);
TALLY_API void tally_obj_prefetch_hashed(const tally_table *table, uint64_t hash);
TALLY_API tally_status tally_obj_add_hashed(tally_table *table, uint64_t hash, const void *key,
                                            void *object, void **existing);
TALLY_API tally_status tally_obj_put_hashed(tally_table *table, uint64_t hash, const void *key,
                                            void *object, void **previous);
TALLY_API tally_status tally_obj_update_hashed(tally_table *table, uint64_t hash, const void *key,
                                               tally_obj_update_fn *function, void *context);
TALLY_API void *tally_obj_remove_hashed(tally_table *table, uint64_t hash, const void *key);
TALLY_API void *tally_obj_steal_hashed(tally_table *table, uint64_t hash, const void *key);
TALLY_API bool tally_obj_remove_exact_hashed(tally_table *table, uint64_t hash, const void *object);

/* Visits each object that has this hash, without reading any, until `visit` returns false. It fails
 * only as a walk does. A program that holds its own lock for the hash is shown just the objects
 * that are in the table, and may follow them. */
TALLY_API tally_status tally_obj_each_with_hash(const tally_table *table, uint64_t hash,
                                                tally_obj_visit_fn *visit, void *context);

/* Walks that also give each object's hash, as a uint64_t. They do not read the object. If the
 * program frees objects under locks of its own, the pointer may be stale: take the lock for the
 * hash, and then call tally_obj_each_with_hash(). docs/objects.md has an example. */
typedef bool tally_obj_hashed_visit_fn(void *object, uint64_t hash, void *context);

#define tally_obj_for_each_hashed(table, object, hash) \
    TALLY_LOOP_OVER_OBJECTS(table, void, object, hash)
TALLY_API tally_status tally_obj_scan_hashed(const tally_table *table, tally_cursor *cursor,
                                             tally_obj_hashed_visit_fn *visit, void *context);

#endif
