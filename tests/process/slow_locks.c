/* Forks beside threads that dawdle with every mutex, liburcu's included, as they start and end. */
#include "common.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <unistd.h>

enum { FORKS = 100, DAWDLE = 500 /* microseconds */ };
enum dawdling { WHILE_STARTING, WHILE_ENDING, DAWDLINGS };

static _Thread_local bool dawdles;
static _Atomic bool stopping;

/* The libraries' calls come here too. */
int pthread_mutex_unlock(pthread_mutex_t *mutex)
{
    int (*unlock)(pthread_mutex_t *);
    *(void **)&unlock = dlsym(RTLD_NEXT, __func__);
    if (dawdles)
        usleep(DAWDLE);
    return unlock(mutex);
}

static void visit(unsigned index, void *when)
{
    (void)index;
    dawdles = *(const enum dawdling *)when == WHILE_STARTING;
    tally_read_lock();
    tally_read_unlock();
    dawdles = !dawdles;
}

static void *start_threads(void *when)
{
    while (!stopping) {
        run_threads(1, visit, when);
        nap();
    }
    return NULL;
}

START_TEST(a_child_inherits_no_lock_from_a_thread_that_is_starting_or_ending)
{
    enum dawdling when = (enum dawdling)_i;
    uint64_t random = test_seed();
    const pthread_t starter = start_thread(start_threads, &when);
    for (unsigned i = 0; i < FORKS; i++) {
        usleep((useconds_t)random_below(&random, 4 * DAWDLE));
        const pid_t child = spawn();
        if (child == 0) {
            run_threads(1, visit, &when);
            exit(EXIT_SUCCESS);
        }
        require_success(child);
    }
    stopping = true;
    pthread_join(starter, NULL);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_child_inherits_no_lock_from_a_thread_that_is_starting_or_ending, 0,
                        DAWDLINGS);
}
