/* Forks in a program that made its own hooks first, and only then loaded LIBRARY_PATH. Its fork
 * hooks run inside the library's, and its exit hooks can come between the library's and liburcu's.
 */
#include "suite.h"
#include "workers.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <tally/table.h>
#include <unistd.h>

static void (*read_lock)(void), (*read_unlock)(void);
static __typeof__(tally_defer) *defer;

static void load(void)
{
    void *library = dlopen(LIBRARY_PATH, RTLD_NOW);
    require(library);
    *(void **)&read_lock = dlsym(library, "tally_read_lock");
    *(void **)&read_unlock = dlsym(library, "tally_read_unlock");
    *(void **)&defer = dlsym(library, "tally_defer");
}

static void call(void)
{
    read_lock();
    read_unlock();
}

/* exit() takes the lock that liburcu's fork hooks leave out. */
static void fork_and_exit(void)
{
    const pid_t child = spawn();
    if (child == 0)
        exit(EXIT_SUCCESS);
    require_success(child);
}

/* ---- The program's fork hooks ---- */

static unsigned hooks_run;

static void call_from_hook(void)
{
    call();
    hooks_run++;
}

static void *fork_as_first_act(void *unused)
{
    fork_and_exit();
    return unused;
}

START_TEST(a_fork_hook_may_make_its_threads_first_call)
{
    ck_assert_int_eq(pthread_atfork(call_from_hook, call_from_hook, call_from_hook), 0);
    load();
    fork_and_exit();
    pthread_join(start_thread(fork_as_first_act, NULL), NULL);
    ck_assert_uint_eq(hooks_run, 4);
}
END_TEST

static _Atomic bool may_call, has_called;
static _Atomic pid_t caller;

static void *call_when_told(void *unused)
{
    await(may_call);
    caller = gettid();
    call();
    has_called = true;
    return unused;
}

static bool is_asleep(pid_t thread)
{
    char path[64], state = 0;
    snprintf(path, sizeof path, "/proc/self/task/%d/stat", (int)thread);
    FILE *file = fopen(path, "r");
    require(file && fscanf(file, "%*s %*s %c", &state) == 1);
    fclose(file);
    return state == 'S';
}

/* The first fork holds a first call up. The second cannot end unless that call has. */
static void hold_up_then_await_the_call(void)
{
    if (!atomic_exchange(&may_call, true))
        await(caller != 0 && is_asleep(caller));
    else
        await(has_called);
}

START_TEST(a_first_call_waits_for_one_fork_only)
{
    ck_assert_int_eq(pthread_atfork(NULL, hold_up_then_await_the_call, NULL), 0);
    load();
    const pthread_t thread = start_thread(call_when_told, NULL);
    for (unsigned i = 0; i < 2; i++) {
        if (spawn() == 0)
            _exit(EXIT_SUCCESS);
    }
    ck_assert(has_called);
    pthread_join(thread, NULL);
}
END_TEST

/* ---- A thread that the program's hook starts in the child ---- */

static void (*urcu_lock)(void), (*urcu_unlock)(void), (*urcu_in_child)(void);
static int (*urcu_is_reading)(void);
static bool reads_through_tally;
static _Atomic bool reading, released;
static pthread_t reader;

static void *read_until_told(void *unused)
{
    (reads_through_tally ? read_lock : urcu_lock)();
    reading = true;
    hold_until(!reading);
    require(urcu_is_reading());
    (reads_through_tally ? read_unlock : urcu_unlock)();
    return unused;
}

static void start_reader(void)
{
    reading = false;
    reader = start_thread(read_until_told, NULL);
    await(reading);
}

static void stop_reader(void)
{
    reading = false;
    pthread_join(reader, NULL);
}

/* liburcu's hook frees the record of the parent's reader, and the new one gets it. */
static void restart_reader(void)
{
    urcu_in_child();
    start_reader();
}

static void note_release(void *unused)
{
    (void)unused;
    released = true;
}

START_TEST(a_section_that_began_in_the_child_stays_open)
{
    void *urcu = dlopen(LIBURCU_PATH, RTLD_NOW);
    ck_assert_ptr_nonnull(urcu);
    void (*before)(void), (*in_parent)(void);
    *(void **)&before = dlsym(urcu, "urcu_bp_before_fork");
    *(void **)&in_parent = dlsym(urcu, "urcu_bp_after_fork_parent");
    *(void **)&urcu_in_child = dlsym(urcu, "urcu_bp_after_fork_child");
    *(void **)&urcu_lock = dlsym(urcu, "urcu_bp_read_lock");
    *(void **)&urcu_unlock = dlsym(urcu, "urcu_bp_read_unlock");
    *(void **)&urcu_is_reading = dlsym(urcu, "urcu_bp_read_ongoing");
    ck_assert_int_eq(pthread_atfork(before, in_parent, restart_reader), 0);
    load();
    reads_through_tally = true;
    start_reader();
    reads_through_tally = _i;
    const pid_t child = spawn();
    if (child == 0) {
        require(defer(note_release, NULL) == TALLY_OK);
        for (unsigned i = 0; reads_through_tally && i < 100; i++, nap())
            require(!released);
        stop_reader();
        await(released);
        _exit(EXIT_SUCCESS);
    }
    require_success(child);
    stop_reader();
}
END_TEST

/* ---- A lock of the program's, which its fork hooks take ---- */

static pthread_mutex_t programs_lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic bool stopping;

static void lock(void)
{
    pthread_mutex_lock(&programs_lock);
}

static void unlock(void)
{
    pthread_mutex_unlock(&programs_lock);
}

static void do_nothing(void *unused)
{
    (void)unused;
}

/* Both orders: the lock inside a read section, as in a visitor, and around a call that retires. */
static void *use_the_lock(void *unused)
{
    for (; !stopping; nap()) {
        read_lock();
        lock();
        require(defer(do_nothing, NULL) == TALLY_OK);
        nap();
        require(defer(do_nothing, NULL) == TALLY_OK);
        unlock();
        read_unlock();
    }
    return unused;
}

START_TEST(the_programs_hooks_may_take_a_lock_that_is_held_around_calls)
{
    if (_i)
        load();
    ck_assert_int_eq(pthread_atfork(lock, unlock, unlock), 0);
    load();
    const pthread_t thread = start_thread(use_the_lock, NULL);
    for (unsigned i = 0; i < 10; i++, nap()) {
        const pid_t child = spawn();
        if (child == 0)
            _exit(EXIT_SUCCESS);
        require_success(child);
    }
    stopping = true;
    pthread_join(thread, NULL);
}
END_TEST

/* ---- A fork while a thread that is ending holds a mutex ---- */

enum { DAWDLE = 50000 /* microseconds */, MUTEXES_ON_LEAVING = 2 };

static unsigned chosen_mutex;
static _Thread_local bool ending;
static _Atomic bool dawdling;
static pthread_key_t key;

/* The libraries' calls come here too. */
int pthread_mutex_unlock(pthread_mutex_t *mutex)
{
    static _Thread_local unsigned count;
    int (*real)(pthread_mutex_t *);
    *(void **)&real = dlsym(RTLD_NEXT, __func__);
    if (ending && count++ == chosen_mutex) {
        dawdling = true;
        usleep(DAWDLE);
    }
    return real(mutex);
}

static void fork_beside(void *(*function)(void *), int mutex)
{
    chosen_mutex = (unsigned)mutex;
    const pthread_t thread = start_thread(function, NULL);
    await(dawdling);
    fork_and_exit();
    pthread_join(thread, NULL);
}

static void *call_and_end(void *unused)
{
    call();
    ending = true;
    return unused;
}

START_TEST(the_librarys_exit_hook_may_come_before_liburcus)
{
    ck_assert_int_eq(pthread_key_create(&key, NULL), 0);
    ck_assert_ptr_nonnull(dlopen(LIBURCU_PATH, RTLD_NOW));
    ck_assert_int_eq(pthread_key_delete(key), 0); /* the library's key fills this gap */
    load();
    fork_beside(call_and_end, _i);
}
END_TEST

static void call_from_destructor(void *unused)
{
    call_and_end(unused);
}

static void *end_with_a_destructor(void *unused)
{
    call();
    require(pthread_setspecific(key, &key) == 0);
    return unused;
}

START_TEST(an_exit_hook_between_the_two_may_call)
{
    ck_assert_ptr_nonnull(dlopen(LIBURCU_PATH, RTLD_NOW));
    ck_assert_int_eq(pthread_key_create(&key, call_from_destructor), 0);
    load();
    fork_beside(end_with_a_destructor, _i);
}
END_TEST

static void *load_and_end(void *unused)
{
    load();
    ending = true;
    return unused;
}

START_TEST(the_thread_that_loaded_the_library_may_end_without_a_call)
{
    fork_beside(load_and_end, _i);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_fork_hook_may_make_its_threads_first_call);
    tcase_add_test(tests, a_first_call_waits_for_one_fork_only);
    tcase_add_loop_test(tests, a_section_that_began_in_the_child_stays_open, 0, 2);
    tcase_add_loop_test(tests, the_programs_hooks_may_take_a_lock_that_is_held_around_calls, 0, 2);
    tcase_add_loop_test(tests, the_librarys_exit_hook_may_come_before_liburcus, 0,
                        MUTEXES_ON_LEAVING);
    tcase_add_loop_test(tests, an_exit_hook_between_the_two_may_call, 0, MUTEXES_ON_LEAVING);
    tcase_add_loop_test(tests, the_thread_that_loaded_the_library_may_end_without_a_call, 0,
                        MUTEXES_ON_LEAVING);
}
