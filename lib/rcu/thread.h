/* What the library keeps for each thread, from its first call to its exit, and across fork().
 *
 * The first call gives it the lowest free number, which selects its counters in every table. The
 * number is freed when the thread exits, and the next thread to take it carries on with those. */
#ifndef TALLY_LIB_RCU_THREAD_H
#define TALLY_LIB_RCU_THREAD_H

#include "rcu/readers.h"

/* A thread's `fast_number` is its number times this, which is the size of what it selects. */
enum { FAST_NUMBER_STEP = 16 };

/* Values of `fast_number` for a thread that needs more care. They match no thread's counters. */
#define SLOW_PATH_ONLY (UINT32_MAX - 1)
#define RUNNING_UPDATE UINT32_MAX

enum thread_stage { THREAD_NEW, THREAD_ENROLLED, THREAD_ENDING };

struct thread {
    uint32_t fast_number; /* one of the two values above, unless it may take the fast paths */
    uint32_t number;
    _Atomic uint64_t *counter; /* liburcu's; good only for the fast paths */
    struct reader *reader;     /* NULL while the thread has not been admitted */
    uint64_t draws;            /* advances with each random choice */
    void (*at_exit)(void);     /* or NULL */
    enum thread_stage stage;
    uint8_t shared_calls[2]; /* by `access`: advances with each call on a table's shared counters */
    bool releasing;          /* a release function is running */
    bool must_settle;        /* see throttle.h */
};

extern INTERNAL THREAD_LOCAL struct thread tally_self;

enum access { READS, WRITES };

void tally_thread_admit(enum access access, const char *call);

static inline bool thread_is_fast(void)
{
    return LIKELY(tally_self.fast_number < SLOW_PATH_ONLY);
}

/* Begins every call: numbers a new thread, and stops the program if it may not make the call. */
static inline void thread_admit(enum access access, const char *call)
{
    if (!thread_is_fast())
        tally_thread_admit(access, call);
}

/* Whether this is the child of a fork that may make no call. */
bool tally_process_is_unusable(void);

/* Whether a grace period can supply the readers' fences, through membarrier(). */
bool tally_readers_need_no_fence(void);

#endif
