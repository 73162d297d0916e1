/* One map for each way of keeping entries. Each value is spelled over all its words, so that a torn
 * one fails the test. */
#include "map_subject.h"

#include "subject_keys.h"

/* ---- Values ---- */

struct spelled {
    uint64_t words[3];
};

struct wide {
    uint64_t words[11];
};

struct huge {
    uint64_t words[TALLY_MOST_VALUE_WORDS + 1];
};

static void spell(uint64_t *words, size_t size, uint64_t number)
{
    for (size_t i = 0; i < size / sizeof *words; i++)
        words[i] = (2 * i + 1) * number;
}

static uint64_t number_in(const uint64_t *words, size_t size)
{
    for (size_t i = 1; i < size / sizeof *words; i++)
        require(words[i] == (2 * i + 1) * words[0]);
    return words[0];
}

#define SPELL(value, number) spell((value).words, sizeof(value), number)
#define NUMBER_IN(value) number_in((value).words, sizeof(value))

struct updater {
    tally_update_fn *function;
    nth_update_fn *nth_function;
    void *context;
};

/* ---- What every map has. KEY(S, key) gives the arguments for a key. ---- */

#define CALLS_ON_A_KEY(P, KEY, S)                                                                \
    static bool P##_subject_deliver(bool found, const P##_value *value, uint64_t *out)           \
    {                                                                                            \
        if (found && out)                                                                        \
            *out = NUMBER_IN(*value);                                                            \
        return found;                                                                            \
    }                                                                                            \
    static bool P##_subject_get(const tally_table *table, uint64_t key, uint64_t *value)         \
    {                                                                                            \
        P##_value found = {0};                                                                   \
        return P##_subject_deliver(                                                              \
            P##_get((const void *)table, KEY(S, key), value ? &found : NULL), &found, value);    \
    }                                                                                            \
    static void P##_subject_prefetch(const tally_table *table, uint64_t key)                     \
    {                                                                                            \
        P##_prefetch((const void *)table, KEY(S, key));                                          \
    }                                                                                            \
    static tally_status P##_subject_store(tally_table *table, uint64_t key, uint64_t number,     \
                                          uint64_t *old, bool replace)                           \
    {                                                                                            \
        P##_value value, found = {0}, *out = old ? &found : NULL;                                \
        SPELL(value, number);                                                                    \
        const tally_status status = replace ? P##_put((void *)table, KEY(S, key), value, out)    \
                                            : P##_add((void *)table, KEY(S, key), value, out);   \
        P##_subject_deliver(status == TALLY_EXISTS, &found, old);                                \
        return status;                                                                           \
    }                                                                                            \
    static tally_action P##_subject_apply_nth(bool found, P##_value *value, size_t index,        \
                                              void *context)                                     \
    {                                                                                            \
        const struct updater *updater = context;                                                 \
        uint64_t number = NUMBER_IN(*value);                                                     \
        const tally_action action =                                                              \
            updater->function ? updater->function(found, &number, updater->context)              \
                              : updater->nth_function(found, &number, index, updater->context);  \
        SPELL(*value, number);                                                                   \
        return action;                                                                           \
    }                                                                                            \
    static tally_action P##_subject_apply(bool found, P##_value *value, void *context)           \
    {                                                                                            \
        return P##_subject_apply_nth(found, value, 0, context);                                  \
    }                                                                                            \
    static tally_status P##_subject_update(tally_table *table, uint64_t key,                     \
                                           tally_update_fn *function, void *context)             \
    {                                                                                            \
        return P##_update((void *)table, KEY(S, key), P##_subject_apply,                         \
                          &(struct updater){function, NULL, context});                           \
    }                                                                                            \
    static bool P##_subject_remove(tally_table *table, uint64_t key, uint64_t *previous)         \
    {                                                                                            \
        P##_value found = {0};                                                                   \
        return P##_subject_deliver(                                                              \
            P##_remove((void *)table, KEY(S, key), previous ? &found : NULL), &found, previous); \
    }

/* ---- Keys of a fixed size ---- */

#define WHOLE_KEY(S, key) S##_key_of(key)

#define MAP_CALLS(P, S)                                                                       \
    CALLS_ON_A_KEY(P, WHOLE_KEY, S)                                                           \
    KEYS_OF_A_BATCH(P, S)                                                                     \
    static size_t P##_subject_record_bytes(uint64_t key)                                      \
    {                                                                                         \
        (void)key;                                                                            \
        return map_record_bytes(sizeof(P##_key), sizeof(P##_value));                          \
    }                                                                                         \
    static size_t P##_subject_get_many(const tally_table *table, const uint64_t *keys,        \
                                       size_t count, uint64_t *numbers, bool *found)          \
    {                                                                                         \
        P##_key *own = P##_subject_keys(keys, count);                                         \
        P##_value *values = numbers ? array_new(count, sizeof *values) : NULL;                \
        for (size_t i = 0; values && i < count; i++)                                          \
            SPELL(values[i], numbers[i]);                                                     \
        const size_t hits = P##_get_many((const void *)table, own, count, values, found);     \
        for (size_t i = 0; values && i < count; i++)                                          \
            numbers[i] = NUMBER_IN(values[i]);                                                \
        free(values);                                                                         \
        free(own);                                                                            \
        return hits;                                                                          \
    }                                                                                         \
    static tally_status P##_subject_update_many(tally_table *table, const uint64_t *keys,     \
                                                size_t count, nth_update_fn *function,        \
                                                void *context, size_t *done)                  \
    {                                                                                         \
        P##_key *own = P##_subject_keys(keys, count);                                         \
        const tally_status status =                                                           \
            P##_update_many((void *)table, own, count, P##_subject_apply_nth,                 \
                            &(struct updater){NULL, function, context}, done);                \
        free(own);                                                                            \
        return status;                                                                        \
    }                                                                                         \
    static void P##_subject_loop(const tally_table *table, tally_u64_visit_fn *visit,         \
                                 void *context)                                               \
    {                                                                                         \
        tally_map_for_each (P, (const void *)table, key, value) {                             \
            if (!visit(S##_number(key), NUMBER_IN(value), context))                           \
                break;                                                                        \
        }                                                                                     \
    }                                                                                         \
    static bool P##_subject_pick(P##_key key, const P##_value *value, void *context)          \
    {                                                                                         \
        const struct picker *picker = context;                                                \
        return picker->pick(S##_number(key), NUMBER_IN(*value), picker->context);             \
    }                                                                                         \
    CALLS_ON_THE_TABLE(P)                                                                     \
    static const struct map_calls P##_calls = {COMMON_CALLS(P), .update = P##_subject_update, \
                                               .get_many = P##_subject_get_many,              \
                                               .update_many = P##_subject_update_many}

TALLY_MAP(hashed, struct split_key, struct spelled, split_number, same_split_key);
TALLY_MAP(bytes, struct byte_key, struct spelled, tally_map_hash_bytes, tally_map_equal_bytes);
TALLY_MAP(large, struct large_key, struct spelled, large_number, same_large_key);
MAP_CALLS(hashed, split);
MAP_CALLS(bytes, byte);
MAP_CALLS(large, large);

/* ---- Strings ---- */

static size_t name_record_bytes(uint64_t key, size_t value_size)
{
    enum { HEADER_AND_NUL = 5 };
    const size_t length = name_key_of(key).length;
    if (!TALLY_MAP_FITS_SLOTS(0, value_size))
        return map_record_bytes(length, value_size);
    return length > TALLY_LONGEST_SHORT_KEY ? length + HEADER_AND_NUL : 0;
}

#define BYTES_AND_LENGTH(S, key) S##_key_of(key).bytes, S##_key_of(key).length

#define STRING_MAP_CALLS(P)                                                                \
    CALLS_ON_A_KEY(P, BYTES_AND_LENGTH, name)                                              \
    static size_t P##_subject_record_bytes(uint64_t key)                                   \
    {                                                                                      \
        return name_record_bytes(key, sizeof(P##_value));                                  \
    }                                                                                      \
    static void P##_subject_loop(const tally_table *table, tally_u64_visit_fn *visit,      \
                                 void *context)                                            \
    {                                                                                      \
        tally_str_map_for_each (P, (const void *)table, key, length, value) {              \
            if (!visit(name_number(key, length), NUMBER_IN(value), context))               \
                break;                                                                     \
        }                                                                                  \
    }                                                                                      \
    static bool P##_subject_pick(const void *key, size_t length, const P##_value *value,   \
                                 void *context)                                            \
    {                                                                                      \
        const struct picker *picker = context;                                             \
        return picker->pick(name_number(key, length), NUMBER_IN(*value), picker->context); \
    }                                                                                      \
    CALLS_ON_THE_TABLE(P)                                                                  \
    static const struct map_calls P##_calls = {COMMON_CALLS(P), .update = P##_subject_update}

TALLY_STR_MAP(names, struct spelled);
TALLY_STR_MAP(wide_names, struct wide);
TALLY_STR_MAP(large_names, struct huge);
STRING_MAP_CALLS(names);
STRING_MAP_CALLS(wide_names);
STRING_MAP_CALLS(large_names);

const struct map_calls *const calls_of_maps[MAP_KINDS] = {
    &hashed_calls, &bytes_calls, &large_calls, &names_calls, &wide_names_calls, &large_names_calls};
