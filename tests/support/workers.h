/* Threads and child processes. Nothing here needs the library. */
#ifndef TALLY_TESTS_WORKERS_H
#define TALLY_TESTS_WORKERS_H

#include <pthread.h>
#include <sys/types.h>

pthread_t start_thread(void *(*function)(void *), void *argument);

typedef void thread_fn(unsigned index, void *context);

/* Runs `function` on `count` threads that start together, and waits for them all. */
void run_threads(unsigned count, thread_fn *function, void *context);

/* Polls until `condition` holds. The only deadline is Check's, so no test depends on speed. */
#define await(condition) \
    while (!(condition)) \
    nap()

void nap(void);

/* fork(), which must succeed. */
pid_t spawn(void);

/* Waits for a child, and returns its wait status. */
int reap(pid_t child);

/* The child must exit with 0. If one of its assertions failed, that is the failure reported. */
void require_success(pid_t child);

#endif
