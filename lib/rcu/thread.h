/* What the library keeps for each thread.
 *
 * A thread's first call gives it the lowest free number, which selects its counters in every table
 * and its queue of retired memory. The number is freed when the thread exits, and the next thread
 * to take it carries on with both. */
#ifndef TALLY_LIB_RCU_THREAD_H
#define TALLY_LIB_RCU_THREAD_H

#include "base/compiler.h"

#include <stdbool.h>

/* Threads past this many at once have no number, and share what the others have to themselves. */
enum { MOST_THREADS = 1 << 16, NO_NUMBER = MOST_THREADS };

/* An open gate holds the offset of the thread's counters. The fast paths compare it with the
 * table's limit, and that one test also sends every thread with a shut gate to the slow path. */
#define SLOW_PATH_ONLY (UINT32_MAX - 1)
#define RUNNING_UPDATE UINT32_MAX /* shut because an update function is running */

struct thread {
    uint32_t fast_number;
    uint32_t number;
    uint64_t draws; /* advances with each random choice */
    bool releasing; /* a release function is running */
    bool retired;   /* set by each retirement, for a barrier to see what its releases did */
    bool must_pace; /* it has retired into a large backlog, or found no helper */
};

extern _Thread_local struct thread tally_self;

enum access { READS, WRITES };

void tally_thread_admit(enum access access, const char *call);

/* Begins every call: numbers a new thread, and stops the program if it may not make the call. */
static inline void thread_admit(enum access access, const char *call)
{
    if (UNLIKELY(tally_self.fast_number >= SLOW_PATH_ONLY))
        tally_thread_admit(access, call);
}

/* One more than the highest number ever given out. */
uint32_t tally_thread_numbers(void);

/* Takes a number that no thread has, so as to tidy what goes with it. */
bool tally_thread_number_borrow(uint32_t number);
void tally_thread_number_return(uint32_t number);

/* In the child of a fork: forgets the other threads, or refuses all further calls. */
void tally_threads_forget_others(void);
void tally_threads_refuse(void);
bool tally_threads_are_refused(void);

#endif
