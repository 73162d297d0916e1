/* What the tests of statistics share. */
#ifndef TALLY_TESTS_STATS_FIXTURES_H
#define TALLY_TESTS_STATS_FIXTURES_H

#include "subject.h"
#include "suite.h"
#include "text.h"
#include "workers.h"

#include <pthread.h>
#include <stdatomic.h>

void add_statistics_tests(TCase *tests);
void add_sampling_tests(TCase *tests);
void add_snapshot_tests(TCase *tests);
void add_pause_tests(TCase *tests);
void add_diagnosis_tests(TCase *tests);
void add_wait_tests(TCase *tests);
void add_stall_tests(TCase *tests);
void add_recent_tests(TCase *tests);
void add_tracking_tests(TCase *tests);
void add_report_tests(TCase *tests);
void add_file_tests(TCase *tests);

/* A table with the keys from 0 up to `entries`, and no resize left running. */
struct subject filled(enum subject_kind kind, tally_options options, uint64_t entries);
void fill(struct subject subject, uint64_t first, uint64_t end);

/* Moves the monotonic clock forward, for the library too. */
void skip_seconds(unsigned seconds);
void skip_milliseconds(uint64_t milliseconds);

/* Each lasts until the next call of the same function. */
const tally_snapshot *snapshot_of(const tally_table *table, unsigned flags);
const tally_process_snapshot *process_snapshot(void);
const char *report_of(const tally_table *table, tally_format format, unsigned flags);

/* Asserts that the table has this finding and no other. It lasts until the next snapshot_of(). */
const tally_finding *only_finding(const tally_table *table, tally_fault fault);
void assert_healthy(const tally_table *table);

/* A thread that keeps a key's chain locked, from inside an update function. A resize cannot get
 * past that chain, so with a `capacity` another thread also holds a resize open. */
struct blockade {
    struct subject subject;
    uint64_t key;
    size_t capacity;
    pthread_t holder, reserver;
    _Atomic bool holding, lifted;
};

void blockade_key(struct blockade *blockade, struct subject subject, uint64_t key);

/* Of key 0. */
void blockade_begin(struct blockade *blockade, struct subject subject, size_t capacity);
void blockade_end(struct blockade *blockade);

#endif
