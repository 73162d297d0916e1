#ifndef TALLY_TESTS_WORKERS_H
#define TALLY_TESTS_WORKERS_H

typedef void thread_fn(unsigned index, void *context);

/* Runs `function` on `count` threads that start together, and waits for them all. */
void run_threads(unsigned count, thread_fn *function, void *context);

/* Polls until `condition` holds. The only deadline is Check's, so no test depends on speed. */
#define await(condition) \
    while (!(condition)) \
    nap()

void nap(void);

#endif
