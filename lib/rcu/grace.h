/* Grace periods: knowing when every read section that was open at some moment has ended.
 *
 * liburcu's own wait has no deadline, sleeps in steps of 10 ms, and holds locks that a fork must
 * not copy. A writer can afford none of that. So a grace period is watched from outside: a reader
 * is past it once liburcu's counter shows it in no section, or in one of a later epoch. The wait is
 * left to liburcu only while there are threads with no number, which cannot be watched.
 *
 * One grace period runs at a time, and only one thread at a time may begin, poll or end it. */
#ifndef TALLY_LIB_RCU_GRACE_H
#define TALLY_LIB_RCU_GRACE_H

#include "base/compiler.h"

#include <stdbool.h>

void tally_grace_begin(void);

/* Whether it has ended. Never blocks. */
bool tally_grace_poll(void);

/* After a poll that failed: whether only tally_grace_wait() can end it. */
bool tally_grace_needs_liburcu(void);

/* Ends it, after a tally_grace_wait() that began later than it did. */
void tally_grace_end(void);

/* ---- For any thread ---- */

/* Waits for every section that is open now, however long that takes. The caller must be in none. */
void tally_grace_wait(void);

/* Nanoseconds since the running grace period began, or 0 if none is running. */
uint64_t tally_grace_age(void);

/* Whether no grace period can end before the calling thread has left the section that it is in. */
bool tally_grace_awaits_caller(void);

extern INTERNAL struct grace_times {
    _Atomic uint64_t began;      /* 0 if none is running, like the next */
    _Atomic uint64_t progressed; /* when it began, or a reader last stopped holding it up */
} tally_grace_times;

#endif
