/* The ways in which a process ends. Each test's subject is a child, which must exit with 0. */
#include "common.h"
#include "load.h"

#include <stdlib.h>
#include <unistd.h>

enum { KEYS = 5000 };

static _Atomic uint64_t releases;
static struct subject subject;

static void in_a_child(void (*life)(void))
{
    const pid_t child = spawn();
    if (child == 0) {
        life();
        exit(EXIT_SUCCESS);
    }
    require_success(child);
}

static void retire_some(void)
{
    subject = counting_subject(STRINGS, &releases);
    fill(subject, 0, KEYS);
    drain(subject, 1, KEYS);
}

START_TEST(exit_while_threads_work)
{
    in_a_child(load_start);
}
END_TEST

static struct stalled_reader reader;

static void retire_behind_a_stalled_reader(void)
{
    stall_reader(&reader);
    retire_some();
    await(grace_period_is_running());
    require(releases == 0);
}

START_TEST(exit_while_a_reader_stalls)
{
    in_a_child(retire_behind_a_stalled_reader);
}
END_TEST

static uint64_t threads_at_first; /* an emulator may have some of its own */

/* Registered before the library's handler, so it runs after that has stopped the helper. */
static void let_the_reader_go(void)
{
    resume_reader(&reader);
    await(process_status("Threads") == threads_at_first);
    require(releases == 0);
    tally_barrier();
    require(releases == 1);
}

static void outlast_the_exit_handler(void)
{
    threads_at_first = process_status("Threads");
    require(atexit(let_the_reader_go) == 0);
    stall_reader(&reader);
    require(tally_defer(count_call, &releases) == TALLY_OK);
    await(grace_period_is_running());
}

START_TEST(a_grace_period_that_ends_during_exit_releases_nothing)
{
    in_a_child(outlast_the_exit_handler);
}
END_TEST

static void stay_in_a_read_section(void)
{
    tally_read_lock();
    retire_some();
    await(grace_period_is_running());
}

START_TEST(exit_inside_a_read_section)
{
    in_a_child(stay_in_a_read_section);
}
END_TEST

static void exit_now(void *unused)
{
    (void)unused;
    exit(EXIT_SUCCESS);
}

static void have_the_helper_exit(void)
{
    require(tally_defer(exit_now, NULL) == TALLY_OK);
    for (;;)
        pause();
}

START_TEST(exit_from_a_release_function)
{
    in_a_child(have_the_helper_exit);
}
END_TEST

static void require_all_released(void)
{
    if (releases != KEYS)
        _exit(EXIT_FAILURE);
}

static void end_the_main_thread(void)
{
    require(atexit(require_all_released) == 0);
    retire_some();
    tally_free(subject.table);
    pthread_exit(NULL);
}

START_TEST(after_main_calls_pthread_exit_the_helper_finishes_and_ends)
{
    in_a_child(end_the_main_thread);
}
END_TEST

static void clean_up(void)
{
    require_keys(subject, 1);
    use_a_new_table(OBJECTS);
    tally_free(subject.table);
    tally_barrier();
    require_all_released();
}

/* The handler is registered before the library's own, and so runs after it. */
static void clean_up_at_exit(void)
{
    require(atexit(clean_up) == 0);
    retire_some();
}

START_TEST(an_exit_handler_may_use_and_free_tables)
{
    in_a_child(clean_up_at_exit);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, exit_while_threads_work, 0, 5);
    tcase_add_test(tests, exit_while_a_reader_stalls);
    tcase_add_test(tests, a_grace_period_that_ends_during_exit_releases_nothing);
    tcase_add_test(tests, exit_inside_a_read_section);
    tcase_add_test(tests, exit_from_a_release_function);
    tcase_add_test(tests, after_main_calls_pthread_exit_the_helper_finishes_and_ends);
    tcase_add_test(tests, an_exit_handler_may_use_and_free_tables);
}
