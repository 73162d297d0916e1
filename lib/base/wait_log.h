/* How long writers have waited, and for what: in all, and in each of the last five periods of two
 * seconds. Nothing has to run for an old period to drop out, and an observer writes nothing. */
#ifndef TALLY_LIB_BASE_WAIT_LOG_H
#define TALLY_LIB_BASE_WAIT_LOG_H

#include "base/wait.h"

#define PERIOD (2 * SECOND)
enum { RECENT_PERIODS = 5 };

/* Counted from 1, so that 0 can stand for none. */
static inline uint64_t period_at(uint64_t time)
{
    return time / PERIOD + 1;
}

/* Each wait is of one kind. The first three are for chains, and the others for freeing. */
enum wait_kind {
    WAIT_LONG,      /* in a call that has waited for 250 ms */
    WAIT_HOT_CHAIN, /* for one of the last few chains that the thread waited for */
    WAIT_OTHER_CHAIN,
    WAIT_READERS,
    WAIT_RELEASES,
    WAIT_KINDS
};

/* All zeros is empty. Times are in nanoseconds. */
struct wait_log {
    _Atomic uint64_t total;
    struct wait_period {
        _Atomic uint64_t period;
        _Atomic uint64_t writers; /* a bit for each that waited: its thread's number modulo 64 */
        _Atomic uint64_t waited[WAIT_KINDS];
        _Atomic uint64_t pieces, first_began, last_ended;
    } periods[RECENT_PERIODS];
};

/* A long wait is logged in pieces, since a waiting thread wakes at least once a second. A piece of
 * two seconds means that the thread was stopped, by a debugger for instance, and is not counted. */
static inline uint64_t piece_of_wait(uint64_t began, uint64_t now)
{
    return time_from(began, now) < 2 * SECOND ? time_from(began, now) : 0;
}

/* Logs a piece of a wait, which ended at the time `now`. */
void tally_wait_log_add(struct wait_log *log, uint32_t thread_number, enum wait_kind kind,
                        uint64_t nanoseconds, uint64_t now);

struct wait_sums {
    uint64_t waited[WAIT_KINDS];
    uint64_t active; /* an estimate of how long the writers that waited were at work, in all */
};

/* Sums a table's two logs over the periods from the time `start` until `now`. */
struct wait_sums tally_wait_logs_read(const struct wait_log *chains, const struct wait_log *freeing,
                                      uint64_t start, uint64_t now);

#endif
