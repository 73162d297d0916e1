/* What TALLY_MAP, TALLY_SET and TALLY_STR_MAP declare, but for batches.
 *
 * P is the program's prefix. The calls on a key are those of a map, with names that begin with N.
 * For a map that is P too. The other two give them private names, and wrap them. */
#ifndef TALLY_INLINE_MAP_H
#define TALLY_INLINE_MAP_H

#include <tally/inline/map_batch.h>
#include <tally/map_keys.h>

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

/* ---- Types ---- */

/* The third and fourth typedefs are there for the error that they give. */
#define TALLY_MAP_TYPES(P, key_type, value_type)                                          \
    typedef __typeof__(key_type) P##_key;                                                 \
    typedef __typeof__(value_type) P##_value;                                             \
    typedef P##_key P##_needs_a_struct_around_an_array_key(void);                         \
    typedef P##_value P##_needs_a_struct_around_an_array_value(void);                     \
    TALLY_MAP_ASSERT(TALLY_MAP_IS_PLAIN(P##_key) && TALLY_MAP_IS_PLAIN(P##_value),        \
                     "the keys and values of a map or a set must be trivially copyable"); \
    typedef struct P##_table P##_table;                                                   \
    typedef tally_action P##_update_fn(bool found, P##_value *value, void *context);      \
    union P##_tally_key_buffer {                                                          \
        P##_key key;                                                                      \
        uint64_t words[sizeof(P##_key) / 8 + 1];                                          \
        TALLY_MAP_UNSET(P##_tally_key_buffer)                                             \
    };                                                                                    \
    union P##_tally_buffer {                                                              \
        P##_value value;                                                                  \
        uint64_t words[sizeof(P##_value) / 8 + 1];                                        \
        TALLY_MAP_UNSET(P##_tally_buffer)                                                 \
    };                                                                                    \
    struct P##_tally_updater {                                                            \
        P##_update_fn *function;                                                          \
        void *context;                                                                    \
    };                                                                                    \
    TALLY_TYPED_WHOLE_TABLE(P)

/* Were a key narrowed on its way into `equal`, two keys could pass for one. */
#define TALLY_MAP_KEYS(P, hash, equal, value_size)                                              \
    _Pragma("GCC diagnostic push") _Pragma("GCC diagnostic error \"-Wconversion\"") _Pragma(    \
        "GCC diagnostic ignored \"-Wsign-conversion\"")                                         \
        TALLY_TYPED_FN uint64_t P##_tally_call_hash(const void *tally_key, void *tally_context) \
    {                                                                                           \
        union P##_tally_key_buffer tally_own;                                                   \
        tally_map_copy_key(&tally_own, tally_key, sizeof(P##_key), false);                      \
        const P##_key *tally_a = &tally_own.key;                                                \
        (void)tally_context;                                                                    \
        return hash((*tally_a));                                                                \
    }                                                                                           \
    TALLY_INLINE bool P##_tally_equal(const void *tally_stored, bool tally_is_in_slot,          \
                                      const void *tally_sought)                                 \
    {                                                                                           \
        union P##_tally_key_buffer tally_first, tally_second;                                   \
        tally_map_copy_key(&tally_first, tally_stored, sizeof(P##_key), tally_is_in_slot);      \
        tally_map_copy_key(&tally_second, tally_sought, sizeof(P##_key), false);                \
        const P##_key *tally_a = &tally_first.key, *tally_b = &tally_second.key;                \
        return equal((*tally_a), (*tally_b));                                                   \
    }                                                                                           \
    _Pragma("GCC diagnostic pop") TALLY_TYPED_FN bool P##_tally_call_equal(                     \
        const void *stored, const void *sought, void *context)                                  \
    {                                                                                           \
        (void)context;                                                                          \
        return P##_tally_equal(stored, false, sought);                                          \
    }                                                                                           \
    TALLY_TYPED_FN bool P##_tally_accept(const uint64_t *slot, const void *sought)              \
    {                                                                                           \
        return P##_tally_equal(slot + 1, true, sought);                                         \
    }                                                                                           \
    TALLY_INLINE tally_map_type P##_tally_type(void)                                            \
    {                                                                                           \
        tally_map_type type = {                                                                 \
            TALLY_MAP_ARE_READY_MADE(hash, equal) ? TALLY_BYTE_KEYS : TALLY_HASHED_KEYS,        \
            sizeof(P##_key), value_size, P##_tally_call_hash, P##_tally_call_equal};            \
        return type;                                                                            \
    }

#define TALLY_STR_MAP_KEYS(P)                                                                  \
    TALLY_MAP_ASSERT(sizeof(P##_value) > 0, "the value of a TALLY_STR_MAP must not be empty"); \
    static tally_accept_fn *const P##_tally_accept = TALLY_TYPED_NULL;                         \
    TALLY_INLINE tally_map_type P##_tally_type(void)                                           \
    {                                                                                          \
        tally_map_type type = {TALLY_STRING_KEYS, sizeof(P##_key), sizeof(P##_value),          \
                               TALLY_TYPED_NULL, TALLY_TYPED_NULL};                            \
        return type;                                                                           \
    }

/* ---- Calls on a key ---- */

/* For the calls below, each of which has a `table` and a `key`. */
#define TALLY_MAP_IS_INLINED(P) \
    (TALLY_CALLS_ARE_INLINED && TALLY_MAP_FITS_SLOTS(sizeof(P##_key), sizeof(P##_value)))
#define TALLY_MAP_HAS_SHORT_KEY(P) tally_map_key_is_short(P##_tally_type(), &key)
#define TALLY_MAP_ROOM uint64_t words[TALLY_MOST_KEY_WORDS], key_room[TALLY_MOST_KEY_WORDS]

/* Calls `attempt` with the table and the task. The two sorts of string each
 * get a copy of it. To add or remove a long one nearly always takes the library. */
#define TALLY_MAP_ATTEMPT_WITH(attempt, P, verb, value, out)                                   \
    (!TALLY_MAP_IS_INLINED(P) ? TALLY_GAVE_UP                                                  \
     : TALLY_MAP_HAS_SHORT_KEY(P)                                                              \
         ? attempt(P##_const_base(table),                                                      \
                   tally_map_task_of(verb, P##_const_base(table), P##_tally_type(),            \
                                     P##_tally_accept, &key, words, value, out))               \
     : verb == TALLY_DO_ADD || verb == TALLY_DO_REMOVE                                         \
         ? TALLY_GAVE_UP                                                                       \
         : attempt(P##_const_base(table),                                                      \
                   tally_map_long_task_of(verb, P##_const_base(table), P##_tally_type(), &key, \
                                          words, value, out)))
#define TALLY_MAP_ATTEMPT(P, verb, value, out) \
    TALLY_MAP_ATTEMPT_WITH(tally_attempt, P, verb, value, out)

/* As tally_attempt(), but calls the typed `function` itself, so that it can be inlined. */
#define TALLY_MAP_ATTEMPT_UPDATE(base, given)                                                \
    __extension__({                                                                          \
        struct tally_task task = given;                                                      \
        struct tally_attempt_state attempt;                                                  \
        tally_attempt_begin(base, &task, &attempt);                                          \
        if (attempt.is_locked) {                                                             \
            tally_attempt_before_update(&task, &attempt);                                    \
            tally_attempt_after_update(base, &task, &attempt,                                \
                                       function(attempt.was_present, &room.value, context)); \
        }                                                                                    \
        tally_attempt_end(base, &task, &attempt);                                            \
        attempt.result;                                                                      \
    })
#define TALLY_MAP_KEY_COPY(P)                                                                  \
    (TALLY_MAP_IS_INLINED(P)                                                                   \
         ? tally_map_key_again(P##_const_base(table), P##_tally_type(), &key, words, key_room) \
         : &key)

/* The calls of the library. It writes whole words, so a value of another size goes by a buffer. */
#define TALLY_MAP_LIBRARY_CALLS(P)                                                                 \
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
    TALLY_INLINE bool P##_tally_get_late(const P##_table *table, const void *key,                  \
                                         P##_value *value)                                         \
    {                                                                                              \
        union P##_tally_buffer out;                                                                \
        return P##_tally_deliver(                                                                  \
            tally_map_get(P##_const_base(table), key, P##_tally_receiver(&out, value)), &out,      \
            value);                                                                                \
    }                                                                                              \
    TALLY_TYPED_FN tally_action P##_tally_call_update(bool found, uint64_t *room, void *context)   \
    {                                                                                              \
        const struct P##_tally_updater *updater =                                                  \
            TALLY_TYPED_CAST(struct P##_tally_updater *, context);                                 \
        void *buffer = room;                                                                       \
        return updater->function(                                                                  \
            found, &TALLY_TYPED_CAST(union P##_tally_buffer *, buffer)->value, updater->context);  \
    }                                                                                              \
    TALLY_INLINE tally_status P##_tally_update_late(P##_table *table, const void *key,             \
                                                    P##_update_fn *function, void *context)        \
    {                                                                                              \
        union P##_tally_buffer room;                                                               \
        struct P##_tally_updater updater = {function, context};                                    \
        return tally_map_update(P##_base(table), key, &room, P##_tally_call_update, &updater);     \
    }

#define TALLY_MAP_CALLS(P, N)                                                                      \
    TALLY_MAP_LIBRARY_CALLS(P)                                                                     \
    TALLY_INLINE bool N##_get(const P##_table *table, P##_key key, P##_value *value)               \
    {                                                                                              \
        TALLY_MAP_ROOM;                                                                            \
        union P##_tally_buffer found;                                                              \
        const enum tally_result result =                                                           \
            TALLY_MAP_ATTEMPT(P, TALLY_DO_GET, TALLY_TYPED_NULL, &found);                          \
        if (TALLY_UNLIKELY(result == TALLY_GAVE_UP))                                               \
            return P##_tally_get_late(table, TALLY_MAP_KEY_COPY(P), value);                        \
        if (result == TALLY_WAS_PRESENT && value)                                                  \
            tally_copy(value, &found, sizeof *value);                                              \
        return result == TALLY_WAS_PRESENT;                                                        \
    }                                                                                              \
    TALLY_TYPED_FN void N##_prefetch(const P##_table *table, P##_key key)                          \
    {                                                                                              \
        const tally_table *base = P##_const_base(table);                                           \
        if (TALLY_MAP_IS_INLINED(P) && TALLY_MAP_HAS_SHORT_KEY(P))                                 \
            tally_map_prefetch(                                                                    \
                base, TALLY_TYPED_NULL,                                                            \
                tally_map_first_word(P##_tally_type(), &key, tally_front_of(base)->seed));         \
        else                                                                                       \
            tally_map_prefetch(base, &key, 0);                                                     \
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
    TALLY_INLINE tally_status N##_add(P##_table *table, P##_key key, P##_value value,              \
                                      P##_value *existing)                                         \
    {                                                                                              \
        return P##_tally_store(TALLY_DO_ADD, table, key, &value, existing);                        \
    }                                                                                              \
    TALLY_INLINE tally_status N##_put(P##_table *table, P##_key key, P##_value value,              \
                                      P##_value *previous)                                         \
    {                                                                                              \
        return P##_tally_store(TALLY_DO_PUT, table, key, &value, previous);                        \
    }                                                                                              \
    TALLY_INLINE tally_status N##_update(P##_table *table, P##_key key, P##_update_fn *function,   \
                                         void *context)                                            \
    {                                                                                              \
        TALLY_MAP_ROOM;                                                                            \
        union P##_tally_buffer room;                                                               \
        return TALLY_STATUS_OR(                                                                    \
            TALLY_MAP_ATTEMPT_WITH(TALLY_MAP_ATTEMPT_UPDATE, P, TALLY_DO_UPDATE, &room,            \
                                   TALLY_TYPED_NULL),                                              \
            P##_tally_update_late(table, TALLY_MAP_KEY_COPY(P), function, context));               \
    }                                                                                              \
    TALLY_INLINE bool N##_remove(P##_table *table, P##_key key, P##_value *previous)               \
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

#define TALLY_SET_CALLS(P)                                              \
    TALLY_MAP_CALLS(P, P##_tally)                                       \
    TALLY_INLINE tally_status P##_add(P##_table *table, P##_key key)    \
    {                                                                   \
        return P##_tally_add(table, key, 0, TALLY_TYPED_NULL);          \
    }                                                                   \
    TALLY_INLINE bool P##_has(const P##_table *table, P##_key key)      \
    {                                                                   \
        return P##_tally_get(table, key, TALLY_TYPED_NULL);             \
    }                                                                   \
    TALLY_INLINE bool P##_remove(P##_table *table, P##_key key)         \
    {                                                                   \
        return P##_tally_remove(table, key, TALLY_TYPED_NULL);          \
    }                                                                   \
    TALLY_INLINE void P##_prefetch(const P##_table *table, P##_key key) \
    {                                                                   \
        P##_tally_prefetch(table, key);                                 \
    }

#define TALLY_STR_MAP_CALLS(P)                                                             \
    TALLY_MAP_CALLS(P, P##_tally)                                                          \
    TALLY_INLINE bool P##_get(const P##_table *table, const void *key, size_t length,      \
                              P##_value *value)                                            \
    {                                                                                      \
        return P##_tally_get(table, tally_string_of(key, length), value);                  \
    }                                                                                      \
    TALLY_INLINE void P##_prefetch(const P##_table *table, const void *key, size_t length) \
    {                                                                                      \
        P##_tally_prefetch(table, tally_string_of(key, length));                           \
    }                                                                                      \
    TALLY_INLINE tally_status P##_add(P##_table *table, const void *key, size_t length,    \
                                      P##_value value, P##_value *existing)                \
    {                                                                                      \
        return P##_tally_store(TALLY_DO_ADD, table, tally_string_of(key, length), &value,  \
                               existing);                                                  \
    }                                                                                      \
    TALLY_INLINE tally_status P##_put(P##_table *table, const void *key, size_t length,    \
                                      P##_value value, P##_value *previous)                \
    {                                                                                      \
        return P##_tally_store(TALLY_DO_PUT, table, tally_string_of(key, length), &value,  \
                               previous);                                                  \
    }                                                                                      \
    TALLY_INLINE tally_status P##_update(P##_table *table, const void *key, size_t length, \
                                         P##_update_fn *function, void *context)           \
    {                                                                                      \
        return P##_tally_update(table, tally_string_of(key, length), function, context);   \
    }                                                                                      \
    TALLY_INLINE bool P##_remove(P##_table *table, const void *key, size_t length,         \
                                 P##_value *previous)                                      \
    {                                                                                      \
        return P##_tally_remove(table, tally_string_of(key, length), previous);            \
    }

/* ---- Walks ---- */

/* `parameters` are those of the program's function, and `arguments` says how to call it, given a
 * `key`, a pointer to its `value`, and the `context`. */
#define TALLY_MAP_WALKS(P, parameters, arguments)                                                  \
    typedef bool P##_pick_fn parameters;                                                           \
    struct P##_tally_picker {                                                                      \
        P##_pick_fn *pick;                                                                         \
        void *context;                                                                             \
    };                                                                                             \
    TALLY_INLINE bool P##_tally_pick(P##_pick_fn *pick, P##_key key, const P##_value *value,       \
                                     void *context)                                                \
    {                                                                                              \
        (void)value;                                                                               \
        return pick arguments;                                                                     \
    }                                                                                              \
    TALLY_TYPED_FN bool P##_tally_call_pick(const void *key, const void *room, void *context)      \
    {                                                                                              \
        const struct P##_tally_picker *picker =                                                    \
            TALLY_TYPED_CAST(struct P##_tally_picker *, context);                                  \
        union P##_tally_key_buffer copy;                                                           \
        tally_copy(&copy, key, sizeof(P##_key));                                                   \
        return P##_tally_pick(picker->pick, copy.key,                                              \
                              &TALLY_TYPED_CAST(const union P##_tally_buffer *, room)->value,      \
                              picker->context);                                                    \
    }                                                                                              \
    TALLY_TYPED_FN tally_status P##_scan(const P##_table *table, tally_cursor *cursor,             \
                                         P##_pick_fn *visit, void *context)                        \
    {                                                                                              \
        struct P##_tally_picker picker = {visit, context};                                         \
        union P##_tally_buffer room;                                                               \
        return tally_map_scan(P##_const_base(table), cursor, &room, P##_tally_call_pick, &picker); \
    }                                                                                              \
    TALLY_TYPED_FN tally_status P##_remove_if(P##_table *table, P##_pick_fn *pick, void *context,  \
                                              size_t *removed)                                     \
    {                                                                                              \
        struct P##_tally_picker picker = {pick, context};                                          \
        union P##_tally_buffer room;                                                               \
        return tally_map_remove_if(P##_base(table), &room, P##_tally_call_pick, &picker, removed); \
    }                                                                                              \
    TALLY_INLINE bool P##_tally_next(tally_loop *loop, tally_loop_place *place, P##_key *key,      \
                                     P##_value *value)                                             \
    {                                                                                              \
        struct tally_shape shape = tally_map_shape(P##_tally_type());                              \
        const uint64_t *entry;                                                                     \
        if (!TALLY_MAP_FITS_SLOTS(sizeof *key, sizeof *value)) {                                   \
            union P##_tally_buffer out;                                                            \
            return P##_tally_deliver(tally_map_next(loop, key, P##_tally_receiver(&out, value)),   \
                                     &out, value);                                                 \
        }                                                                                          \
        if (!tally_loop_next(loop, place, shape.words, &entry))                                    \
            return false;                                                                          \
        tally_copy(key, entry + (P##_tally_type().keys == TALLY_HASHED_KEYS), sizeof *key);        \
        if (value)                                                                                 \
            tally_copy(value, entry + shape.key_words, sizeof *value);                             \
        return true;                                                                               \
    }

#define TALLY_STR_MAP_WALKS(P)                                                                  \
    TALLY_MAP_WALKS(P, (const void *key, size_t length, const P##_value *value, void *context), \
                    (key.bytes, key.length, value, context))                                    \
    TALLY_INLINE bool P##_tally_next_string(tally_loop *loop, tally_loop_place *place,          \
                                            const char **key, size_t *length, P##_value *value) \
    {                                                                                           \
        struct tally_string string;                                                             \
        if (!P##_tally_next(loop, place, &string, value))                                       \
            return false;                                                                       \
        *key = string.bytes;                                                                    \
        *length = string.length;                                                                \
        return true;                                                                            \
    }

/* NOLINTEND(bugprone-macro-parentheses,bugprone-sizeof-expression) */

#endif
