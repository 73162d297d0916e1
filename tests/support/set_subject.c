/* One set for each way of keeping keys. */
#include "map_subject.h"
#include "subject_keys.h"

static bool deliver(bool found, uint64_t key, uint64_t *value)
{
    if (found && value)
        *value = key;
    return found;
}

#define SET_CALLS(P, S)                                                                           \
    KEYS_OF_A_BATCH(P, S)                                                                         \
    static size_t P##_subject_record_bytes(uint64_t key)                                          \
    {                                                                                             \
        (void)key;                                                                                \
        return map_record_bytes(sizeof(P##_key), 0);                                              \
    }                                                                                             \
    static bool P##_subject_get(const tally_table *table, uint64_t key, uint64_t *value)          \
    {                                                                                             \
        return deliver(P##_has((const void *)table, S##_key_of(key)), key, value);                \
    }                                                                                             \
    static void P##_subject_prefetch(const tally_table *table, uint64_t key)                      \
    {                                                                                             \
        P##_prefetch((const void *)table, S##_key_of(key));                                       \
    }                                                                                             \
    static tally_status P##_subject_store(tally_table *table, uint64_t key, uint64_t value,       \
                                          uint64_t *old, bool replace)                            \
    {                                                                                             \
        (void)value, (void)replace;                                                               \
        const tally_status status = P##_add((void *)table, S##_key_of(key));                      \
        deliver(status == TALLY_EXISTS, key, old);                                                \
        return status;                                                                            \
    }                                                                                             \
    static bool P##_subject_remove(tally_table *table, uint64_t key, uint64_t *previous)          \
    {                                                                                             \
        return deliver(P##_remove((void *)table, S##_key_of(key)), key, previous);                \
    }                                                                                             \
    static size_t P##_subject_get_many(const tally_table *table, const uint64_t *keys,            \
                                       size_t count, uint64_t *values, bool *found)               \
    {                                                                                             \
        P##_key *own = P##_subject_keys(keys, count);                                             \
        const size_t hits = P##_has_many((const void *)table, own, count, found);                 \
        for (size_t i = 0; values && found && i < count; i++)                                     \
            deliver(found[i], keys[i], &values[i]);                                               \
        free(own);                                                                                \
        return hits;                                                                              \
    }                                                                                             \
    static tally_status P##_subject_add_many(tally_table *table, const uint64_t *keys,            \
                                             size_t count, bool *added, size_t *done)             \
    {                                                                                             \
        P##_key *own = P##_subject_keys(keys, count);                                             \
        const tally_status status = P##_add_many((void *)table, own, count, added, done);         \
        free(own);                                                                                \
        return status;                                                                            \
    }                                                                                             \
    static void P##_subject_loop(const tally_table *table, tally_u64_visit_fn *visit,             \
                                 void *context)                                                   \
    {                                                                                             \
        tally_set_for_each (P, (const void *)table, key) {                                        \
            if (!visit(S##_number(key), S##_number(key), context))                                \
                break;                                                                            \
        }                                                                                         \
    }                                                                                             \
    static bool P##_subject_pick(P##_key key, void *context)                                      \
    {                                                                                             \
        const struct picker *picker = context;                                                    \
        return picker->pick(S##_number(key), S##_number(key), picker->context);                   \
    }                                                                                             \
    CALLS_ON_THE_TABLE(P)                                                                         \
    static const struct map_calls P##_calls = {COMMON_CALLS(P), .get_many = P##_subject_get_many, \
                                               .add_many = P##_subject_add_many}

TALLY_SET(integers, uint64_t, tally_map_hash_integer, tally_map_equal_integer);
TALLY_SET(bytes, struct byte_key, tally_map_hash_bytes, tally_map_equal_bytes);
TALLY_SET(hashed, struct split_key, split_number, same_split_key);
TALLY_SET(large, struct large_key, large_number, same_large_key);
SET_CALLS(integers, integer);
SET_CALLS(bytes, byte);
SET_CALLS(hashed, split);
SET_CALLS(large, large);

const struct map_calls *const calls_of_sets[ALL_KINDS - SETS] = {&integers_calls, &bytes_calls,
                                                                 &hashed_calls, &large_calls};
