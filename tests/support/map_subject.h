/* The maps and sets behind the subjects of the kinds from MAPS on. */
#ifndef TALLY_TESTS_MAP_SUBJECT_H
#define TALLY_TESTS_MAP_SUBJECT_H

#include "subject.h"
#include "suite.h"

#include <stdlib.h>
#include <tally/typed.h>

/* A call that the kind lacks is NULL. */
struct map_calls {
    tally_table *(*make)(const tally_options *options);
    size_t (*record_bytes)(uint64_t key);
    bool (*get)(const tally_table *table, uint64_t key, uint64_t *value);
    void (*prefetch)(const tally_table *table, uint64_t key);
    tally_status (*store)(tally_table *table, uint64_t key, uint64_t value, uint64_t *old,
                          bool replace);
    bool (*remove)(tally_table *table, uint64_t key, uint64_t *previous);
    void (*loop)(const tally_table *table, tally_u64_visit_fn *visit, void *context);
    tally_status (*scan)(const tally_table *table, tally_cursor *cursor, tally_u64_visit_fn *visit,
                         void *context);
    tally_status (*remove_if)(tally_table *table, tally_u64_visit_fn *pick, void *context,
                              size_t *removed);
    tally_status (*update)(tally_table *table, uint64_t key, tally_update_fn *function,
                           void *context);
    size_t (*get_many)(const tally_table *table, const uint64_t *keys, size_t count,
                       uint64_t *values, bool *found);
    tally_status (*update_many)(tally_table *table, const uint64_t *keys, size_t count,
                                nth_update_fn *function, void *context, size_t *done);
    tally_status (*add_many)(tally_table *table, const uint64_t *keys, size_t count, bool *added,
                             size_t *done);
};

/* In the order of their kinds. */
extern const struct map_calls *const calls_of_maps[MAP_KINDS];
extern const struct map_calls *const calls_of_sets[ALL_KINDS - SETS];

/* ---- What the two files that define those share. P is a prefix, and S a sort of key. ---- */

/* A record has a header, two copies of the value, the key and a NUL. */
static inline size_t map_record_bytes(size_t key_size, size_t value_size)
{
    return TALLY_MAP_FITS_SLOTS(key_size, value_size) ? 0 : 8 + 2 * value_size + key_size + 1;
}

/* Of just that length, so that AddressSanitizer sees a look past its end. NULL for none. glibc's
 * calloc() takes a lock, which would hide a missing fence from test_store_order.c. */
static inline void *array_new(size_t count, size_t size)
{
    void *array = count > 0 ? malloc(count * size) : NULL;
    require(array || count == 0);
    return array;
}

struct picker {
    tally_u64_visit_fn *pick;
    void *context;
};

#define KEYS_OF_A_BATCH(P, S)                                            \
    static P##_key *P##_subject_keys(const uint64_t *keys, size_t count) \
    {                                                                    \
        P##_key *own = array_new(count, sizeof *own);                    \
        for (size_t i = 0; i < count; i++)                               \
            own[i] = S##_key_of(keys[i]);                                \
        return own;                                                      \
    }

/* After P_subject_pick(), whose context is a struct picker. */
#define CALLS_ON_THE_TABLE(P)                                                                  \
    static tally_table *P##_subject_new(const tally_options *options)                          \
    {                                                                                          \
        return P##_base(tally_typed_new(P, options));                                          \
    }                                                                                          \
    static tally_status P##_subject_scan(const tally_table *table, tally_cursor *cursor,       \
                                         tally_u64_visit_fn *visit, void *context)             \
    {                                                                                          \
        return P##_scan((const void *)table, cursor, P##_subject_pick,                         \
                        &(struct picker){visit, context});                                     \
    }                                                                                          \
    static tally_status P##_subject_remove_if(tally_table *table, tally_u64_visit_fn *pick,    \
                                              void *context, size_t *removed)                  \
    {                                                                                          \
        return P##_remove_if((void *)table, P##_subject_pick, &(struct picker){pick, context}, \
                             removed);                                                         \
    }

/* The first fields of a struct map_calls, which every kind has. */
#define COMMON_CALLS(P)                                                               \
    P##_subject_new, P##_subject_record_bytes, P##_subject_get, P##_subject_prefetch, \
        P##_subject_store, P##_subject_remove, P##_subject_loop, P##_subject_scan,    \
        P##_subject_remove_if

#endif
