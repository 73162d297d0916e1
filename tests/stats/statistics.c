/* tally_statistics_get() and its estimate. */
#include "fixtures.h"

#include <math.h>

static tally_statistics statistics_of(struct subject subject)
{
    tally_statistics statistics;
    ck_assert_int_eq(tally_statistics_get(subject.table, NULL, &statistics), TALLY_OK);
    return statistics;
}

static bool is_odd(uint64_t key, uint64_t value, void *context)
{
    (void)value, (void)context;
    return key % 2 == 1;
}

START_TEST(counters_cover_every_route)
{
    const struct subject subject = filled((enum subject_kind)_i, (tally_options){0}, 1000);
    subject_add(subject, 1, 1, NULL);
    subject_put(subject, 1, 2, NULL);
    subject_put(subject, 1000, 2, NULL);
    subject_remove(subject, 0, NULL);
    subject_remove(subject, 0, NULL);
    subject_steal(subject, 2, NULL);
    subject_remove_if(subject, is_odd, NULL, NULL);
    subject_get(subject, 4, NULL);
    subject_get(subject, 5, NULL);
    uint64_t values[3];
    bool found[3];
    subject_get_many(subject, (const uint64_t[]){6, 7, 8}, 3, values, found);
    tally_barrier();

    const tally_statistics statistics = statistics_of(subject);
    ck_assert_uint_eq(statistics.adds, 1001);
    ck_assert_uint_eq(statistics.removes, 502);
    ck_assert_uint_eq(statistics.entries, 499);
    ck_assert_uint_eq(statistics.lookups, 5);
    ck_assert_uint_eq(statistics.hits, 3);
    uint64_t literals = 0, literal_bytes = 0;
    for (uint64_t key = 4; key <= 1000; key += 2) {
        literals += subject_record_bytes(subject.kind, key) > 0;
        literal_bytes += subject_record_bytes(subject.kind, key);
    }
    ck_assert_uint_eq(statistics.literals, literals);
    ck_assert_uint_eq(statistics.literal_bytes, literal_bytes);
    ck_assert_double_eq(tally_number_seq_sum(&statistics.bucket_length), 499);
    ck_assert_uint_eq(tally_number_seq_count(&statistics.bucket_length), statistics.buckets);
    ck_assert_uint_gt(statistics.bytes,
                      statistics.bucket_bytes + statistics.link_bytes + statistics.literal_bytes);

    tally_clear(subject.table);
    tally_barrier();
    ck_assert_uint_eq(statistics_of(subject).removes, 1001);
    ck_assert_uint_eq(statistics_of(subject).literal_bytes, 0);
    tally_free(subject.table);
}
END_TEST

START_TEST(lengths_are_poisson)
{
    const struct subject subject =
        filled((enum subject_kind)_i, (tally_options){.capacity = 40000}, 20000);
    const tally_statistics statistics = statistics_of(subject);
    const double mean = tally_number_seq_mean(&statistics.bucket_length);
    ck_assert_double_eq(mean, 20000 / (double)statistics.buckets);
    ck_assert_double_eq_tol(tally_number_seq_variance(&statistics.bucket_length) / mean, 1, 0.1);
    ck_assert_double_eq_tol((double)statistics.length_counts[0] / (double)statistics.buckets,
                            exp(-mean), 0.02);
    ck_assert(!statistics.estimated);

    tally_statistics estimate;
    ck_assert_int_eq(tally_statistics_estimate(subject.table, NULL, &estimate), TALLY_OK);
    ck_assert(estimate.estimated);
    ck_assert_uint_eq(tally_number_seq_count(&estimate.bucket_length), 4096);
    ck_assert_double_eq_tol(tally_number_seq_mean(&estimate.bucket_length), mean, 0.15);
    tally_free(subject.table);
}
END_TEST

START_TEST(each_reader_has_its_own_rate_window)
{
    const struct subject subject = filled(INTEGERS, (tally_options){.capacity = 1000}, 100);
    tally_statistics first = statistics_of(subject);
    ck_assert_double_eq(first.interval, first.age);
    ck_assert_double_eq_tol(first.add_rate * first.age, 100, 1e-6);

    fill(subject, 100, 130);
    subject_remove(subject, 0, NULL);
    const tally_statistics other = statistics_of(subject);
    ck_assert_double_eq_tol(other.add_rate * other.age, 130, 1e-6);

    const double then = first.age;
    ck_assert_int_eq(tally_statistics_get(subject.table, &first, &first), TALLY_OK);
    ck_assert_double_eq(first.interval, first.age - then);
    ck_assert_double_eq_tol(first.add_rate * first.interval, 30, 1e-6);
    ck_assert_double_eq_tol(first.remove_rate * first.interval, 1, 1e-6);
    tally_free(subject.table);
}
END_TEST

START_TEST(a_foreign_previous_is_invalid)
{
    const struct subject old = filled(INTEGERS, (tally_options){0}, 5);
    const tally_statistics foreign = statistics_of(old);
    tally_free(old.table); /* so that the next is likely to have its address */
    const struct subject subject = filled(INTEGERS, (tally_options){0}, 5);
    tally_statistics out = {.entries = 77};
    ck_assert_int_eq(tally_statistics_get(subject.table, &foreign, &out), TALLY_INVALID);
    ck_assert_int_eq(tally_statistics_estimate(subject.table, &foreign, &out), TALLY_INVALID);
    ck_assert_uint_eq(out.entries, 77);
    tally_free(subject.table);
}
END_TEST

START_TEST(a_resize_makes_the_summary_stale)
{
    const struct subject subject =
        filled((enum subject_kind)_i, (tally_options){.capacity = 4000}, 3000);
    const tally_statistics before = statistics_of(subject);
    struct blockade blockade;
    blockade_begin(&blockade, subject, 8000);
    subject_get(subject, 1, NULL);

    tally_statistics now;
    ck_assert_int_eq(tally_statistics_get(subject.table, &before, &now), TALLY_BUSY);
    ck_assert(now.stale);
    ck_assert_uint_eq(now.lookups, 1);
    ck_assert_uint_gt(now.buckets, before.buckets);
    ck_assert_uint_eq(tally_number_seq_count(&now.bucket_length), before.buckets);
    ck_assert_int_eq(tally_statistics_get(subject.table, NULL, &now), TALLY_BUSY);
    ck_assert_uint_eq(tally_number_seq_count(&now.bucket_length), 0);
    const char *text = report_of(subject.table, TALLY_TEXT, TALLY_EXACT);
    assert_contains(text, "statistics unavailable at this moment");
    assert_lacks(text, "variance");

    ck_assert_int_eq(tally_statistics_estimate(subject.table, NULL, &now), TALLY_OK);
    ck_assert(now.estimated && !now.stale);
    ck_assert_double_gt(tally_number_seq_mean(&now.bucket_length), 1);

    blockade_end(&blockade);
    now = statistics_of(subject);
    ck_assert(!now.stale);
    ck_assert_double_eq(tally_number_seq_sum(&now.bucket_length), 3000);
    tally_free(subject.table);
}
END_TEST

START_TEST(a_locked_chain_is_counted)
{
    const struct subject subject = filled(INTEGERS, (tally_options){0}, 500);
    struct blockade blockade;
    blockade_begin(&blockade, subject, 0);
    const tally_statistics statistics = statistics_of(subject);
    ck_assert_double_eq(tally_number_seq_sum(&statistics.bucket_length), 500);
    blockade_end(&blockade);
    tally_free(subject.table);
}
END_TEST

static void observe(unsigned index, void *table)
{
    (void)index;
    for (int i = 0; i < 100; i++) {
        tally_statistics statistics;
        require(tally_statistics_get(table, NULL, &statistics) == TALLY_OK);
        require(tally_number_seq_sum(&statistics.bucket_length) == 5000);
    }
}

START_TEST(observers_do_not_make_each_other_busy)
{
    const struct subject subject = filled(INTEGERS, (tally_options){0}, 5000);
    run_threads(3, observe, subject.table);
    tally_free(subject.table);
}
END_TEST

struct polling {
    struct subject subject;
    _Atomic bool done;
};

static void write_or_poll(unsigned index, void *context)
{
    struct polling *polling = context;
    if (index == 0) {
        fill(polling->subject, 0, 40000);
        atomic_store(&polling->done, true);
    }
    for (uint64_t adds = 0; !atomic_load(&polling->done);) {
        tally_statistics statistics;
        const tally_status status = tally_statistics_get(polling->subject.table, NULL, &statistics);
        require(status == (statistics.stale ? TALLY_BUSY : TALLY_OK));
        require(statistics.adds >= adds && statistics.entries == statistics.adds);
        adds = statistics.adds;
    }
}

START_TEST(polling_never_stops_growth)
{
    struct polling polling = {.subject = filled(INTEGERS, (tally_options){0}, 0)};
    run_threads(3, write_or_poll, &polling);
    tally_statistics statistics;
    tally_statistics_estimate(polling.subject.table, NULL, &statistics);
    ck_assert_uint_ge(statistics.buckets, 40000 / 11);
    tally_free(polling.subject.table);
}
END_TEST

START_TEST(older_and_newer_structs_work)
{
    const struct subject subject = filled(INTEGERS, (tally_options){0}, 5);
    struct {
        tally_statistics known;
        uint64_t later;
    } out = {.known.adds = 77, .later = 77};
    ck_assert_int_eq(tally_statistics_get_sized(subject.table, NULL, &out.known,
                                                offsetof(tally_statistics, adds)),
                     TALLY_OK);
    ck_assert_uint_eq(out.known.entries, 5);
    ck_assert_uint_eq(out.known.adds, 77);
    ck_assert_int_eq((tally_statistics_get)(subject.table, NULL, &out.known), TALLY_OK);
    ck_assert_uint_eq(out.known.adds, 5);
    ck_assert_uint_eq(out.later, 77);
    ck_assert_int_eq(tally_statistics_get_sized(subject.table, &out.known, &out.known, sizeof out),
                     TALLY_OK);
    ck_assert_uint_eq(out.later, 0);

    static struct {
        tally_snapshot known;
        uint64_t later;
    } whole = {.known.tables = 77, .later = 77};
    tally_snapshot_get_sized(subject.table, 0, &whole.known, offsetof(tally_snapshot, tables));
    ck_assert_uint_eq(whole.known.statistics.entries, 5);
    ck_assert_uint_eq(whole.known.tables, 77);
    tally_snapshot_get_sized(subject.table, 0, &whole.known, sizeof whole);
    ck_assert_uint_eq(whole.known.tables, 1);
    ck_assert_uint_eq(whole.later, 0);
    tally_free(subject.table);
}
END_TEST

void add_statistics_tests(TCase *tests)
{
    tcase_add_loop_test(tests, counters_cover_every_route, 0, KEY_KINDS);
    tcase_add_loop_test(tests, lengths_are_poisson, 0, OBJECTS_IDENTITY_HASH + 1);
    tcase_add_test(tests, each_reader_has_its_own_rate_window);
    tcase_add_test(tests, a_foreign_previous_is_invalid);
    tcase_add_loop_test(tests, a_resize_makes_the_summary_stale, 0, KEY_KINDS);
    tcase_add_test(tests, a_locked_chain_is_counted);
    tcase_add_test(tests, observers_do_not_make_each_other_busy);
    tcase_add_test(tests, polling_never_stops_growth);
    tcase_add_test(tests, older_and_newer_structs_work);
}
