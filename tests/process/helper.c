/* The helper thread as a guest in the program, and doing without it. */
#include "common.h"

#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

static _Atomic uint64_t releases;

/* ---- Signals ---- */

enum { HANDLED = 42 };

static void leave(int signal)
{
    (void)signal;
    _exit(HANDLED);
}

static void crash(void *address)
{
    *(volatile char *)address = 1;
}

START_TEST(a_crash_in_a_release_function_reaches_the_programs_handler)
{
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    ck_assert(signal(SIGSEGV, leave) != SIG_ERR);
    ck_assert_int_eq(tally_defer(crash, NULL), TALLY_OK);
    for (;;)
        pause();
}
END_TEST

/* ---- Priority ---- */

static long own_priority(void)
{
    return 1000 * syscall(SYS_sched_getscheduler, 0) + getpriority(PRIO_PROCESS, 0);
}

static void note_priority(void *priority)
{
    *(_Atomic long *)priority = own_priority();
    releases++;
}

static _Atomic long janitors_priority, helpers_priority;

static void *start_the_helper_from_below(void *by_policy)
{
    require(by_policy
                ? syscall(SYS_sched_setscheduler, 0, SCHED_IDLE, &(struct sched_param){0}) == 0
                : setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + 1) == 0);
    require(tally_defer(note_priority, &janitors_priority) == TALLY_OK);
    await(releases == 1);
    return NULL;
}

/* Without privilege no thread can raise its priority, so the helper has to be replaced. */
START_TEST(the_helper_does_not_keep_a_low_priority)
{
    enum { NOBODY = 65534 };
    ck_assert(geteuid() != 0 || setuid(NOBODY) == 0);
    ck_assert_int_eq(setrlimit(RLIMIT_NICE, &(struct rlimit){0, 0}), 0);
    pthread_join(start_thread(start_the_helper_from_below, _i ? &_i : NULL), NULL);
    ck_assert_int_ne(janitors_priority, own_priority());
    ck_assert_int_eq(tally_defer(note_priority, &helpers_priority), TALLY_OK);
    await(releases == 2);
    ck_assert_int_eq(helpers_priority, own_priority());
    await(process_status("Threads") <= 2);
}
END_TEST

/* ---- No helper ---- */

static struct subject subject;
static _Atomic uint64_t retired;

static void replace_values(unsigned index, void *bound)
{
    for (uint64_t value = 1; value <= 20000; value++) {
        require(subject_put(subject, index, 1000 + value, NULL) == TALLY_EXISTS);
        const uint64_t total = ++retired;
        require(!bound || total <= releases + *(const uint64_t *)bound);
    }
}

/* Whatever is retired starts the helper, so this also shows that nothing was. */
START_TEST(small_tables_of_one_thread_start_no_helper)
{
    const uint64_t threads = process_status("Threads");
    for (uint64_t keys = 1; keys <= (_i ? 512 : 1024); keys *= 2) {
        const struct subject small = subject_new(_i ? BYTE_MAPS : INTEGERS, (tally_options){0});
        fill(small, 0, keys);
        require_keys(small, keys);
        tally_free(small.table);
    }
    ck_assert_uint_eq(process_status("Threads"), threads);
}
END_TEST

START_TEST(without_a_helper_the_backlog_is_bounded_and_no_thread_starts)
{
    tally_set_helper_thread(false);
    subject = counting_subject((unsigned)_i, &releases);
    fill(subject, 0, 20000);
    drain(subject, 1, 20000);
    retired = 19999;
    replace_values(0, &(uint64_t){16384});
    ck_assert_uint_eq(process_status("Threads"), 1);
    tally_free(subject.table);
    tally_barrier();
    ck_assert_uint_eq(releases, retired + 1);
}
END_TEST

START_TEST(without_a_helper_any_later_write_or_unlock_releases)
{
    tally_set_helper_thread(false);
    subject = subject_new(INTEGERS, (tally_options){0});
    tally_read_lock();
    ck_assert_int_eq(tally_defer(count_call, &releases), TALLY_OK);
    fill(subject, 0, 1);
    ck_assert_uint_eq(releases, 0);
    struct stalled_reader reader;
    stall_reader(&reader);
    tally_read_unlock();
    ck_assert_uint_eq(releases, 0);
    resume_reader(&reader);
    for (; releases == 0; nap()) {
        if (_i) {
            tally_read_lock();
            tally_read_unlock();
        } else {
            drain(subject, 0, 1);
            fill(subject, 0, 1);
        }
    }
    ck_assert_uint_eq(releases, 1);
    tally_free(subject.table);
}
END_TEST

/* The reader is waiting for the writers, as it might for a lock of theirs. */
START_TEST(without_a_helper_a_stalled_reader_deadlocks_nobody)
{
    tally_set_helper_thread(false);
    subject = counting_subject(STRINGS, &releases);
    fill(subject, 0, 2);
    tally_table *other = tally_u64_new(NULL);
    struct stalled_reader reader;
    if (_i)
        stall_updater(&reader, other);
    else
        stall_reader(&reader);
    run_threads(2, replace_values, NULL);
    ck_assert_uint_eq(releases, 0);
    resume_reader(&reader);
    tally_barrier();
    ck_assert_uint_eq(releases, retired);
    tally_free(subject.table);
    tally_free(other);
}
END_TEST

START_TEST(forbidding_the_helper_ends_it_and_allowing_it_brings_it_back)
{
    ck_assert_int_eq(tally_defer(count_call, &releases), TALLY_OK);
    await(releases == 1);
    tally_set_helper_thread(false);
    await(process_status("Threads") == 1);
    tally_read_lock();
    ck_assert_int_eq(tally_defer(count_call, &releases), TALLY_OK);
    ck_assert_uint_eq(process_status("Threads"), 1);
    tally_set_helper_thread(true);
    tally_read_unlock();
    await(releases == 2);
}
END_TEST

START_TEST(without_a_helper_reports_that_need_a_thread_are_refused)
{
    tally_set_helper_thread(false);
    tally_schedule schedule = {.path = "/dev/null", .signal = _i ? SIGUSR1 : 0, .interval = !_i};
    ck_assert_int_eq(tally_report_schedule(&schedule), TALLY_UNSUPPORTED);
    ck_assert(signal(SIGUSR1, SIG_DFL) == SIG_DFL);
    ck_assert_int_eq(tally_report_schedule(&(tally_schedule){.path = "/dev/null", .at_exit = true}),
                     TALLY_OK);
    ck_assert_uint_eq(process_status("Threads"), 1);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_exit_test(tests, a_crash_in_a_release_function_reaches_the_programs_handler, HANDLED);
    tcase_add_loop_test(tests, the_helper_does_not_keep_a_low_priority, 0, 2);
    tcase_add_loop_test(tests, without_a_helper_the_backlog_is_bounded_and_no_thread_starts, 0,
                        KEY_KINDS);
    tcase_add_loop_test(tests, small_tables_of_one_thread_start_no_helper, 0, 2);
    tcase_add_loop_test(tests, without_a_helper_any_later_write_or_unlock_releases, 0, 2);
    tcase_add_loop_test(tests, without_a_helper_a_stalled_reader_deadlocks_nobody, 0, 2);
    tcase_add_test(tests, forbidding_the_helper_ends_it_and_allowing_it_brings_it_back);
    tcase_add_loop_test(tests, without_a_helper_reports_that_need_a_thread_are_refused, 0, 2);
}
