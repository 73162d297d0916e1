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
 * Keys are compared through those and in no other way. They run on several threads at once, with no
 * lock held, and an `equal` that tells a key from itself, as strcmp() would, stops the program. If
 * they follow a pointer in the key, free what it points to with tally_defer(). The declaration goes
 * outside any function, in a header if you like, and gives these calls:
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

#include <tally/map_keys.h>
#include <tally/wrappers.h>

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
#define tally_map_for_each(prefix, table, key, value)                                              \
    TALLY_LOOP(key, prefix##_const_base(table), TALLY_MAP_KIND)                                    \
    TALLY_MAP_VARIABLE(key, prefix##_key, key)                                                     \
    TALLY_MAP_VARIABLE(key, prefix##_value, value)                                                 \
    while (prefix##_tally_loop_next(tally_over_##key, &tally_state_##key, &tally_span_##key, &key, \
                                    &value))
/* NOLINTEND(bugprone-macro-parentheses) */

/* ---- How it works. A program needs nothing from here on. ----
 *
 * The library knows only sizes. It takes a key by its address, with its hash, and a value by the
 * address of a buffer of whole 64-bit words. It aligns the keys that it keeps to 8, so one
 * of a type that needs more is copied before the program sees it. */

typedef struct tally_map_type {
    size_t key_size, value_size;
    tally_hash_fn *hash;
    tally_match_fn *equal;
} tally_map_type;

typedef tally_action tally_map_update_fn(bool found, void *value, void *context);

TALLY_API tally_table *tally_map_new_at(const tally_map_type *type, const tally_options *options,
                                        size_t options_size, const char *function, const char *file,
                                        int line);
TALLY_API bool tally_map_get(const tally_table *table, uint64_t hash, const void *key, void *value);
TALLY_API void tally_map_prefetch(const tally_table *table, uint64_t hash);
TALLY_API tally_status tally_map_add(tally_table *table, uint64_t hash, const void *key,
                                     const void *value, void *existing);
TALLY_API tally_status tally_map_put(tally_table *table, uint64_t hash, const void *key,
                                     const void *value, void *previous);
TALLY_API tally_status tally_map_update(tally_table *table, uint64_t hash, const void *key,
                                        void *value, tally_map_update_fn *function, void *context);
TALLY_API bool tally_map_remove(tally_table *table, uint64_t hash, const void *key, void *previous);

/* A walk shows each entry as an object. tally_map_read() copies its value and returns its key. */
TALLY_API tally_status tally_map_remove_if(tally_table *table, tally_obj_visit_fn *pick,
                                           void *context, size_t *removed);
TALLY_API const void *tally_map_read(const tally_table *table, const void *entry, void *value);

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and names. */
#ifdef __cplusplus
/* A variable that needs no default constructor. */
extern "C++" template <class Type> union tally_map_unset {
    Type content;
    tally_map_unset() {}
};
#define TALLY_MAP_VARIABLE(loop, type, name)                           \
    TALLY_LOOP_WITH(loop, tally_map_unset<type> tally_room_for_##name) \
    TALLY_LOOP_WITH(loop, type &name = tally_room_for_##name.content)
#define TALLY_MAP_IS_PLAIN(type) __is_trivially_copyable(type)
#define TALLY_MAP_UNSET(name) \
    name() {}
#else
#define TALLY_MAP_IS_PLAIN(type) 1
#define TALLY_MAP_UNSET(name)
#define TALLY_MAP_VARIABLE(loop, type, name) TALLY_LOOP_WITH(loop, type name)
#endif
/* NOLINTEND(bugprone-macro-parentheses) */

/* memcpy(), without the warning that C++ compilers give for a type that has a constructor. */
static inline void tally_map_copy(void *to, const void *from, size_t size)
{
    memcpy(to, from, size);
}

/* NOLINTBEGIN(bugprone-macro-parentheses,bugprone-sizeof-expression): the arguments are types. */

/* The third and fourth typedefs are there for the error that they give. */
#define TALLY_MAP_TYPES(P, key_type, value_type)                                         \
    typedef __typeof__(key_type) P##_key;                                                \
    typedef __typeof__(value_type) P##_value;                                            \
    typedef P##_key P##_needs_a_struct_around_an_array_key(void);                        \
    typedef P##_value P##_needs_a_struct_around_an_array_value(void);                    \
    TALLY_MAP_ASSERT(TALLY_MAP_IS_PLAIN(P##_key) && TALLY_MAP_IS_PLAIN(P##_value),       \
                     "the key and the value of a TALLY_MAP must be trivially copyable"); \
    typedef struct P##_table P##_table;                                                  \
    typedef tally_action P##_update_fn(bool found, P##_value *value, void *context);     \
    typedef bool P##_pick_fn(P##_key key, const P##_value *value, void *context);        \
    union P##_tally_key_buffer {                                                         \
        P##_key key;                                                                     \
        TALLY_MAP_UNSET(P##_tally_key_buffer)                                            \
    };                                                                                   \
    union P##_tally_buffer {                                                             \
        P##_value value;                                                                 \
        uint64_t words[sizeof(P##_value) / 8 + 1];                                       \
        TALLY_MAP_UNSET(P##_tally_buffer)                                                \
    };                                                                                   \
    struct P##_tally_updater {                                                           \
        P##_update_fn *function;                                                         \
        void *context;                                                                   \
    };                                                                                   \
    struct P##_tally_picker {                                                            \
        const tally_table *table;                                                        \
        P##_pick_fn *pick;                                                               \
        void *context;                                                                   \
    };

/* Were a key narrowed on its way into `equal`, two keys could pass for one. */
#define TALLY_MAP_KEYS(P, hash, equal)                                                           \
    _Pragma("GCC diagnostic push") _Pragma("GCC diagnostic error \"-Wconversion\"")              \
        _Pragma("GCC diagnostic ignored \"-Wsign-conversion\"")                                  \
            TALLY_LOOP_FN const P##_key *P##_tally_aligned(const void *key,                      \
                                                           union P##_tally_key_buffer *copy)     \
    {                                                                                            \
        if (__alignof__(P##_key) <= 8)                                                           \
            return TALLY_TYPED_CAST(const P##_key *, key);                                       \
        tally_map_copy(copy, key, sizeof(P##_key));                                              \
        return &copy->key;                                                                       \
    }                                                                                            \
    TALLY_LOOP_FN uint64_t P##_tally_hash_key(P##_key tally_key)                                 \
    {                                                                                            \
        return hash(tally_key);                                                                  \
    }                                                                                            \
    TALLY_TYPED_FN uint64_t P##_tally_call_hash(const void *tally_key, void *tally_context)      \
    {                                                                                            \
        union P##_tally_key_buffer tally_copy;                                                   \
        (void)tally_context;                                                                     \
        return P##_tally_hash_key(*P##_tally_aligned(tally_key, &tally_copy));                   \
    }                                                                                            \
    TALLY_TYPED_FN bool P##_tally_call_equal(const void *tally_stored, const void *tally_sought, \
                                             void *tally_context)                                \
    {                                                                                            \
        union P##_tally_key_buffer tally_copies[2];                                              \
        const P##_key *tally_a = P##_tally_aligned(tally_stored, &tally_copies[0]);              \
        const P##_key *tally_b = P##_tally_aligned(tally_sought, &tally_copies[1]);              \
        (void)tally_context;                                                                     \
        return equal((*tally_a), (*tally_b));                                                    \
    }                                                                                            \
    _Pragma("GCC diagnostic pop")

/* The library gets a copy of the key, so that the one which is hashed can stay in registers. */
#define TALLY_MAP_HASHED(P, key) P##_tally_hash_key(key), P##_tally_address(&passed, key)

#define TALLY_MAP_CALLS(P)                                                                         \
    TALLY_TYPED_FN P##_table *P##_new_at(const tally_options *options, const char *function,       \
                                         const char *file, int line)                               \
    {                                                                                              \
        const tally_map_type type = {sizeof(P##_key), sizeof(P##_value), P##_tally_call_hash,      \
                                     P##_tally_call_equal};                                        \
        return TALLY_TYPED_CAST(                                                                   \
            P##_table *, tally_map_new_at(&type, options, sizeof *options, function, file, line)); \
    }                                                                                              \
    TALLY_LOOP_FN const void *P##_tally_address(union P##_tally_key_buffer *copy, P##_key key)     \
    {                                                                                              \
        tally_map_copy(copy, &key, sizeof key);                                                    \
        return copy;                                                                               \
    }                                                                                              \
    TALLY_LOOP_FN void *P##_tally_receiver(union P##_tally_buffer *buffer, P##_value *out)         \
    {                                                                                              \
        return out && sizeof *out % 8 ? TALLY_TYPED_CAST(void *, buffer)                           \
                                      : TALLY_TYPED_CAST(void *, out);                             \
    }                                                                                              \
    TALLY_TYPED_FN bool P##_tally_deliver(bool found, const union P##_tally_buffer *buffer,        \
                                          P##_value *out)                                          \
    {                                                                                              \
        if (found && out && sizeof *out % 8)                                                       \
            tally_map_copy(out, buffer, sizeof *out);                                              \
        return found;                                                                              \
    }                                                                                              \
    TALLY_TYPED_FN bool P##_get(const P##_table *table, P##_key key, P##_value *value)             \
    {                                                                                              \
        union P##_tally_key_buffer passed;                                                         \
        union P##_tally_buffer out;                                                                \
        return P##_tally_deliver(tally_map_get(P##_const_base(table), TALLY_MAP_HASHED(P, key),    \
                                               P##_tally_receiver(&out, value)),                   \
                                 &out, value);                                                     \
    }                                                                                              \
    TALLY_TYPED_FN void P##_prefetch(const P##_table *table, P##_key key)                          \
    {                                                                                              \
        tally_map_prefetch(P##_const_base(table), P##_tally_hash_key(key));                        \
    }                                                                                              \
    TALLY_TYPED_FN tally_status P##_tally_store(bool replace, P##_table *table, P##_key key,       \
                                                const P##_value *value, P##_value *old)            \
    {                                                                                              \
        union P##_tally_key_buffer passed;                                                         \
        union P##_tally_buffer in, out;                                                            \
        in.words[sizeof *value / 8] = 0;                                                           \
        tally_map_copy(&in, value, sizeof *value);                                                 \
        const tally_status status = (replace ? tally_map_put : tally_map_add)(                     \
            P##_base(table), TALLY_MAP_HASHED(P, key), &in, P##_tally_receiver(&out, old));        \
        P##_tally_deliver(status == TALLY_EXISTS, &out, old);                                      \
        return status;                                                                             \
    }                                                                                              \
    TALLY_TYPED_FN tally_status P##_add(P##_table *table, P##_key key, P##_value value,            \
                                        P##_value *existing)                                       \
    {                                                                                              \
        return P##_tally_store(false, table, key, &value, existing);                               \
    }                                                                                              \
    TALLY_TYPED_FN tally_status P##_put(P##_table *table, P##_key key, P##_value value,            \
                                        P##_value *previous)                                       \
    {                                                                                              \
        return P##_tally_store(true, table, key, &value, previous);                                \
    }                                                                                              \
    TALLY_TYPED_FN tally_action P##_tally_call_update(bool found, void *value, void *context)      \
    {                                                                                              \
        const struct P##_tally_updater *updater =                                                  \
            TALLY_TYPED_CAST(struct P##_tally_updater *, context);                                 \
        return updater->function(found, &TALLY_TYPED_CAST(union P##_tally_buffer *, value)->value, \
                                 updater->context);                                                \
    }                                                                                              \
    TALLY_TYPED_FN tally_status P##_update(P##_table *table, P##_key key, P##_update_fn *function, \
                                           void *context)                                          \
    {                                                                                              \
        union P##_tally_key_buffer passed;                                                         \
        union P##_tally_buffer value;                                                              \
        struct P##_tally_updater updater = {function, context};                                    \
        return tally_map_update(P##_base(table), TALLY_MAP_HASHED(P, key), &value,                 \
                                P##_tally_call_update, &updater);                                  \
    }                                                                                              \
    TALLY_TYPED_FN bool P##_remove(P##_table *table, P##_key key, P##_value *previous)             \
    {                                                                                              \
        union P##_tally_key_buffer passed;                                                         \
        union P##_tally_buffer out;                                                                \
        return P##_tally_deliver(tally_map_remove(P##_base(table), TALLY_MAP_HASHED(P, key),       \
                                                  P##_tally_receiver(&out, previous)),             \
                                 &out, previous);                                                  \
    }

#define TALLY_MAP_WALKS(P)                                                                         \
    TALLY_TYPED_FN bool P##_tally_call_pick(void *entry, void *context)                            \
    {                                                                                              \
        const struct P##_tally_picker *picker =                                                    \
            TALLY_TYPED_CAST(struct P##_tally_picker *, context);                                  \
        union P##_tally_key_buffer key;                                                            \
        union P##_tally_buffer value;                                                              \
        tally_map_copy(&key, tally_map_read(picker->table, entry, &value), sizeof(P##_key));       \
        return picker->pick(key.key, &value.value, picker->context);                               \
    }                                                                                              \
    TALLY_TYPED_FN tally_status P##_remove_if(P##_table *table, P##_pick_fn *pick, void *context,  \
                                              size_t *removed)                                     \
    {                                                                                              \
        struct P##_tally_picker picker = {P##_base(table), pick, context};                         \
        return tally_map_remove_if(P##_base(table), P##_tally_call_pick, &picker, removed);        \
    }                                                                                              \
    TALLY_TYPED_FN bool P##_tally_loop_next(const tally_table *table, tally_loop *loop,            \
                                            tally_loop_span *span, P##_key *key, P##_value *value) \
    {                                                                                              \
        uint64_t hash;                                                                             \
        const void *entry;                                                                         \
        union P##_tally_buffer out;                                                                \
        if (!tally_loop_next_pair(loop, span, &hash, &entry))                                      \
            return false;                                                                          \
        tally_map_copy(key, tally_map_read(table, entry, P##_tally_receiver(&out, value)),         \
                       sizeof *key);                                                               \
        return P##_tally_deliver(true, &out, value);                                               \
    }

/* NOLINTEND(bugprone-macro-parentheses,bugprone-sizeof-expression) */

#endif
