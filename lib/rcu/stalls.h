/* Which threads are holding up freeing. Each says so in its `struct reader`, so that an observer
 * needs only those and the time, and can work on a copy of them. */
#ifndef TALLY_LIB_RCU_STALLS_H
#define TALLY_LIB_RCU_STALLS_H

#include "rcu/readers.h"

#include <tally/snapshot.h>

/* The latest stall of each kind that was long enough to be a finding, for after it has ended. */
extern INTERNAL struct past_stalls {
    struct past_stall {
        _Atomic uint64_t since, seen_at; /* when it began, and was last known to be going on */
        _Atomic uint32_t thread_id;
    } reader, release;
} tally_past_stalls;

/* The thread has been holding up freeing from the time `since` until now. */
void tally_stall_note(struct past_stall *past, const struct reader *reader, uint64_t since,
                      uint64_t now);

/* Takes one thread into account in `reader` and `release`, apart from their names. `counter` is the
 * value of liburcu's counter for it. */
void tally_stalls_add(const struct reader *reader, uint64_t counter, uint64_t now,
                      tally_process_snapshot *out);

/* Once every thread has been added: fills in `recent_reader` and `recent_release` likewise. */
void tally_stalls_recall(const struct past_stalls *past, uint64_t now, tally_process_snapshot *out);

/* Asks the system for the names of the threads that have stalled for long enough to be a finding.
 * `process` is as in /proc. A name stays empty if there is no answer. */
void tally_stalls_name(const char *process, tally_process_snapshot *out);

#endif
