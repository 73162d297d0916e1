/* The figures of the last ten seconds, and the peak. */
#include "fixtures.h"

/* A thread that has been writing fast looks at the clock only this often. */
enum { UNDATED = 64 };

/* Every write to a named table is noted, and only some of those to a large one. */
static tally_options named_or_large(bool large)
{
    return large ? (tally_options){.capacity = 100000} : (tally_options){.name = "t"};
}

static void empty(struct subject subject, uint64_t first, uint64_t end)
{
    for (uint64_t key = first; key < end; key++)
        require(subject_remove(subject, key, NULL));
}

START_TEST(rates_forget_what_is_over)
{
    const struct subject subject = filled(INTEGERS, named_or_large(_i), 20000);
    ck_assert_uint_eq(snapshot_of(subject.table, 0)->recent.adds, 20000);
    skip_seconds(11);
    const tally_snapshot *snapshot = snapshot_of(subject.table, 0);
    ck_assert_uint_eq(snapshot->statistics.adds, 20000);
    ck_assert_double_eq(snapshot->statistics.add_rate, 0);

    empty(subject, 0, 3000);
    snapshot = snapshot_of(subject.table, 0);
    ck_assert_uint_eq(snapshot->recent.adds, 0);
    ck_assert_uint_le(snapshot->recent.removes, 3000);
    ck_assert_uint_gt(snapshot->recent.removes, 3000 - UNDATED);
    ck_assert_double_eq_tol(snapshot->statistics.interval, 9, 1.001);
    ck_assert_double_eq(snapshot->statistics.remove_rate,
                        (double)snapshot->recent.removes / snapshot->statistics.interval);
    tally_free(subject.table);
}
END_TEST

/* One add a second, after a burst or from the start. */
START_TEST(a_trickle_is_counted_one_by_one)
{
    const uint64_t burst = _i / 2 ? 5000 : 0;
    const struct subject subject = filled(INTEGERS, named_or_large(_i % 2), burst);
    for (uint64_t second = 0; second < UNDATED + 30; second++) {
        skip_seconds(1);
        fill(subject, burst + second, burst + second + 1);
    }
    const tally_recent *recent = &snapshot_of(subject.table, 0)->recent;
    ck_assert_uint_le(recent->adds, 10);
    ck_assert_uint_ge(recent->adds, 8);
    ck_assert_uint_eq(recent->writes, recent->adds);
    tally_free(subject.table);
}
END_TEST

START_TEST(an_untracked_table_has_rates_for_its_whole_life)
{
    forgo_sampling();
    const struct subject subject = filled(INTEGERS, (tally_options){0}, 100);
    skip_seconds(60);
    const tally_snapshot *snapshot = snapshot_of(subject.table, 0);
    ck_assert_uint_eq(snapshot->recent.adds, 100);
    ck_assert_double_eq(snapshot->recent.seconds, snapshot->statistics.age);
    ck_assert_double_eq(snapshot->statistics.add_rate, 100 / snapshot->statistics.age);
    tally_free(subject.table);
}
END_TEST

/* ---- The peak ---- */

enum { HANDED_OVER = 20000, IN_FLIGHT = 100 };

struct pipeline {
    struct subject subject;
    _Atomic uint64_t added, removed;
};

static void add_or_remove(unsigned index, void *context)
{
    struct pipeline *pipeline = context;
    for (uint64_t key = 0; key < HANDED_OVER; key += IN_FLIGHT) {
        if (index == 0) {
            await(atomic_load(&pipeline->removed) == key);
            fill(pipeline->subject, key, key + IN_FLIGHT);
            atomic_store(&pipeline->added, key + IN_FLIGHT);
        } else {
            await(atomic_load(&pipeline->added) > key);
            empty(pipeline->subject, key, key + IN_FLIGHT);
            atomic_store(&pipeline->removed, key + IN_FLIGHT);
        }
    }
}

START_TEST(the_peak_is_close_when_one_thread_adds_and_another_removes)
{
    const tally_options options = {.name = _i ? NULL : "t", .capacity = 100000};
    struct pipeline pipeline = {.subject = filled(INTEGERS, options, 0)};
    run_threads(2, add_or_remove, &pipeline);
    const tally_snapshot *snapshot = snapshot_of(pipeline.subject.table, 0);
    ck_assert_uint_ge(snapshot->peak_entries, IN_FLIGHT);
    ck_assert_uint_le(snapshot->peak_entries, IN_FLIGHT + 3 * (_i ? 8 + UNDATED : 8));
    ck_assert_uint_eq(snapshot->diagnosis.count, 1);
    ck_assert_int_eq(snapshot->diagnosis.findings[0].fault, TALLY_OVERSIZED);
    tally_free(pipeline.subject.table);
}
END_TEST

enum { FILLERS = 4, SHARE = 3001 };

static void fill_a_share(unsigned index, void *subject)
{
    fill(*(struct subject *)subject, (uint64_t)index * SHARE, (uint64_t)(index + 1) * SHARE);
}

START_TEST(the_peak_is_never_below_the_truth)
{
    struct subject subject = filled(INTEGERS, named_or_large(_i), 0);
    for (int round = 0; round < 3; round++) {
        run_threads(FILLERS, fill_a_share, &subject);
        tally_clear(subject.table);
    }
    const uint64_t peak = snapshot_of(subject.table, 0)->peak_entries;
    ck_assert_uint_ge(peak, FILLERS * SHARE);
    ck_assert_uint_le(peak, FILLERS * SHARE * 11 / 10);
    tally_free(subject.table);
}
END_TEST

void add_recent_tests(TCase *tests)
{
    tcase_add_loop_test(tests, rates_forget_what_is_over, 0, 2);
    tcase_add_loop_test(tests, a_trickle_is_counted_one_by_one, 0, 4);
    tcase_add_test(tests, an_untracked_table_has_rates_for_its_whole_life);
    tcase_add_loop_test(tests, the_peak_is_close_when_one_thread_adds_and_another_removes, 0, 2);
    tcase_add_loop_test(tests, the_peak_is_never_below_the_truth, 0, 2);
}
