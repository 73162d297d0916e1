/* liburcu's register of reading threads, kept sound across fork().
 *
 * A thread takes a lock of liburcu's as it joins the register, and again just after it leaves.
 * liburcu's fork hooks do not cover that lock, and a child that inherited it held would hang at its
 * first new thread, or in exit(). So a fork waits for a moment when no thread is at either step. */
#ifndef TALLY_LIB_RCU_READERS_H
#define TALLY_LIB_RCU_READERS_H

#include <stdbool.h>
#include <stdint.h>

/* Registers the calling thread, which has this number or NO_NUMBER. */
void tally_reader_arrive(uint32_t number);

/* Once the thread is through liburcu's exit hook. */
void tally_reader_gone(uint32_t number);

/* Of the calling thread. If it is not, even section_is_open() would register it. */
bool tally_reader_is_registered(void);

/* liburcu's own hooks, with the above added. The first waits for a running grace period. */
void tally_readers_before_fork(void);
void tally_readers_after_fork_in_parent(void);

/* In every child, before liburcu's hook. */
void tally_readers_forget_others(void);

#endif
