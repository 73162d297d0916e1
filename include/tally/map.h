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
 * struct. The last two arguments are functions or macros, yours or the ready-made ones below:
 *
 *     uint64_t hash (struct tuple key);                 any bits may vary: the table mixes them
 *     bool     equal(struct tuple a, struct tuple b);   equal keys must give equal hashes
 *
 * Keys are compared through those and in no other way. They run on several threads at once, with no
 * lock held. The declaration may go in a header, and gives these calls:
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
 * of an update or none of it, and does not wait for one. Storing to a key that is present allocates
 * nothing. An update function is given a copy, all zeros for an absent key, which takes effect only
 * with TALLY_STORE. remove_if spares an entry that anything has stored to since `pick` saw it.
 *
 * There are also flows_count(), flows_clear() and flows_free(). For any other call, such as
 * tally_reserve() or a report, flows_base() and flows_const_base() give the tally_table. */
#ifndef TALLY_MAP_H
#define TALLY_MAP_H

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
#define tally_map_for_each(prefix, table, key, value)                                   \
    TALLY_LOOP(key, prefix##_const_base(table), TALLY_MAP_KIND)                         \
    TALLY_LOOP_WITH(key, prefix##_key key)                                              \
    for (prefix##_value value; prefix##_loop_next(tally_over_##key, &tally_state_##key, \
                                                  &tally_span_##key, &key, &value);)
/* NOLINTEND(bugprone-macro-parentheses) */

/* ---- Ready-made `hash` and `equal` ----
 *
 * There is none for a struct of several fields, whose padding may hold anything. Hash its fields
 * with tally_hash_u64() and tally_hash_bytes(), and compare them one by one. */

/* For any integer or enum of up to 64 bits. */
#define tally_map_hash_integer(key)                                                               \
    TALLY_MAP_REQUIRING(sizeof(key) <= 8 && TALLY_MAP_IS_INTEGER(key),                            \
                        "tally_map_hash_integer needs a key that is an integer of up to 64 bits", \
                        TALLY_MAP_NUMBER(key))
#define tally_map_equal_integer(a, b) ((a) == (b))

/* For any pointer, by its address. What it points to is neither read nor copied. */
#define tally_map_hash_pointer(key) tally_map_address(key)
#define tally_map_equal_pointer(a, b) (tally_map_address(a) == tally_map_address(b))

/* For a byte array, as the only member of a struct, called `bytes`. Every byte of it counts.
 *
 *     struct uuid { uint8_t bytes[16]; }; */
#define tally_map_hash_bytes(key)                                        \
    TALLY_MAP_OF_BYTES(key, uint64_t tally_words[(sizeof(key) + 7) / 8]; \
                       tally_map_hash_words((key).bytes, sizeof(key), tally_words))
#define tally_map_equal_bytes(a, b) \
    TALLY_MAP_OF_BYTES(a, tally_map_equal_words((a).bytes, (b).bytes, sizeof(a)))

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

#ifdef __cplusplus
#define TALLY_MAP_ASSERT static_assert
#define TALLY_MAP_IS_PLAIN(type) __is_trivially_copyable(type)
#define TALLY_MAP_CLASS(key) __builtin_classify_type(decltype(key){})
#define TALLY_MAP_NUMBER(number) static_cast<uint64_t>(number)
#define TALLY_MAP_IS_ARRAY(member) !__is_same(decltype(member), decltype(+(member)))
#define TALLY_MAP_UNSET(name) \
    name() {}
#else
#define TALLY_MAP_ASSERT __extension__ _Static_assert
#define TALLY_MAP_IS_PLAIN(type) 1
#define TALLY_MAP_CLASS(key) __builtin_classify_type(key)
#define TALLY_MAP_NUMBER(number) ((uint64_t)(number))
#define TALLY_MAP_IS_ARRAY(member) \
    !__builtin_types_compatible_p(__typeof__(member), __typeof__(&(member)[0]))
#define TALLY_MAP_UNSET(name)
#endif

/* The compilers' classes 1 to 4 are integers, characters, enums and bool. */
#define TALLY_MAP_IS_INTEGER(key) (TALLY_MAP_CLASS(key) >= 1 && TALLY_MAP_CLASS(key) <= 4)

#define TALLY_MAP_REQUIRING(condition, message, result) \
    __extension__({                                     \
        TALLY_MAP_ASSERT(condition, message);           \
        result;                                         \
    })

#define TALLY_MAP_OF_BYTES(key, result)                                                            \
    TALLY_MAP_REQUIRING(                                                                           \
        sizeof(key).bytes == sizeof(key) && sizeof(key).bytes[0] == 1 &&                           \
            TALLY_MAP_IS_ARRAY((key).bytes),                                                       \
        "the ready-made functions for bytes need a struct whose only member is an array of bytes", \
        result)

static inline uint64_t tally_map_address(const volatile void *pointer)
{
    return TALLY_TYPED_CAST(uintptr_t, pointer);
}

/* memcpy(), without the warning that C++ compilers give for a type that has a constructor. */
static inline void tally_map_copy(void *to, const void *from, size_t size)
{
    memcpy(to, from, size);
}

/* The nth eight bytes of an array, or what is left of them. A key has usually just been copied, and
 * a load that spans two fresh stores waits until every earlier instruction has finished. So unlike
 * memcmp() and the hash, which read an odd length in overlapping pieces, this reads a byte once. */
TALLY_LOOP_FN uint64_t tally_map_word(const void *array, size_t size, size_t nth)
{
    const unsigned char *bytes = TALLY_TYPED_CAST(const unsigned char *, array) + 8 * nth;
    const size_t left = size - 8 * nth;
    uint64_t eight;
    uint32_t four = 0;
    uint16_t two = 0;
    if (left >= 8) {
        memcpy(&eight, bytes, 8);
        return eight;
    }
    memcpy(&four, bytes, left & 4);
    memcpy(&two, bytes + (left & 4), left & 2);
    return four | TALLY_MAP_NUMBER(two) << 32 |
           TALLY_MAP_NUMBER(left & 1 ? bytes[left - 1] : 0) << 48;
}

TALLY_LOOP_FN uint64_t tally_map_hash_words(const void *array, size_t size, uint64_t *words)
{
#pragma GCC unroll 8
    for (size_t nth = 0; nth < (size + 7) / 8; nth++)
        words[nth] = tally_map_word(array, size, nth);
    return tally_hash_bytes(words, (size + 7) / 8 * 8);
}

TALLY_LOOP_FN bool tally_map_equal_words(const void *a, const void *b, size_t size)
{
    uint64_t difference = 0;
#pragma GCC unroll 8
    for (size_t nth = 0; nth < (size + 7) / 8; nth++)
        difference |= tally_map_word(a, size, nth) ^ tally_map_word(b, size, nth);
    return difference == 0;
}

/* NOLINTBEGIN(bugprone-macro-parentheses,bugprone-sizeof-expression): the arguments are types. */

/* The third and fourth typedefs are there for the error that they give. */
#define TALLY_MAP_TYPES(P, key_type, value_type)                                         \
    typedef key_type P##_key;                                                            \
    typedef value_type P##_value;                                                        \
    typedef P##_key P##_needs_a_struct_around_an_array_key(void);                        \
    typedef P##_value P##_needs_a_struct_around_an_array_value(void);                    \
    TALLY_MAP_ASSERT(TALLY_MAP_IS_PLAIN(P##_key) && TALLY_MAP_IS_PLAIN(P##_value),       \
                     "the key and the value of a TALLY_MAP must be trivially copyable"); \
    typedef struct P##_table P##_table;                                                  \
    typedef tally_action P##_update_fn(bool found, P##_value *value, void *context);     \
    typedef bool P##_pick_fn(P##_key key, const P##_value *value, void *context);        \
    union P##_key_buffer {                                                               \
        P##_key key;                                                                     \
        TALLY_MAP_UNSET(P##_key_buffer)                                                  \
    };                                                                                   \
    union P##_buffer {                                                                   \
        P##_value value;                                                                 \
        uint64_t words[(sizeof(P##_value) + 7) / 8];                                     \
        TALLY_MAP_UNSET(P##_buffer)                                                      \
    };                                                                                   \
    struct P##_updater {                                                                 \
        P##_update_fn *function;                                                         \
        void *context;                                                                   \
    };                                                                                   \
    struct P##_picker {                                                                  \
        const tally_table *table;                                                        \
        P##_pick_fn *pick;                                                               \
        void *context;                                                                   \
    };

/* Were a key narrowed on its way into `equal`, two keys could pass for one. */
#define TALLY_MAP_KEYS(P, hash, equal)                                                            \
    _Pragma("GCC diagnostic push") _Pragma("GCC diagnostic error \"-Wconversion\"")               \
        _Pragma("GCC diagnostic ignored \"-Wsign-conversion\"")                                   \
            TALLY_LOOP_FN const P##_key *P##_aligned(const void *key, union P##_key_buffer *copy) \
    {                                                                                             \
        if (__alignof__(P##_key) <= 8)                                                            \
            return TALLY_TYPED_CAST(const P##_key *, key);                                        \
        tally_map_copy(copy, key, sizeof(P##_key));                                               \
        return &copy->key;                                                                        \
    }                                                                                             \
    TALLY_LOOP_FN uint64_t P##_hash_key(P##_key tally_key)                                        \
    {                                                                                             \
        return hash(tally_key);                                                                   \
    }                                                                                             \
    TALLY_TYPED_FN uint64_t P##_call_hash(const void *tally_key, void *tally_context)             \
    {                                                                                             \
        union P##_key_buffer tally_copy;                                                          \
        (void)tally_context;                                                                      \
        return P##_hash_key(*P##_aligned(tally_key, &tally_copy));                                \
    }                                                                                             \
    TALLY_TYPED_FN bool P##_call_equal(const void *tally_stored, const void *tally_sought,        \
                                       void *tally_context)                                       \
    {                                                                                             \
        union P##_key_buffer tally_copies[2];                                                     \
        const P##_key *tally_a = P##_aligned(tally_stored, &tally_copies[0]);                     \
        const P##_key *tally_b = P##_aligned(tally_sought, &tally_copies[1]);                     \
        (void)tally_context;                                                                      \
        return equal((*tally_a), (*tally_b));                                                     \
    }                                                                                             \
    _Pragma("GCC diagnostic pop")

/* The library gets a copy of the key, so that the one which is hashed can stay in registers. */
#define TALLY_MAP_HASHED(P, key) P##_hash_key(key), P##_address(&passed, key)

#define TALLY_MAP_CALLS(P)                                                                         \
    TALLY_TYPED_FN P##_table *P##_new_at(const tally_options *options, const char *function,       \
                                         const char *file, int line)                               \
    {                                                                                              \
        const tally_map_type type = {sizeof(P##_key), sizeof(P##_value), P##_call_hash,            \
                                     P##_call_equal};                                              \
        return TALLY_TYPED_CAST(                                                                   \
            P##_table *, tally_map_new_at(&type, options, sizeof *options, function, file, line)); \
    }                                                                                              \
    TALLY_LOOP_FN const void *P##_address(union P##_key_buffer *copy, P##_key key)                 \
    {                                                                                              \
        tally_map_copy(copy, &key, sizeof key);                                                    \
        return copy;                                                                               \
    }                                                                                              \
    TALLY_LOOP_FN void *P##_receiver(union P##_buffer *buffer, P##_value *out)                     \
    {                                                                                              \
        return out && sizeof *out % 8 ? TALLY_TYPED_CAST(void *, buffer)                           \
                                      : TALLY_TYPED_CAST(void *, out);                             \
    }                                                                                              \
    TALLY_TYPED_FN bool P##_deliver(bool found, const union P##_buffer *buffer, P##_value *out)    \
    {                                                                                              \
        if (found && out && sizeof *out % 8)                                                       \
            tally_map_copy(out, buffer, sizeof *out);                                              \
        return found;                                                                              \
    }                                                                                              \
    TALLY_TYPED_FN bool P##_get(const P##_table *table, P##_key key, P##_value *value)             \
    {                                                                                              \
        union P##_key_buffer passed;                                                               \
        union P##_buffer out;                                                                      \
        return P##_deliver(tally_map_get(P##_const_base(table), TALLY_MAP_HASHED(P, key),          \
                                         P##_receiver(&out, value)),                               \
                           &out, value);                                                           \
    }                                                                                              \
    TALLY_TYPED_FN void P##_prefetch(const P##_table *table, P##_key key)                          \
    {                                                                                              \
        tally_map_prefetch(P##_const_base(table), P##_hash_key(key));                              \
    }                                                                                              \
    TALLY_TYPED_FN tally_status P##_store(bool replace, P##_table *table, P##_key key,             \
                                          const P##_value *value, P##_value *old)                  \
    {                                                                                              \
        union P##_key_buffer passed;                                                               \
        union P##_buffer in, out;                                                                  \
        in.words[sizeof in.words / 8 - 1] = 0;                                                     \
        tally_map_copy(&in, value, sizeof *value);                                                 \
        const tally_status status = (replace ? tally_map_put : tally_map_add)(                     \
            P##_base(table), TALLY_MAP_HASHED(P, key), &in, P##_receiver(&out, old));              \
        P##_deliver(status == TALLY_EXISTS, &out, old);                                            \
        return status;                                                                             \
    }                                                                                              \
    TALLY_TYPED_FN tally_status P##_add(P##_table *table, P##_key key, P##_value value,            \
                                        P##_value *existing)                                       \
    {                                                                                              \
        return P##_store(false, table, key, &value, existing);                                     \
    }                                                                                              \
    TALLY_TYPED_FN tally_status P##_put(P##_table *table, P##_key key, P##_value value,            \
                                        P##_value *previous)                                       \
    {                                                                                              \
        return P##_store(true, table, key, &value, previous);                                      \
    }                                                                                              \
    TALLY_TYPED_FN tally_action P##_call_update(bool found, void *value, void *context)            \
    {                                                                                              \
        const struct P##_updater *updater = TALLY_TYPED_CAST(struct P##_updater *, context);       \
        return updater->function(found, &TALLY_TYPED_CAST(union P##_buffer *, value)->value,       \
                                 updater->context);                                                \
    }                                                                                              \
    TALLY_TYPED_FN tally_status P##_update(P##_table *table, P##_key key, P##_update_fn *function, \
                                           void *context)                                          \
    {                                                                                              \
        union P##_key_buffer passed;                                                               \
        union P##_buffer value;                                                                    \
        struct P##_updater updater = {function, context};                                          \
        return tally_map_update(P##_base(table), TALLY_MAP_HASHED(P, key), &value,                 \
                                P##_call_update, &updater);                                        \
    }                                                                                              \
    TALLY_TYPED_FN bool P##_remove(P##_table *table, P##_key key, P##_value *previous)             \
    {                                                                                              \
        union P##_key_buffer passed;                                                               \
        union P##_buffer out;                                                                      \
        return P##_deliver(tally_map_remove(P##_base(table), TALLY_MAP_HASHED(P, key),             \
                                            P##_receiver(&out, previous)),                         \
                           &out, previous);                                                        \
    }

#define TALLY_MAP_WALKS(P)                                                                         \
    TALLY_TYPED_FN bool P##_call_pick(void *entry, void *context)                                  \
    {                                                                                              \
        const struct P##_picker *picker = TALLY_TYPED_CAST(struct P##_picker *, context);          \
        union P##_key_buffer key;                                                                  \
        union P##_buffer value;                                                                    \
        tally_map_copy(&key, tally_map_read(picker->table, entry, &value), sizeof(P##_key));       \
        return picker->pick(key.key, &value.value, picker->context);                               \
    }                                                                                              \
    TALLY_TYPED_FN tally_status P##_remove_if(P##_table *table, P##_pick_fn *pick, void *context,  \
                                              size_t *removed)                                     \
    {                                                                                              \
        struct P##_picker picker = {P##_base(table), pick, context};                               \
        return tally_map_remove_if(P##_base(table), P##_call_pick, &picker, removed);              \
    }                                                                                              \
    TALLY_TYPED_FN bool P##_loop_next(const tally_table *table, tally_loop *loop,                  \
                                      tally_loop_span *span, P##_key *key, P##_value *value)       \
    {                                                                                              \
        uint64_t hash;                                                                             \
        const void *entry;                                                                         \
        union P##_buffer out;                                                                      \
        if (!tally_loop_next_pair(loop, span, &hash, &entry))                                      \
            return false;                                                                          \
        tally_map_copy(key, tally_map_read(table, entry, P##_receiver(&out, value)), sizeof *key); \
        return P##_deliver(true, &out, value);                                                     \
    }

/* NOLINTEND(bugprone-macro-parentheses,bugprone-sizeof-expression) */

#endif
