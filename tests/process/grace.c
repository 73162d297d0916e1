/* A grace period waits for exactly the read sections that were open as it began. */
#include "common.h"

START_TEST(what_is_retired_during_a_grace_period_waits_for_the_next)
{
    static _Atomic uint64_t early_calls, late_calls;
    struct stalled_reader early, late;
    stall_reader(&early);
    ck_assert_int_eq(tally_defer(count_call, &early_calls), TALLY_OK);
    await(grace_period_is_old());
    stall_reader(&late);
    ck_assert_int_eq(tally_defer(count_call, &late_calls), TALLY_OK);
    resume_reader(&early);
    await(early_calls == 1);
    await(late_calls > 0 || grace_period_is_old());
    ck_assert_uint_eq(late_calls, 0);
    resume_reader(&late);
    await(late_calls == 1);
}
END_TEST

START_TEST(nothing_is_released_while_a_call_stands_still)
{
    static _Atomic uint64_t calls;
    const struct subject subject = subject_new(INTEGERS, (tally_options){0});
    struct stalled_reader updater;
    stall_updater(&updater, subject.table);
    ck_assert_int_eq(tally_defer(count_call, &calls), TALLY_OK);
    await(calls > 0 || grace_period_is_old());
    ck_assert_uint_eq(calls, 0);
    resume_reader(&updater);
    await(calls == 1);
    tally_free(subject.table);
}
END_TEST

static _Atomic unsigned updates_begun, updates_allowed;

static tally_action wait_to_be_allowed(bool found, uint64_t *value, void *context)
{
    (void)found, (void)value, (void)context;
    const unsigned own = ++updates_begun;
    hold_until(updates_allowed >= own);
    return TALLY_KEEP;
}

static void *update_twice(void *table)
{
    for (unsigned i = 0; i < 2; i++)
        require(tally_u64_update(table, 0, wait_to_be_allowed, NULL) >= 0);
    return NULL;
}

/* The gap between the two calls is far too short to be seen. */
START_TEST(a_reader_that_runs_from_call_to_call_is_seen_to_move)
{
    static _Atomic uint64_t calls;
    const struct subject subject = subject_new(INTEGERS, (tally_options){0});
    fill(subject, 0, 1);
    const pthread_t caller = start_thread(update_twice, subject.table);
    await(updates_begun == 1);
    ck_assert_int_eq(tally_defer(count_call, &calls), TALLY_OK);
    await(grace_period_is_old());
    ck_assert_uint_eq(calls, 0);
    updates_allowed = 1;
    await(calls == 1);
    updates_allowed = 2;
    pthread_join(caller, NULL);
    tally_free(subject.table);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, what_is_retired_during_a_grace_period_waits_for_the_next);
    tcase_add_test(tests, nothing_is_released_while_a_call_stands_still);
    tcase_add_test(tests, a_reader_that_runs_from_call_to_call_is_seen_to_move);
}
