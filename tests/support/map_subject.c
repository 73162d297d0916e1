#include "map_subject.h"

#include "suite.h"

#include <tally/typed.h>

/* ---- Values ---- */

struct spelled {
    uint64_t plain, negated, tripled;
};

static struct spelled spell(uint64_t value)
{
    return (struct spelled){value, -value, 3 * value};
}

static uint64_t value_number(struct spelled value)
{
    require(value.negated == -value.plain && value.tripled == 3 * value.plain);
    return value.plain;
}

static bool deliver(bool found, const struct spelled *value, uint64_t *out)
{
    if (found && out)
        *out = value_number(*value);
    return found;
}

struct updater {
    tally_update_fn *function;
    void *context;
};

static tally_action update_spelled(bool found, struct spelled *value, void *context)
{
    const struct updater *updater = context;
    uint64_t number = value_number(*value);
    const tally_action action = updater->function(found, &number, updater->context);
    *value = spell(number);
    return action;
}

struct picker {
    tally_u64_visit_fn *pick;
    void *context;
};

/* ---- Keys. Each map P has P_key_of(), and P_number() for the way back. ---- */

/* Keys that are equal seldom have the same bytes, as when padding is never set. */
struct split_key {
    uint8_t low;
    uint32_t ignored;
    uint64_t high;
};

static struct split_key hashed_key_of(uint64_t key)
{
    static _Thread_local uint32_t calls;
    return (struct split_key){(uint8_t)key, calls++, key >> 8};
}

static uint64_t hashed_number(struct split_key key)
{
    return key.high << 8 | key.low;
}

static bool same_split_key(struct split_key a, struct split_key b)
{
    return a.low == b.low && a.high == b.high;
}

TALLY_MAP(hashed, struct split_key, struct spelled, hashed_number, same_split_key);

/* Four keys at a time differ only in their second word. */
struct byte_key {
    uint8_t bytes[13];
};

static struct byte_key bytes_key_of(uint64_t key)
{
    return (struct byte_key){
        {(uint8_t)(key >> 2), (uint8_t)(key >> 10), (uint8_t)(key >> 18), [12] = key % 4}};
}

static uint64_t bytes_number(struct byte_key key)
{
    const uint8_t *bytes = key.bytes;
    return (uint64_t)(bytes[0] << 2 | bytes[1] << 10 | bytes[2] << 18 | bytes[12]);
}

TALLY_MAP(bytes, struct byte_key, struct spelled, tally_map_hash_bytes, tally_map_equal_bytes);

struct large_key {
    uint64_t words[9];
};

static struct large_key large_key_of(uint64_t key)
{
    return (struct large_key){{[8] = key}};
}

static uint64_t large_number(struct large_key key)
{
    return key.words[8];
}

static bool same_large_key(struct large_key a, struct large_key b)
{
    return a.words[8] == b.words[8];
}

TALLY_MAP(large, struct large_key, struct spelled, large_number, same_large_key);

/* ---- The calls ---- */

#define MAP_CALLS(P)                                                                           \
    static tally_table *P##_subject_new(const tally_options *options)                          \
    {                                                                                          \
        return P##_base(tally_typed_new(P, options));                                          \
    }                                                                                          \
    static bool P##_subject_get(const tally_table *table, uint64_t key, uint64_t *value)       \
    {                                                                                          \
        struct spelled found = {0};                                                            \
        return deliver(P##_get((const void *)table, P##_key_of(key), value ? &found : NULL),   \
                       &found, value);                                                         \
    }                                                                                          \
    static void P##_subject_prefetch(const tally_table *table, uint64_t key)                   \
    {                                                                                          \
        P##_prefetch((const void *)table, P##_key_of(key));                                    \
    }                                                                                          \
    static tally_status P##_subject_store(tally_table *table, uint64_t key, uint64_t value,    \
                                          uint64_t *old, bool replace)                         \
    {                                                                                          \
        struct spelled found = {0}, *out = old ? &found : NULL;                                \
        const tally_status status =                                                            \
            replace ? P##_put((void *)table, P##_key_of(key), spell(value), out)               \
                    : P##_add((void *)table, P##_key_of(key), spell(value), out);              \
        deliver(status == TALLY_EXISTS, &found, old);                                          \
        return status;                                                                         \
    }                                                                                          \
    static tally_status P##_subject_update(tally_table *table, uint64_t key,                   \
                                           tally_update_fn *function, void *context)           \
    {                                                                                          \
        return P##_update((void *)table, P##_key_of(key), update_spelled,                      \
                          &(struct updater){function, context});                               \
    }                                                                                          \
    static bool P##_subject_remove(tally_table *table, uint64_t key, uint64_t *previous)       \
    {                                                                                          \
        struct spelled found = {0};                                                            \
        return deliver(P##_remove((void *)table, P##_key_of(key), previous ? &found : NULL),   \
                       &found, previous);                                                      \
    }                                                                                          \
    static void P##_subject_loop(const tally_table *table, tally_u64_visit_fn *visit,          \
                                 void *context)                                                \
    {                                                                                          \
        tally_map_for_each (P, (const void *)table, key, value) {                              \
            if (!visit(P##_number(key), value_number(value), context))                         \
                break;                                                                         \
        }                                                                                      \
    }                                                                                          \
    static bool P##_subject_pick(P##_key key, const struct spelled *value, void *context)      \
    {                                                                                          \
        const struct picker *picker = context;                                                 \
        return picker->pick(P##_number(key), value_number(*value), picker->context);           \
    }                                                                                          \
    static tally_status P##_subject_remove_if(tally_table *table, tally_u64_visit_fn *pick,    \
                                              void *context, size_t *removed)                  \
    {                                                                                          \
        return P##_remove_if((void *)table, P##_subject_pick, &(struct picker){pick, context}, \
                             removed);                                                         \
    }                                                                                          \
    static const struct map_calls P##_calls = {                                                \
        P##_subject_new,    P##_subject_get,    P##_subject_prefetch, P##_subject_store,       \
        P##_subject_update, P##_subject_remove, P##_subject_loop,     P##_subject_remove_if}

MAP_CALLS(hashed);
MAP_CALLS(bytes);
MAP_CALLS(large);

const struct map_calls *map_calls(enum subject_kind kind)
{
    return kind == MAPS ? &hashed_calls : kind == BYTE_MAPS ? &bytes_calls : &large_calls;
}
