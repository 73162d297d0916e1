/* Threads and child processes. Nothing here needs the library. */
#ifndef TALLY_TESTS_WORKERS_H
#define TALLY_TESTS_WORKERS_H

#include <check.h>
#include <pthread.h>
#include <sys/types.h>

pthread_t start_thread(void *(*function)(void *), void *argument);

typedef void thread_fn(unsigned index, void *context);

/* Runs `function` on `count` threads that start together, and waits for them all. */
void run_threads(unsigned count, thread_fn *function, void *context);

/* Polls until `condition` holds. If it never does, the test fails after some 20 seconds, and the
 * message names the condition. */
#define await(condition)                                            \
    do {                                                            \
        unsigned naps = 0;                                          \
        while (!(condition)) {                                      \
            if (++naps == MOST_NAPS)                                \
                ck_abort_msg("waited in vain for: %s", #condition); \
            nap();                                                  \
        }                                                           \
    } while (0)

/* Counting naps rather than seconds makes the deadline later on a machine that is slow or busy. */
enum { MOST_NAPS = 32000 };

/* For a thread that stays where it is until the test lets it go, however long that is. */
#define hold_until(condition) \
    while (!(condition))      \
    nap()

void nap(void);

/* fork(), which must succeed. */
pid_t spawn(void);

/* Waits for a child, and returns its wait status. */
int reap(pid_t child);

/* The child must exit with 0. If one of its assertions failed, that is the failure reported. */
void require_success(pid_t child);

#endif
