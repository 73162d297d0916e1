/* All that tally knows of liburcu's insides.
 *
 * Read sections are those of liburcu's bp flavour, but its public calls cannot keep tally's
 * promises. Its wait for readers has no deadline, polling for one starts a thread, its fork hooks
 * deadlock if two libraries call them, and it gives no notice when a thread leaves its register. So
 * this module relies on these facts of versions 0.13 to 0.15:
 *
 * - Each registered thread has a record, which begins with the counter that is described below.
 * - A record never moves. It is unmapped only after liburcu's destructor has run and the last
 *   thread has left the register.
 * - liburcu sets a record's `alloc` to 1 when it gives it out, and only ever tests that against 0.
 * - It compares only the lowest bit of an epoch, and carries the others along.
 * - It takes a thread out of the register in the destructor of a key whose value is the record.
 * - Its first fork hook returns with its locks held and every signal blocked.
 *
 * The inlined calls open and close sections by the same format of the counter, through two pointers
 * that come from here: see tally_open_section() in <tally/inline/attempt.h>. */
#ifndef TALLY_LIB_RCU_LIBURCU_H
#define TALLY_LIB_RCU_LIBURCU_H

#include "base/compiler.h"

/* Stops the program if the liburcu that it has loaded is visibly unlike that. The calling thread
 * must be in the register. */
void tally_liburcu_check(void);

/* ---- Counters ---- */

/* The low half of a thread's counter is the number of sections that are open. The high half is the
 * epoch: a copy of that of the global counter, made as the outermost section began. */
static inline uint32_t nesting_of(uint64_t counter)
{
    return (uint32_t)counter;
}

static inline uint32_t epoch_of(uint64_t counter)
{
    return (uint32_t)(counter >> 32);
}

/* The calling thread's, or NULL if it is not in the register. */
_Atomic uint64_t *tally_liburcu_own_counter(void);

_Atomic uint64_t *tally_liburcu_global_counter(void);

/* Sees to it that sections which begin from now on have another epoch than this one. A grace period
 * of liburcu's at the same moment can undo that, so callers keep asking. */
void tally_liburcu_advance_past(uint32_t epoch);

/* ---- Fences and grace periods ---- */

/* Whether readers leave out their fences, for tally_liburcu_fence_readers() to supply. */
bool tally_liburcu_has_membarrier(void);

/* Acts as a fence in every thread of the process. */
void tally_liburcu_fence_readers(void);

/* liburcu's own grace period. It has no deadline. */
void tally_liburcu_synchronize(void);

/* ---- Threads that end, and fork ---- */

/* Whether liburcu takes the calling thread out of the register when it ends. It must be in it. */
void tally_liburcu_set_exit_hook(bool enabled);

/* Writes the calling thread's id in its record, if it has one. */
void tally_liburcu_sign_record(uint32_t thread_id);

/* Closes the sections of a thread that a fork has left behind. It does nothing if the record has
 * lost that thread's id, since the program's own fork hook may have given it to a new thread. */
void tally_liburcu_close_sections(_Atomic uint64_t *counter, uint32_t thread_id);

/* Whether the calling thread looks as if it has called urcu_bp_before_fork(). */
bool tally_liburcu_seems_locked_for_fork(void);

#endif
