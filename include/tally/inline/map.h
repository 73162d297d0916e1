/* What TALLY_MAP declares.
 *
 * The library knows only sizes. It takes a key by its address, and a value by the address of a
 * buffer of whole 64-bit words. It aligns both to 8, so each is copied to a variable of its own
 * type before the program sees it. */
#ifndef TALLY_INLINE_MAP_H
#define TALLY_INLINE_MAP_H

#include <tally/inline/attempt.h>
#include <tally/map_keys.h>

TALLY_INLINE_BEGIN

typedef struct tally_map_type {
    size_t key_size, value_size;
    tally_hash_fn *hash;
    tally_match_fn *equal;
    bool is_bytes; /* the functions are ready-made ones, so keys are equal if their bytes are */
} tally_map_type;

typedef bool tally_map_pick_fn(const void *key, const void *value, void *context);

TALLY_API tally_table *tally_map_new_at(const tally_map_type *type, const tally_options *options,
                                        size_t options_size, const char *function, const char *file,
                                        int line);
TALLY_API bool tally_map_get(const tally_table *table, const void *key, void *value);
TALLY_API tally_status tally_map_add(tally_table *table, const void *key, const void *value,
                                     void *existing);
TALLY_API tally_status tally_map_put(tally_table *table, const void *key, const void *value,
                                     void *previous);
TALLY_API bool tally_map_remove(tally_table *table, const void *key, void *previous);

/* `word` is the first of the key's. Were the library's layout another, a hint would just be lost.
 */
TALLY_API void tally_map_prefetch(const tally_table *table, uint64_t word);

/* These two show their function each value in the buffer `room`. */
TALLY_API tally_status tally_map_update(tally_table *table, const void *key, void *room,
                                        tally_update_fn *function, void *context);
TALLY_API tally_status tally_map_remove_if(tally_table *table, void *room, tally_map_pick_fn *pick,
                                           void *context, size_t *removed);

/* Copies a loop's next entry. False at the end. */
TALLY_API bool tally_map_next(tally_loop *loop, void *key, void *value);

/* ---- Slots ----
 *
 *   a key with ready-made functions    | key, masked | value |
 *   any other key                      | hash | key  | value |
 *   a large key or value               | hash | record |         which only the library reads */

#define TALLY_MAP_FITS_SLOTS(key_size, value_size) \
    ((key_size) <= 8 * (TALLY_MOST_KEY_WORDS - 1) && (value_size) <= 8 * TALLY_MOST_VALUE_WORDS)

/* For a map that fits its slots. */
TALLY_INLINE struct tally_shape tally_map_shape(tally_map_type type)
{
    const unsigned key_words = !type.is_bytes + (unsigned)(type.key_size + 7) / 8;
    struct tally_shape shape = {key_words, key_words + (unsigned)(type.value_size + 7) / 8};
    return shape;
}

TALLY_INLINE void tally_map_pack(tally_map_type type, const void *key, uint64_t seed,
                                 uint64_t *words)
{
    if (type.is_bytes) {
        tally_pack_bytes(key, type.key_size, seed, words);
    } else {
        words[0] = type.hash(key, NULL);
        tally_copy_to_words(words + 1, key, type.key_size);
    }
}

/* For a map of any kind. */
TALLY_INLINE uint64_t tally_map_first_word(const tally_table *table, tally_map_type type,
                                           const void *key)
{
    uint64_t words[TALLY_MOST_KEY_WORDS];
    if (!type.is_bytes || !TALLY_MAP_FITS_SLOTS(type.key_size, type.value_size))
        return type.hash(key, NULL);
    tally_pack_bytes(key, type.key_size, tally_front_of(table)->seed, words);
    return words[0];
}

/* `words` is room for the key, which must last as long as the task. */
TALLY_INLINE struct tally_task tally_map_task_of(enum tally_verb verb, const tally_table *table,
                                                 tally_map_type type, tally_accept_fn *accept,
                                                 const void *key, uint64_t *words, void *value,
                                                 void *out)
{
    struct tally_shape shape = tally_map_shape(type);
    tally_map_pack(type, key, tally_front_of(table)->seed, words);
    struct tally_task task = tally_task_of(verb, TALLY_MAP_KIND, shape.key_words,
                                           shape.words - shape.key_words, words, value, out);
    task.accept = type.is_bytes ? NULL : accept;
    task.sought = key;
    return task;
}

/* The key for the library, after an attempt that gave up. It is a copy, in `room`, so that the
 * program's can stay in registers. */
TALLY_INLINE const void *tally_map_key_again(const tally_table *table, tally_map_type type,
                                             const void *key, const uint64_t *words, uint64_t *room)
{
    if (type.is_bytes)
        return tally_unpack_bytes(words, type.key_size, tally_front_of(table)->seed, room);
    tally_copy_to_words(room, key, type.key_size);
    return room;
}

TALLY_INLINE_END

/* ---- The declaration ---- */

/* NOLINTBEGIN(bugprone-macro-parentheses,bugprone-sizeof-expression): the arguments are types. */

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

/* The compiler works this out from the functions' names. */
#define TALLY_MAP_ARE(hash, equal, sort)                      \
    (__builtin_strcmp(#hash, "tally_map_hash_" #sort) == 0 && \
     __builtin_strcmp(#equal, "tally_map_equal_" #sort) == 0)
#define TALLY_MAP_ARE_READY_MADE(hash, equal)                                      \
    (TALLY_MAP_ARE(hash, equal, integer) || TALLY_MAP_ARE(hash, equal, pointer) || \
     TALLY_MAP_ARE(hash, equal, bytes))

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
        P##_pick_fn *pick;                                                               \
        void *context;                                                                   \
    };

/* Were a key narrowed on its way into `equal`, two keys could pass for one. */
#define TALLY_MAP_KEYS(P, hash, equal)                                                           \
    _Pragma("GCC diagnostic push") _Pragma("GCC diagnostic error \"-Wconversion\"") _Pragma(     \
        "GCC diagnostic ignored \"-Wsign-conversion\"")                                          \
        TALLY_TYPED_FN uint64_t P##_tally_call_hash(const void *tally_key, void *tally_context)  \
    {                                                                                            \
        union P##_tally_key_buffer tally_own;                                                    \
        tally_copy(&tally_own, tally_key, sizeof(P##_key));                                      \
        const P##_key *tally_a = &tally_own.key;                                                 \
        (void)tally_context;                                                                     \
        return hash((*tally_a));                                                                 \
    }                                                                                            \
    TALLY_TYPED_FN bool P##_tally_call_equal(const void *tally_stored, const void *tally_sought, \
                                             void *tally_context)                                \
    {                                                                                            \
        union P##_tally_key_buffer tally_first, tally_second;                                    \
        tally_copy(&tally_first, tally_stored, sizeof(P##_key));                                 \
        tally_copy(&tally_second, tally_sought, sizeof(P##_key));                                \
        const P##_key *tally_a = &tally_first.key, *tally_b = &tally_second.key;                 \
        (void)tally_context;                                                                     \
        return equal((*tally_a), (*tally_b));                                                    \
    }                                                                                            \
    _Pragma("GCC diagnostic pop")                                                                \
        TALLY_TYPED_FN bool P##_tally_accept(const uint64_t *slot, const void *sought)           \
    {                                                                                            \
        return P##_tally_call_equal(slot + 1, sought, TALLY_TYPED_NULL);                         \
    }                                                                                            \
    TALLY_INLINE tally_map_type P##_tally_type(void)                                             \
    {                                                                                            \
        tally_map_type type = {sizeof(P##_key), sizeof(P##_value), P##_tally_call_hash,          \
                               P##_tally_call_equal, TALLY_MAP_ARE_READY_MADE(hash, equal)};     \
        return type;                                                                             \
    }

/* For the calls below, each of which has a `table` and a `key`. */
#define TALLY_MAP_IS_INLINED(P) \
    (TALLY_CALLS_ARE_INLINED && TALLY_MAP_FITS_SLOTS(sizeof(P##_key), sizeof(P##_value)))
#define TALLY_MAP_ROOM uint64_t words[TALLY_MOST_KEY_WORDS], key_room[TALLY_MOST_KEY_WORDS]
#define TALLY_MAP_TASK(P, verb, value, out)                                                  \
    tally_map_task_of(verb, P##_const_base(table), P##_tally_type(), P##_tally_accept, &key, \
                      words, value, out)
#define TALLY_MAP_ATTEMPT(P, verb, value, out)                                       \
    (TALLY_MAP_IS_INLINED(P)                                                         \
         ? tally_attempt(P##_const_base(table), TALLY_MAP_TASK(P, verb, value, out)) \
         : TALLY_GAVE_UP)
#define TALLY_MAP_KEY_COPY(P)                                                                  \
    (TALLY_MAP_IS_INLINED(P)                                                                   \
         ? tally_map_key_again(P##_const_base(table), P##_tally_type(), &key, words, key_room) \
         : &key)

#define TALLY_MAP_CALLS(P)                                                                         \
    TALLY_TYPED_FN P##_table *P##_new_at(const tally_options *options, const char *function,       \
                                         const char *file, int line)                               \
    {                                                                                              \
        tally_map_type type = P##_tally_type();                                                    \
        return TALLY_TYPED_CAST(                                                                   \
            P##_table *, tally_map_new_at(&type, options, sizeof *options, function, file, line)); \
    }                                                                                              \
    TALLY_INLINE void *P##_tally_receiver(union P##_tally_buffer *buffer, P##_value *out)          \
    {                                                                                              \
        return out && sizeof *out % 8 ? TALLY_TYPED_CAST(void *, buffer)                           \
                                      : TALLY_TYPED_CAST(void *, out);                             \
    }                                                                                              \
    TALLY_INLINE bool P##_tally_deliver(bool found, const union P##_tally_buffer *buffer,          \
                                        P##_value *out)                                            \
    {                                                                                              \
        if (found && out && sizeof *out % 8)                                                       \
            tally_copy(out, buffer, sizeof *out);                                                  \
        return found;                                                                              \
    }                                                                                              \
    TALLY_INLINE bool P##_get(const P##_table *table, P##_key key, P##_value *value)               \
    {                                                                                              \
        TALLY_MAP_ROOM;                                                                            \
        union P##_tally_buffer found, late;                                                        \
        const enum tally_result result =                                                           \
            TALLY_MAP_ATTEMPT(P, TALLY_DO_GET, TALLY_TYPED_NULL, &found);                          \
        if (TALLY_UNLIKELY(result == TALLY_GAVE_UP))                                               \
            return P##_tally_deliver(tally_map_get(P##_const_base(table), TALLY_MAP_KEY_COPY(P),   \
                                                   P##_tally_receiver(&late, value)),              \
                                     &late, value);                                                \
        if (result == TALLY_WAS_PRESENT && value)                                                  \
            tally_copy(value, &found, sizeof *value);                                              \
        return result == TALLY_WAS_PRESENT;                                                        \
    }                                                                                              \
    TALLY_TYPED_FN void P##_prefetch(const P##_table *table, P##_key key)                          \
    {                                                                                              \
        tally_map_prefetch(P##_const_base(table),                                                  \
                           tally_map_first_word(P##_const_base(table), P##_tally_type(), &key));   \
    }                                                                                              \
    TALLY_INLINE tally_status P##_tally_store(enum tally_verb verb, P##_table *table, P##_key key, \
                                              const P##_value *value, P##_value *old)              \
    {                                                                                              \
        TALLY_MAP_ROOM;                                                                            \
        union P##_tally_buffer in, out;                                                            \
        tally_copy_to_words(&in, value, sizeof *value);                                            \
        void *receiver = P##_tally_receiver(&out, old);                                            \
        const tally_status status =                                                                \
            TALLY_STATUS_OR(TALLY_MAP_ATTEMPT(P, verb, &in, receiver),                             \
                            (verb == TALLY_DO_PUT ? tally_map_put : tally_map_add)(                \
                                P##_base(table), TALLY_MAP_KEY_COPY(P), &in, receiver));           \
        P##_tally_deliver(status == TALLY_EXISTS, &out, old);                                      \
        return status;                                                                             \
    }                                                                                              \
    TALLY_INLINE tally_status P##_add(P##_table *table, P##_key key, P##_value value,              \
                                      P##_value *existing)                                         \
    {                                                                                              \
        return P##_tally_store(TALLY_DO_ADD, table, key, &value, existing);                        \
    }                                                                                              \
    TALLY_INLINE tally_status P##_put(P##_table *table, P##_key key, P##_value value,              \
                                      P##_value *previous)                                         \
    {                                                                                              \
        return P##_tally_store(TALLY_DO_PUT, table, key, &value, previous);                        \
    }                                                                                              \
    TALLY_TYPED_FN tally_action P##_tally_call_update(bool found, uint64_t *room, void *context)   \
    {                                                                                              \
        const struct P##_tally_updater *updater =                                                  \
            TALLY_TYPED_CAST(struct P##_tally_updater *, context);                                 \
        void *buffer = room;                                                                       \
        return updater->function(                                                                  \
            found, &TALLY_TYPED_CAST(union P##_tally_buffer *, buffer)->value, updater->context);  \
    }                                                                                              \
    TALLY_INLINE tally_status P##_update(P##_table *table, P##_key key, P##_update_fn *function,   \
                                         void *context)                                            \
    {                                                                                              \
        TALLY_MAP_ROOM;                                                                            \
        union P##_tally_buffer room, late_room;                                                    \
        if (TALLY_MAP_IS_INLINED(P)) {                                                             \
            struct tally_task task = TALLY_MAP_TASK(P, TALLY_DO_UPDATE, &room, TALLY_TYPED_NULL);  \
            struct tally_try attempt;                                                              \
            tally_try_begin(P##_base(table), &task, &attempt);                                     \
            if (attempt.is_locked) {                                                               \
                tally_try_show_value(&task, &attempt);                                             \
                tally_try_obey(P##_base(table), &task, &attempt,                                   \
                               function(attempt.was_present, &room.value, context));               \
            }                                                                                      \
            tally_try_end(P##_base(table), &task, &attempt);                                       \
            if (TALLY_LIKELY(attempt.result != TALLY_GAVE_UP))                                     \
                return attempt.was_present ? TALLY_EXISTS : TALLY_OK;                              \
        }                                                                                          \
        struct P##_tally_updater updater = {function, context};                                    \
        return tally_map_update(P##_base(table), TALLY_MAP_KEY_COPY(P), &late_room,                \
                                P##_tally_call_update, &updater);                                  \
    }                                                                                              \
    TALLY_INLINE bool P##_remove(P##_table *table, P##_key key, P##_value *previous)               \
    {                                                                                              \
        TALLY_MAP_ROOM;                                                                            \
        union P##_tally_buffer out;                                                                \
        void *receiver = P##_tally_receiver(&out, previous);                                       \
        const enum tally_result result =                                                           \
            TALLY_MAP_ATTEMPT(P, TALLY_DO_REMOVE, TALLY_TYPED_NULL, receiver);                     \
        return P##_tally_deliver(                                                                  \
            TALLY_LIKELY(result != TALLY_GAVE_UP)                                                  \
                ? result == TALLY_WAS_PRESENT                                                      \
                : tally_map_remove(P##_base(table), TALLY_MAP_KEY_COPY(P), receiver),              \
            &out, previous);                                                                       \
    }

#define TALLY_MAP_WALKS(P)                                                                         \
    TALLY_TYPED_FN bool P##_tally_call_pick(const void *key, const void *room, void *context)      \
    {                                                                                              \
        const struct P##_tally_picker *picker =                                                    \
            TALLY_TYPED_CAST(struct P##_tally_picker *, context);                                  \
        union P##_tally_key_buffer copy;                                                           \
        tally_copy(&copy, key, sizeof(P##_key));                                                   \
        return picker->pick(copy.key,                                                              \
                            &TALLY_TYPED_CAST(const union P##_tally_buffer *, room)->value,        \
                            picker->context);                                                      \
    }                                                                                              \
    TALLY_TYPED_FN tally_status P##_remove_if(P##_table *table, P##_pick_fn *pick, void *context,  \
                                              size_t *removed)                                     \
    {                                                                                              \
        struct P##_tally_picker picker = {pick, context};                                          \
        union P##_tally_buffer room;                                                               \
        return tally_map_remove_if(P##_base(table), &room, P##_tally_call_pick, &picker, removed); \
    }                                                                                              \
    TALLY_TYPED_FN bool P##_tally_next(tally_loop *loop, P##_key *key, P##_value *value)           \
    {                                                                                              \
        union P##_tally_buffer out;                                                                \
        return P##_tally_deliver(tally_map_next(loop, key, P##_tally_receiver(&out, value)), &out, \
                                 value);                                                           \
    }

/* NOLINTEND(bugprone-macro-parentheses,bugprone-sizeof-expression) */

#endif
