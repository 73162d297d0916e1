/* The findings of the process: threads that hold up freeing. */
#include "fixtures.h"

#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static const char *await_only_finding(tally_fault fault)
{
    await(process_snapshot()->diagnosis.count > 0);
    const tally_diagnosis *diagnosis = &process_snapshot()->diagnosis;
    ck_assert_uint_eq(diagnosis->count, 1);
    ck_assert_int_eq(diagnosis->findings[0].fault, fault);
    return diagnosis->findings[0].evidence;
}

static void assert_names_thread(const char *evidence, long id, const char *name)
{
    char expected[64];
    snprintf(expected, sizeof expected, "Thread %ld (%s) ", id, name);
    assert_contains(evidence, expected);
}

/* For a stall that has just ended. */
static void assert_lingers(tally_fault fault, long thread_id)
{
    skip_seconds(2);
    const tally_process_snapshot *process = process_snapshot();
    ck_assert_double_eq(process->reader.seconds + process->release.seconds, 0);
    ck_assert_uint_eq(process->recent_reader.thread_id + process->recent_release.thread_id,
                      (uint64_t)thread_id);
    ck_assert_uint_eq(process->diagnosis.count, 1);
    ck_assert_int_eq(process->diagnosis.findings[0].fault, fault);
    assert_contains(process->diagnosis.findings[0].evidence, "which ended");
    skip_seconds(9);
    ck_assert_uint_eq(process_snapshot()->diagnosis.count, 0);
}

static void stall_in_a_section(unsigned index, void *context)
{
    (void)index, (void)context;
    prctl(PR_SET_NAME, "idler\033[2J");
    const struct subject subject = filled(STRINGS, (tally_options){0}, 4);
    ck_assert_uint_eq(process_snapshot()->diagnosis.count, 0);
    tally_read_lock();
    subject_remove(subject, 3, NULL); /* a long key, which has to be retired */
    assert_names_thread(await_only_finding(TALLY_STALLED_READER), syscall(SYS_gettid), "idler?[2J");
    assert_contains(report_of(subject.table, TALLY_TEXT, 0), "Finding: stalled reader");
    ck_assert_double_eq(
        metric_in(report_of(NULL, TALLY_PROMETHEUS, 0), "tally_findings{fault=\"stalled_reader\"}"),
        1);
    tally_read_unlock();
    tally_barrier();
    /* Again if the helper had no chance to see the stall too. */
    for (int tries = 0; tries < 20 && process_snapshot()->diagnosis.count == 0; tries++) {
        tally_read_lock();
        tally_defer(free, NULL);
        await(process_snapshot()->reader.seconds >= 0.3);
        tally_read_unlock();
        tally_barrier();
    }
    assert_lingers(TALLY_STALLED_READER, syscall(SYS_gettid));
    tally_free(subject.table);
}

/* The test is the child of a fork, so its main thread's id is not the one that it enrolled with. */
START_TEST(a_stalled_reader_is_named_for_ten_seconds_more)
{
    if (_i == 0)
        stall_in_a_section(0, NULL);
    else
        run_threads(1, stall_in_a_section, NULL);
}
END_TEST

struct blockage {
    _Atomic unsigned calls_before;
    _Atomic long thread_id;
    _Atomic bool lifted;
};

static void block(void *context)
{
    struct blockage *blockage = context;
    if (atomic_fetch_sub(&blockage->calls_before, 1) != 0)
        return;
    atomic_store(&blockage->thread_id, syscall(SYS_gettid));
    hold_until(atomic_load(&blockage->lifted));
}

static void block_in_release(void *value, void *blockage)
{
    (void)value;
    block(blockage);
}

START_TEST(a_blocked_release_is_named_for_ten_seconds_more)
{
    enum { CLEARED, FREED, DEFERRED };
    struct blockage blockage = {.calls_before = _i == DEFERRED ? 0 : 300};
    const tally_options options = {.release = block_in_release, .context = &blockage};
    tally_table *table = filled(INTEGERS, options, _i == DEFERRED ? 0 : 500).table;
    if (_i == CLEARED)
        tally_clear(table);
    else if (_i == FREED)
        tally_free(table);
    else
        tally_defer(block, &blockage);
    await(atomic_load(&blockage.thread_id) != 0);
    assert_names_thread(await_only_finding(TALLY_BLOCKED_RELEASE), atomic_load(&blockage.thread_id),
                        "tally-helper");
    ck_assert_double_eq(metric_in(report_of(NULL, TALLY_PROMETHEUS, 0),
                                  "tally_findings{fault=\"blocked_release\"}"),
                        1);
    skip_milliseconds(20); /* a tick of the coarse clock, by which a release is timed */
    atomic_store(&blockage.lifted, true);
    tally_barrier();
    assert_lingers(TALLY_BLOCKED_RELEASE, atomic_load(&blockage.thread_id));
    if (_i != FREED)
        tally_free(table);
    tally_barrier();
}
END_TEST

/* Each call takes two minutes, and must not be charged with the ones before. */
static void release_slowly(void *value, void *context)
{
    (void)value, (void)context;
    require(process_snapshot()->release.seconds < 120);
    skip_seconds(120);
}

START_TEST(a_long_run_of_releases_is_timed_one_at_a_time)
{
    tally_table *table = filled(INTEGERS, (tally_options){.release = release_slowly}, 10).table;
    if (_i)
        tally_clear(table);
    tally_free(table);
    tally_barrier();
    ck_assert_double_eq(process_snapshot()->release.seconds, 0);
}
END_TEST

/* The sleep only gives the other thread its chance to begin waiting. */
static void release_while_awaited(void *value, void *begun)
{
    atomic_store((_Atomic bool *)begun, true);
    usleep(10000);
    release_slowly(value, NULL);
    require(process_snapshot()->release.thread_id == (uint64_t)syscall(SYS_gettid));
}

/* Freeing a table waits for the releases of what left it earlier, here on the helper. */
START_TEST(a_thread_that_waits_for_a_release_is_not_blamed_for_it)
{
    _Atomic bool begun = false;
    const tally_options options = {.release = release_while_awaited, .context = &begun};
    tally_table *table = filled(INTEGERS, options, 10).table;
    tally_clear(table);
    await(atomic_load(&begun));
    tally_free(table);
    tally_barrier();
    ck_assert_double_eq(process_snapshot()->release.seconds, 0);
}
END_TEST

START_TEST(a_child_does_not_answer_for_its_parents_stalls)
{
    tally_set_helper_thread(false);
    tally_free(filled(INTEGERS, (tally_options){.release = release_slowly}, 1).table);
    tally_barrier();
    ck_assert_uint_eq(process_snapshot()->diagnosis.count, 1);
    const pid_t child = spawn();
    if (child == 0)
        _exit((int)process_snapshot()->diagnosis.count);
    int status;
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert_int_eq(status, 0);
}
END_TEST

void add_stall_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_stalled_reader_is_named_for_ten_seconds_more, 0, 2);
    tcase_add_loop_test(tests, a_blocked_release_is_named_for_ten_seconds_more, 0, 3);
    tcase_add_loop_test(tests, a_long_run_of_releases_is_timed_one_at_a_time, 0, 2);
    tcase_add_test(tests, a_child_does_not_answer_for_its_parents_stalls);
    tcase_add_test(tests, a_thread_that_waits_for_a_release_is_not_blamed_for_it);
}
