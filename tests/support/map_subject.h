/* The maps behind the subjects of the kinds from MAPS on, one for each way of keeping entries. Each
 * value is spelled over three words, so that a torn one fails the test. */
#ifndef TALLY_TESTS_MAP_SUBJECT_H
#define TALLY_TESTS_MAP_SUBJECT_H

#include "subject.h"

/* One of LARGE_MAPS: its header, two copies of the value, the key and a NUL. */
enum { MAP_SUBJECT_RECORD_BYTES = 8 + 2 * 24 + 72 + 1 };

struct map_calls {
    tally_table *(*make)(const tally_options *options);
    bool (*get)(const tally_table *table, uint64_t key, uint64_t *value);
    void (*prefetch)(const tally_table *table, uint64_t key);
    tally_status (*store)(tally_table *table, uint64_t key, uint64_t value, uint64_t *old,
                          bool replace);
    tally_status (*update)(tally_table *table, uint64_t key, tally_update_fn *function,
                           void *context);
    bool (*remove)(tally_table *table, uint64_t key, uint64_t *previous);
    void (*loop)(const tally_table *table, tally_u64_visit_fn *visit, void *context);
    tally_status (*remove_if)(tally_table *table, tally_u64_visit_fn *pick, void *context,
                              size_t *removed);
};

const struct map_calls *map_calls(enum subject_kind kind);

#endif
