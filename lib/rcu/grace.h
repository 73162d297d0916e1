/* Grace periods: knowing when every read section that was open at some moment has ended.
 *
 * liburcu's own wait has no deadline, sleeps in steps of 10 ms, and holds locks that a fork must
 * not copy. A writer can afford none of that. So tally polls each reader itself: a reader is past a
 * grace period once liburcu's counter shows it in no section, or in one of a later epoch. liburcu's
 * wait is used only for threads with no number, which cannot be polled, and as the last resort when
 * there is no memory to retire an item.
 *
 * One grace period runs at a time, and only one thread at a time may begin, poll or end it. */
#ifndef TALLY_LIB_RCU_GRACE_H
#define TALLY_LIB_RCU_GRACE_H

#include "base/compiler.h"

#include <stdbool.h>

void tally_grace_begin(void);

/* Whether it has ended. Never blocks. */
bool tally_grace_poll(void);

/* After a poll that failed: whether only threads with no number remain, and liburcu can be asked to
 * wait for those. */
bool tally_grace_needs_liburcu(void);

/* Ends the grace period. Call it only after a tally_grace_wait() that started after
 * tally_grace_begin(). */
void tally_grace_end(void);

/* ---- For any thread ---- */

/* Waits for every section that is open now, however long that takes. The caller must be in none. */
void tally_grace_wait(void);

/* Nanoseconds since the running grace period began, or 0 if none is running. */
uint64_t tally_grace_age(void);

/* Whether no grace period can end before the calling thread has left the section that it is in. */
bool tally_grace_awaits_caller(void);

/* Both are 0 if no grace period is running. */
extern INTERNAL struct grace_times {
    _Atomic uint64_t began;
    _Atomic uint64_t progressed; /* when it began, or a reader last stopped holding it up */
} tally_grace_times;

#endif
