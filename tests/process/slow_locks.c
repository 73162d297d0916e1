/* Forks beside threads that dawdle with every mutex, liburcu's included, as they start and end. */
#include "common.h"

#include <dlfcn.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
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
        hold_until(stopping);
    }

    return unlock(mutex);
}

/* A thread can be given a clock of its own, which moves on by a step each time that it is read. */
static _Thread_local struct clock {
    _Atomic uint64_t microseconds, step, readings;
    uint64_t alarm_at;
    void (*alarm)(void); /* called at that time, or NULL */
} * own_clock;

int clock_gettime(clockid_t id, struct timespec *now)
{
    int (*real)(clockid_t, struct timespec *);
    *(void **)&real = dlsym(RTLD_NEXT, __func__);
    if (!own_clock)
        return real(id, now);
    own_clock->microseconds += own_clock->step;
    const uint64_t time = own_clock->microseconds;
    own_clock->readings++;
    if (own_clock->alarm && time == own_clock->alarm_at)
        own_clock->alarm();
    *now = (struct timespec){(time_t)(time / 1000000), (long)(time % 1000000 * 1000)};
    return 0;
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

static pid_t spawn_by(struct clock *clock)
{
    own_clock = clock;
    const pid_t child = spawn();
    own_clock = NULL;
    return child;
}

START_TEST(a_fork_gives_up_on_a_thread_that_is_stuck_and_its_child_is_told)
{
    int errors[2];
    ck_assert_int_eq(pipe(errors), 0);
    const pthread_t thread = start_thread(stick_in_liburcu, NULL);
    await(stuck);
    const pid_t child = spawn_by(&(struct clock){.step = 100000});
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

/* ---- A thread that is kept from the processor, as one of low priority can be ---- */

static pthread_t latecomer;
static struct clock latecomers_clock;
static _Atomic bool latecomer_has_called, has_forked;

/* It stays until after the fork, since a thread that ends goes into liburcu again. */
static void *starve(void *unused)
{
    stick_in_liburcu(unused);
    sticks = false;
    stuck = false;
    hold_until(has_forked);
    return unused;
}

/* It has a clock that stands still, so it holds back for as long as the test likes. */
static void *call_during_the_fork(void *unused)
{
    own_clock = &latecomers_clock;
    tally_read_lock();
    tally_read_unlock();
    own_clock = NULL;
    latecomer_has_called = true;
    return unused;
}

static void end_the_starving(void)
{
    stopping = true;
    hold_until(!stuck);
}

static void fork_beside_a_starved_thread(void (*after_three_seconds)(void))
{
    const pthread_t starved = start_thread(starve, NULL);
    await(stuck);
    const pid_t child =
        spawn_by(&(struct clock){.step = 10000, .alarm_at = 3000000, .alarm = after_three_seconds});
    if (child == 0) {
        use_a_new_table(STRINGS);
        _exit(EXIT_SUCCESS);
    }
    require_success(child);
    has_forked = true;
    pthread_join(starved, NULL);
}

START_TEST(a_fork_waits_for_a_thread_that_is_starved)
{
    fork_beside_a_starved_thread(end_the_starving);
}
END_TEST

static void admit_a_latecomer_and_end_the_starving(void)
{
    end_the_starving();
    latecomer = start_thread(call_during_the_fork, NULL);
    await(latecomers_clock.readings >= 3);
}

static void ignore(int signal)
{
    (void)signal;
}

/* Just before the process is copied, the latecomer finds that it has held back for a second. The
 * signals cut its sleeps short, until it has had time for a call but not for another long wait. */
static void use_up_the_latecomers_patience(void)
{
    if (!latecomer)
        return;
    latecomers_clock.microseconds += 1000000;
    const uint64_t until = latecomers_clock.microseconds + 20000;
    latecomers_clock.step = 100;
    for (; latecomers_clock.microseconds < until && !latecomer_has_called; usleep(100))
        pthread_kill(latecomer, SIGUSR1);
    require(!latecomer_has_called);
}

/* A hook that is installed before the library's runs after it. */
static void install_hook(void)
{
    pthread_atfork(use_up_the_latecomers_patience, NULL, NULL);
}

__attribute__((section(".preinit_array"), used)) static void (*const at_start)(void) = install_hook;

START_TEST(a_fork_that_has_waited_long_still_has_threads_hold_back)
{
    signal(SIGUSR1, ignore);
    fork_beside_a_starved_thread(admit_a_latecomer_and_end_the_starving);
    pthread_join(latecomer, NULL);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_fork_waits_for_a_thread_that_is_starved);
    tcase_add_test(tests, a_fork_that_has_waited_long_still_has_threads_hold_back);
    tcase_add_test(tests, a_fork_gives_up_on_a_thread_that_is_stuck_and_its_child_is_told);
    tcase_add_loop_test(tests, a_child_inherits_no_lock_from_a_thread_that_is_starting_or_ending, 0,
                        DAWDLINGS);
}
