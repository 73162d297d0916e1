/* The map behind a subject of the kind MAPS. Its key has padding, which is never set, and its value
 * is spelled over three words, so that a torn one fails the test. */
#ifndef TALLY_TESTS_MAP_SUBJECT_H
#define TALLY_TESTS_MAP_SUBJECT_H

#include <tally/tally.h>

/* A record: its header, the key and two copies of the value. */
enum { MAP_SUBJECT_RECORD_BYTES = 8 + 16 + 2 * 24 };

tally_table *map_subject_new(const tally_options *options);
bool map_subject_get(const tally_table *table, uint64_t key, uint64_t *value);
void map_subject_prefetch(const tally_table *table, uint64_t key);
tally_status map_subject_store(tally_table *table, uint64_t key, uint64_t value, uint64_t *old,
                               bool replace);
tally_status map_subject_update(tally_table *table, uint64_t key, tally_update_fn *function,
                                void *context);
bool map_subject_remove(tally_table *table, uint64_t key, uint64_t *previous);
void map_subject_loop(const tally_table *table, tally_u64_visit_fn *visit, void *context);
tally_status map_subject_remove_if(tally_table *table, tally_u64_visit_fn *pick, void *context,
                                   size_t *removed);

#endif
