/* Starting and joining the library's own threads. */
#ifndef TALLY_LIB_BASE_SPAWN_H
#define TALLY_LIB_BASE_SPAWN_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* Set by tally_set_helper_thread(false). */
extern _Atomic bool tally_threads_are_forbidden;

/* The thread takes none of the program's signals, except those that its own faults raise. */
bool tally_spawn(pthread_t *thread, void *(*function)(void *), void *argument);

/* For a new thread to call first. Names it, and gives it the main thread's affinity in case the
 * thread that started it was pinned. */
void tally_spawned(const char *name);

/* Joins a thread, or detaches it if it is still running after that long. */
void tally_join(pthread_t thread, uint64_t nanoseconds);

/* The calling thread's scheduling policy and nice value as one number. Higher runs sooner. */
int tally_priority(void);

/* Whether a thread raises this signal on itself when it crashes. */
bool tally_signal_is_a_fault(int signal);

#endif
