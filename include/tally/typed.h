/* Tables of your own types. tally.h does not include this header.
 *
 * TALLY_MAP, TALLY_SET and TALLY_STR_MAP, in map.h, declare tables that store copies. TALLY_TYPED
 * declares typed wrappers for a table of objects:
 *
 *     TALLY_TYPED(users, struct user, const char *, .hash = tally_typed_hash_cstr,
 *                 .match = user_has_name, .release = user_free);
 *
 *     users_table *users = tally_typed_new(users, &(tally_options){.name = "users"});
 *     users_add(users, user->name, user, NULL);
 *     struct user *found = users_get(users, "ada");
 *
 * For each tally_obj_CALL of obj.h there is then a users_CALL with the same contract. It takes a
 * users_table, a struct user * for each object, and the key by value: a pointer, an integer or a
 * small struct. There are also users_free(), users_count() and users_clear(). For any other call,
 * users_base() and users_const_base() give the tally_table.
 *
 * After the key's type come the functions of tally_options, typed. Only `match` is required.
 *
 *     uint64_t hash   (const char *key, void *context);
 *     bool     match  (const struct user *object, const char *key, void *context);
 *     void     release(struct user *object, void *context);
 *     bool     acquire(struct user *object, void *context);
 *     size_t   size   (const struct user *object, void *context);
 *
 * C++17 cannot name them, so give all five in that order, with nullptr for those you do not want.
 * The declaration may go in a header, and a table may pass between the files that include it. */
#ifndef TALLY_TYPED_H
#define TALLY_TYPED_H

#include <errno.h>
#include <tally/map.h>
#include <tally/wrappers.h>

#define TALLY_TYPED(prefix, object_type, key_type, ...) \
    TALLY_TYPED_BEGIN                                   \
    TALLY_TYPED_TYPES(prefix, object_type, key_type)    \
    TALLY_TYPED_CALLBACKS(prefix, __VA_ARGS__)          \
    TALLY_TYPED_TABLE(prefix)                           \
    TALLY_TYPED_READING(prefix)                         \
    TALLY_TYPED_WRITING(prefix)                         \
    TALLY_TYPED_WALKING(prefix)                         \
    TALLY_TYPED_END                                     \
    struct prefix##_table

/* A loop over a PREFIX_table, as tally_u64_for_each(), where `object` has its own type. */
#define tally_typed_for_each(prefix, table, object)                              \
    TALLY_LOOP_OVER_OBJECTS(prefix##_const_base(table), prefix##_object, object, \
                            tally_hash_of_##object)

/* Ready-made `hash` functions for keys of type const char * and uint64_t. */
static inline uint64_t tally_typed_hash_cstr(const char *key, void *context)
{
    (void)context;
    return tally_hash_cstr(key);
}

static inline uint64_t tally_typed_hash_u64(uint64_t key, void *context)
{
    (void)context;
    return tally_hash_u64(key);
}

/* ---- How it works. A program needs nothing from here on. ----
 *
 * The untyped key is the address of the wrapper's `key` argument. The library calls PREFIX_call_*
 * functions of exactly the types it expects, and they call the program's. One with nothing to
 * call is never used; its test for that is for static analysers, and compiles to nothing. */

/* Keys that PREFIX_get_many() passes on at a time. */
#define TALLY_TYPED_BATCH 64

static inline tally_table *tally_typed_new_at(const tally_options *given, tally_hash_fn *hash,
                                              tally_match_fn *match, tally_release_fn *release,
                                              tally_acquire_fn *acquire, tally_size_fn *size,
                                              const char *function, const char *file, int line)
{
    static tally_options defaults;
    tally_options options = given ? *given : defaults;
    if (options.hash || options.match || options.release || options.acquire || options.size) {
        errno = EINVAL;
        return TALLY_TYPED_NULL;
    }
    options.hash = hash;
    options.match = match;
    options.release = release;
    options.acquire = acquire;
    options.size = size;
    return tally_new_at(TALLY_OBJ, &options, sizeof options, function, file, line);
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and parts of names. */

#define TALLY_TYPED_TYPES(P, object_type, key_type)                                     \
    typedef struct P##_table P##_table;                                                 \
    typedef object_type P##_object;                                                     \
    typedef key_type P##_key;                                                           \
    typedef tally_action P##_update_fn(bool found, P##_object **object, void *context); \
    typedef bool P##_visit_fn(P##_object *object, void *context);                       \
    typedef bool P##_hashed_visit_fn(P##_object *object, uint64_t hash, void *context); \
    struct P##_hashed_visitor {                                                         \
        P##_hashed_visit_fn *visit;                                                     \
        void *context;                                                                  \
    };                                                                                  \
    struct P##_updater {                                                                \
        P##_update_fn *function;                                                        \
        void *context;                                                                  \
    };                                                                                  \
    struct P##_visitor {                                                                \
        P##_visit_fn *visit;                                                            \
        void *context;                                                                  \
    };                                                                                  \
    TALLY_TYPED_FN P##_object *P##_as_object(void *object)                              \
    {                                                                                   \
        return TALLY_TYPED_CAST(P##_object *, object);                                  \
    }                                                                                   \
    TALLY_TYPED_FN tally_status P##_hand_over(tally_status status, void *const *object, \
                                              P##_object **out)                         \
    {                                                                                   \
        if (out)                                                                        \
            *out = P##_as_object(*object);                                              \
        return status;                                                                  \
    }

#define TALLY_TYPED_CALLBACKS(P, ...)                                                          \
    static const struct P##_callbacks {                                                        \
        uint64_t (*hash)(P##_key key, void *context);                                          \
        bool (*match)(const P##_object *object, P##_key key, void *context);                   \
        void (*release)(P##_object * object, void *context);                                   \
        bool (*acquire)(P##_object * object, void *context);                                   \
        size_t (*size)(const P##_object *object, void *context);                               \
    } P##_functions = {__VA_ARGS__};                                                           \
    TALLY_TYPED_FN uint64_t P##_call_hash(const void *key, void *context)                      \
    {                                                                                          \
        return P##_functions.hash                                                              \
                   ? P##_functions.hash(*TALLY_TYPED_CAST(const P##_key *, key), context)      \
                   : 0;                                                                        \
    }                                                                                          \
    TALLY_TYPED_FN bool P##_call_match(const void *object, const void *key, void *context)     \
    {                                                                                          \
        return P##_functions.match &&                                                          \
               P##_functions.match(TALLY_TYPED_CAST(const P##_object *, object),               \
                                   *TALLY_TYPED_CAST(const P##_key *, key), context);          \
    }                                                                                          \
    TALLY_TYPED_FN void P##_call_release(void *object, void *context)                          \
    {                                                                                          \
        if (P##_functions.release)                                                             \
            P##_functions.release(P##_as_object(object), context);                             \
    }                                                                                          \
    TALLY_TYPED_FN bool P##_call_acquire(void *object, void *context)                          \
    {                                                                                          \
        return P##_functions.acquire && P##_functions.acquire(P##_as_object(object), context); \
    }                                                                                          \
    TALLY_TYPED_FN size_t P##_call_size(const void *object, void *context)                     \
    {                                                                                          \
        return P##_functions.size                                                              \
                   ? P##_functions.size(TALLY_TYPED_CAST(const P##_object *, object), context) \
                   : 0;                                                                        \
    }                                                                                          \
    TALLY_TYPED_FN tally_action P##_call_update(bool found, void **object, void *context)      \
    {                                                                                          \
        const struct P##_updater *updater = TALLY_TYPED_CAST(struct P##_updater *, context);   \
        P##_object *typed = P##_as_object(*object);                                            \
        const tally_action action = updater->function(found, &typed, updater->context);        \
        *object = typed;                                                                       \
        return action;                                                                         \
    }                                                                                          \
    TALLY_TYPED_FN bool P##_call_hashed_visit(void *object, uint64_t hash, void *context)      \
    {                                                                                          \
        const struct P##_hashed_visitor *visitor =                                             \
            TALLY_TYPED_CAST(struct P##_hashed_visitor *, context);                            \
        return visitor->visit(P##_as_object(object), hash, visitor->context);                  \
    }                                                                                          \
    TALLY_TYPED_FN bool P##_call_visit(void *object, void *context)                            \
    {                                                                                          \
        const struct P##_visitor *visitor = TALLY_TYPED_CAST(struct P##_visitor *, context);   \
        return visitor->visit(P##_as_object(object), visitor->context);                        \
    }

#define TALLY_TYPED_IF_GIVEN(P, name) (P##_functions.name ? P##_call_##name : TALLY_TYPED_NULL)

#define TALLY_TYPED_TABLE(P)                                                                     \
    TALLY_TYPED_FN P##_table *P##_new_at(const tally_options *options, const char *function,     \
                                         const char *file, int line)                             \
    {                                                                                            \
        return TALLY_TYPED_CAST(                                                                 \
            P##_table *,                                                                         \
            tally_typed_new_at(options, TALLY_TYPED_IF_GIVEN(P, hash),                           \
                               TALLY_TYPED_IF_GIVEN(P, match), TALLY_TYPED_IF_GIVEN(P, release), \
                               TALLY_TYPED_IF_GIVEN(P, acquire), TALLY_TYPED_IF_GIVEN(P, size),  \
                               function, file, line));                                           \
    }                                                                                            \
    TALLY_TYPED_WHOLE_TABLE(P)

#define TALLY_TYPED_READING(P)                                                                    \
    TALLY_TYPED_FN P##_object *P##_get(const P##_table *table, P##_key key)                       \
    {                                                                                             \
        return P##_as_object(tally_obj_get(P##_const_base(table), &key));                         \
    }                                                                                             \
    TALLY_TYPED_FN P##_object *P##_get_hashed(const P##_table *table, uint64_t hash, P##_key key) \
    {                                                                                             \
        return P##_as_object(tally_obj_get_hashed(P##_const_base(table), hash, &key));            \
    }                                                                                             \
    TALLY_TYPED_FN P##_object *P##_acquire(const P##_table *table, P##_key key)                   \
    {                                                                                             \
        return P##_as_object(tally_obj_acquire(P##_const_base(table), &key));                     \
    }                                                                                             \
    TALLY_TYPED_FN P##_object *P##_acquire_hashed(const P##_table *table, uint64_t hash,          \
                                                  P##_key key)                                    \
    {                                                                                             \
        return P##_as_object(tally_obj_acquire_hashed(P##_const_base(table), hash, &key));        \
    }                                                                                             \
    TALLY_TYPED_FN void P##_prefetch(const P##_table *table, P##_key key)                         \
    {                                                                                             \
        tally_obj_prefetch(P##_const_base(table), &key);                                          \
    }                                                                                             \
    TALLY_TYPED_FN void P##_prefetch_hashed(const P##_table *table, uint64_t hash)                \
    {                                                                                             \
        tally_obj_prefetch_hashed(P##_const_base(table), hash);                                   \
    }                                                                                             \
    TALLY_TYPED_FN size_t P##_get_many(const P##_table *table, const P##_key *keys, size_t count, \
                                       P##_object **objects)                                      \
    {                                                                                             \
        size_t hits = 0;                                                                          \
        for (size_t done = 0; done < count; done += TALLY_TYPED_BATCH) {                          \
            const void *addresses[TALLY_TYPED_BATCH];                                             \
            void *found[TALLY_TYPED_BATCH];                                                       \
            size_t batch = 0;                                                                     \
            for (; batch < TALLY_TYPED_BATCH && done + batch < count; batch++)                    \
                addresses[batch] = &keys[done + batch];                                           \
            hits += tally_obj_get_many(P##_const_base(table), addresses, batch, found);           \
            for (size_t i = 0; objects && i < batch; i++)                                         \
                objects[done + i] = P##_as_object(found[i]);                                      \
        }                                                                                         \
        return hits;                                                                              \
    }

#define TALLY_TYPED_WRITING(P)                                                                     \
    TALLY_TYPED_FN tally_status P##_add(P##_table *table, P##_key key, P##_object *object,         \
                                        P##_object **existing)                                     \
    {                                                                                              \
        void *out;                                                                                 \
        return P##_hand_over(tally_obj_add(P##_base(table), &key, object, &out), &out, existing);  \
    }                                                                                              \
    TALLY_TYPED_FN tally_status P##_add_hashed(P##_table *table, uint64_t hash, P##_key key,       \
                                               P##_object *object, P##_object **existing)          \
    {                                                                                              \
        void *out;                                                                                 \
        return P##_hand_over(tally_obj_add_hashed(P##_base(table), hash, &key, object, &out),      \
                             &out, existing);                                                      \
    }                                                                                              \
    TALLY_TYPED_FN tally_status P##_put(P##_table *table, P##_key key, P##_object *object,         \
                                        P##_object **previous)                                     \
    {                                                                                              \
        void *out;                                                                                 \
        return P##_hand_over(tally_obj_put(P##_base(table), &key, object, &out), &out, previous);  \
    }                                                                                              \
    TALLY_TYPED_FN tally_status P##_put_hashed(P##_table *table, uint64_t hash, P##_key key,       \
                                               P##_object *object, P##_object **previous)          \
    {                                                                                              \
        void *out;                                                                                 \
        return P##_hand_over(tally_obj_put_hashed(P##_base(table), hash, &key, object, &out),      \
                             &out, previous);                                                      \
    }                                                                                              \
    TALLY_TYPED_FN tally_status P##_update(P##_table *table, P##_key key, P##_update_fn *function, \
                                           void *context)                                          \
    {                                                                                              \
        struct P##_updater updater = {function, context};                                          \
        return tally_obj_update(P##_base(table), &key, P##_call_update, &updater);                 \
    }                                                                                              \
    TALLY_TYPED_FN tally_status P##_update_hashed(P##_table *table, uint64_t hash, P##_key key,    \
                                                  P##_update_fn *function, void *context)          \
    {                                                                                              \
        struct P##_updater updater = {function, context};                                          \
        return tally_obj_update_hashed(P##_base(table), hash, &key, P##_call_update, &updater);    \
    }                                                                                              \
    TALLY_TYPED_FN P##_object *P##_remove(P##_table *table, P##_key key)                           \
    {                                                                                              \
        return P##_as_object(tally_obj_remove(P##_base(table), &key));                             \
    }                                                                                              \
    TALLY_TYPED_FN P##_object *P##_remove_hashed(P##_table *table, uint64_t hash, P##_key key)     \
    {                                                                                              \
        return P##_as_object(tally_obj_remove_hashed(P##_base(table), hash, &key));                \
    }                                                                                              \
    TALLY_TYPED_FN P##_object *P##_steal(P##_table *table, P##_key key)                            \
    {                                                                                              \
        return P##_as_object(tally_obj_steal(P##_base(table), &key));                              \
    }                                                                                              \
    TALLY_TYPED_FN P##_object *P##_steal_hashed(P##_table *table, uint64_t hash, P##_key key)      \
    {                                                                                              \
        return P##_as_object(tally_obj_steal_hashed(P##_base(table), hash, &key));                 \
    }                                                                                              \
    TALLY_TYPED_FN bool P##_remove_exact(P##_table *table, P##_key key, const P##_object *object)  \
    {                                                                                              \
        return tally_obj_remove_exact(P##_base(table), &key, object);                              \
    }                                                                                              \
    TALLY_TYPED_FN bool P##_remove_exact_hashed(P##_table *table, uint64_t hash,                   \
                                                const P##_object *object)                          \
    {                                                                                              \
        return tally_obj_remove_exact_hashed(P##_base(table), hash, object);                       \
    }

#define TALLY_TYPED_WALKING(P)                                                                     \
    TALLY_TYPED_FN tally_status P##_each(const P##_table *table, P##_visit_fn *visit,              \
                                         void *context)                                            \
    {                                                                                              \
        struct P##_visitor visitor = {visit, context};                                             \
        return tally_obj_each(P##_const_base(table), P##_call_visit, &visitor);                    \
    }                                                                                              \
    TALLY_TYPED_FN tally_status P##_each_with_hash(const P##_table *table, uint64_t hash,          \
                                                   P##_visit_fn *visit, void *context)             \
    {                                                                                              \
        struct P##_visitor visitor = {visit, context};                                             \
        return tally_obj_each_with_hash(P##_const_base(table), hash, P##_call_visit, &visitor);    \
    }                                                                                              \
    TALLY_TYPED_FN tally_status P##_scan(const P##_table *table, tally_cursor *cursor,             \
                                         P##_visit_fn *visit, void *context)                       \
    {                                                                                              \
        struct P##_visitor visitor = {visit, context};                                             \
        return tally_obj_scan(P##_const_base(table), cursor, P##_call_visit, &visitor);            \
    }                                                                                              \
    TALLY_TYPED_FN tally_status P##_scan_hashed(const P##_table *table, tally_cursor *cursor,      \
                                                P##_hashed_visit_fn *visit, void *context)         \
    {                                                                                              \
        struct P##_hashed_visitor visitor = {visit, context};                                      \
        return tally_obj_scan_hashed(P##_const_base(table), cursor, P##_call_hashed_visit,         \
                                     &visitor);                                                    \
    }                                                                                              \
    TALLY_TYPED_FN tally_status P##_remove_if(P##_table *table, P##_visit_fn *pick, void *context, \
                                              size_t *removed)                                     \
    {                                                                                              \
        struct P##_visitor visitor = {pick, context};                                              \
        return tally_obj_remove_if(P##_base(table), P##_call_visit, &visitor, removed);            \
    }                                                                                              \
    TALLY_TYPED_FN P##_object *P##_random(const P##_table *table)                                  \
    {                                                                                              \
        return P##_as_object(tally_obj_random(P##_const_base(table)));                             \
    }

/* NOLINTEND(bugprone-macro-parentheses) */

#endif
