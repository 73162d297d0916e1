/* What the tests of faults and of the process share. */
#ifndef TALLY_TESTS_COMMON_H
#define TALLY_TESTS_COMMON_H

#include "subject.h"
#include "suite.h"
#include "workers.h"

#include <pthread.h>
#include <stdatomic.h>

/* ---- Tables in which each key is its own value ---- */

/* Adds the keys from `first` up to `end`, which must be absent. */
void fill(struct subject subject, uint64_t first, uint64_t end);

/* Removes them. They must be present. */
void drain(struct subject subject, uint64_t first, uint64_t end);

/* Lookups, a walk and the count must all show the keys below `end`, and no others. */
void require_keys(struct subject subject, uint64_t end);

/* A table whose release function adds 1 to *releases. */
struct subject counting_subject(enum subject_kind kind, _Atomic uint64_t *releases);

/* For tally_defer(): adds 1 to an _Atomic uint64_t. */
void count_call(void *calls);

tally_action increment(bool found, uint64_t *value, void *context);
tally_statistics statistics_of(struct subject subject);

/* Adds keys from `first` until a resize is left unfinished, with at least `least` in the table.
 * Returns the first key that it did not add. */
uint64_t fill_until_resizing(struct subject subject, uint64_t first, uint64_t least);

/* Grows, checks, shrinks and frees a table of its own, from start to last release. */
void use_a_new_table(enum subject_kind kind);

/* ---- The process ---- */

/* A number from /proc/self/status, such as "Threads" or "VmRSS" (in KiB). */
uint64_t process_status(const char *field);

/* ---- Threads ---- */

/* A thread that stays in a read section from one call to the other. */
struct stalled_reader {
    pthread_t thread;
    _Atomic bool reading;
    tally_table *table;
};

void stall_reader(struct stalled_reader *reader);

/* The same inside an update of key 0 of an integer table, and so with its chain locked. */
void stall_updater(struct stalled_reader *reader, tally_table *table);

void resume_reader(struct stalled_reader *reader);

bool grace_period_is_running(void);

/* Whether one has lasted well past the point at which a reader counts as stalled. */
bool grace_period_is_old(void);

#endif
