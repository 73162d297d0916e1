/* Forks beside threads that dawdle with every mutex, liburcu's included, as they start and end. */
#include "common.h"

#include <dlfcn.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <unistd.h>

enum { FORKS = 100, DAWDLE = 500 /* microseconds */ };
enum dawdling { WHILE_STARTING, WHILE_ENDING, DAWDLINGS };

static _Thread_local bool dawdles;
static _Atomic bool stopping, stuck;
static _Thread_local bool sticks;

/* The libraries' calls come here too. */
int pthread_mutex_unlock(pthread_mutex_t *mutex)
{
    int (*unlock)(pthread_mutex_t *);
    *(void **)&unlock = dlsym(RTLD_NEXT, __func__);
    if (dawdles)
        usleep(DAWDLE);
    if (sticks) {
        stuck = true;
        await(stopping);
    }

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

static void *stick_in_liburcu(void *unused)
{
    sticks = true;
    tally_read_lock();
    tally_read_unlock();
    return unused;
}

START_TEST(a_fork_gives_up_on_a_thread_that_is_stuck_and_its_child_is_told)
{
    int errors[2];
    ck_assert_int_eq(pipe(errors), 0);
    const pthread_t thread = start_thread(stick_in_liburcu, NULL);
    await(stuck);
    const pid_t child = spawn();
    if (child == 0) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        dup2(errors[1], STDERR_FILENO);
        tally_barrier();
        _exit(EXIT_SUCCESS);
    }
    const int status = reap(child);
    ck_assert(WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT);
    char message[256] = "";
    ck_assert_int_gt(read(errors[0], message, sizeof message - 1), 0);
    ck_assert_msg(strstr(message, "tally_barrier") && strstr(message, "stuck"), "%s", message);
    stopping = true;
    pthread_join(thread, NULL);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_fork_gives_up_on_a_thread_that_is_stuck_and_its_child_is_told);
    tcase_add_loop_test(tests, a_child_inherits_no_lock_from_a_thread_that_is_starting_or_ending, 0,
                        DAWDLINGS);
}
