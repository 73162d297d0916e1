/* Known answers for the plain values: sequences, histograms and outcome profiles. */
#include "suite.h"

#include <math.h>
#include <stdlib.h>
#include <tally/number_seq.h>
#include <tally/snapshot.h>

START_TEST(sequence_gives_the_known_answers)
{
    const double values[] = {9, 17, 28, 28}, decaying[] = {9, 11.4, 16.38, 19.866};
    tally_number_seq seq = {0};
    for (size_t i = 0; i < 4; i++) {
        tally_number_seq_add(&seq, values[i]);
        ck_assert_double_eq_tol(tally_number_seq_decaying_mean(&seq), decaying[i], 1e-9);
    }
    ck_assert_uint_eq(tally_number_seq_count(&seq), 4);
    ck_assert_double_eq(tally_number_seq_sum(&seq), 82);
    ck_assert_double_eq(tally_number_seq_mean(&seq), 20.5);
    ck_assert_double_eq(tally_number_seq_min(&seq), 9);
    ck_assert_double_eq(tally_number_seq_max(&seq), 28);
    ck_assert_double_eq(tally_number_seq_last(&seq), 28);
    ck_assert_double_eq_tol(tally_number_seq_variance(&seq), 64.25, 1e-9);
    ck_assert_double_eq_tol(tally_number_seq_deviation(&seq), sqrt(64.25), 1e-9);
    ck_assert_double_eq_tol(tally_number_seq_decaying_variance(&seq), 75.448044, 1e-6);
}
END_TEST

START_TEST(empty_values_read_as_zero)
{
    const tally_number_seq seq = {0};
    ck_assert_double_eq(tally_number_seq_mean(&seq), 0);
    ck_assert_double_eq(tally_number_seq_deviation(&seq), 0);
    static const tally_histogram histogram;
    ck_assert_uint_eq(tally_histogram_percentile(&histogram, 50), 0);
    static const tally_outcomes outcomes;
    ck_assert_double_eq(tally_outcomes_percent(&outcomes, TALLY_OP_GET, TALLY_MISSED), 0);
}
END_TEST

/* The offset would leave nothing of the variance to a sum of squares. */
START_TEST(sequences_merge_at_any_cut_and_stay_accurate)
{
    const double values[] = {9, 17, 28, 28};
    tally_number_seq parts[2] = {0};
    for (int i = 0; i < 4; i++)
        tally_number_seq_add(&parts[i >= _i], values[i] - 1e10);
    tally_number_seq_merge(&parts[0], &parts[1]);
    ck_assert_uint_eq(tally_number_seq_count(parts), 4);
    ck_assert_double_eq(tally_number_seq_mean(parts), 20.5 - 1e10);
    ck_assert_double_eq(tally_number_seq_min(parts), 9 - 1e10);
    ck_assert_double_eq(tally_number_seq_max(parts), 28 - 1e10);
    ck_assert_double_eq_tol(tally_number_seq_variance(parts), 64.25, 1e-4);
}
END_TEST

START_TEST(histogram_gives_the_known_answers)
{
    const uint64_t values[] = {15,  17,  35,  50,  68,  75,  93,  110, 121, 132, 140,
                               145, 155, 163, 168, 175, 182, 193, 200, 205, 212};
    tally_histogram histogram = {0};
    for (size_t i = 0; i < sizeof values / sizeof *values; i++)
        tally_histogram_add(&histogram, values[i]);
    ck_assert_double_eq(histogram.sum, 2654);
    ck_assert_double_eq_tol(histogram.sum / (double)histogram.count, 126.38, 0.005);
    ck_assert_uint_eq(tally_histogram_percentile(&histogram, 50), 140);
    ck_assert_uint_eq(tally_histogram_percentile(&histogram, 0.5), 15);
    ck_assert_uint_eq(tally_histogram_percentile(&histogram, 99.5), 212);
}
END_TEST

START_TEST(an_outlier_leaves_the_median_alone)
{
    tally_histogram histogram = {0};
    for (int i = 0; i < 999; i++)
        tally_histogram_add(&histogram, 10);
    tally_histogram_add(&histogram, 1000000);
    ck_assert_uint_eq(tally_histogram_percentile(&histogram, 50), 10);
    ck_assert_uint_eq(tally_histogram_percentile(&histogram, 99.5), 10);
    ck_assert_uint_eq(tally_histogram_percentile(&histogram, 100), 1000000);

    tally_histogram_add(&histogram, UINT64_MAX);
    tally_histogram_add(&histogram, UINT64_MAX);
    ck_assert_double_gt(histogram.sum, 3.6e19);
    ck_assert_uint_eq(tally_histogram_percentile(&histogram, 100), UINT64_MAX);
}
END_TEST

static int ascending(const void *a, const void *b)
{
    const uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;
    return (x > y) - (x < y);
}

START_TEST(merged_percentiles_keep_the_stated_error)
{
    enum { VALUES = 1000 };
    uint64_t values[VALUES], random = test_seed();
    tally_histogram parts[3] = {0};
    for (size_t i = 0; i < VALUES; i++) {
        const uint64_t bits = 1 + random_below(&random, 36);
        values[i] = 3 + random_below(&random, (UINT64_C(1) << bits) - 1) / 2;
        tally_histogram_add(&parts[1 + i % 2], values[i]);
    }
    tally_histogram_merge(parts, &parts[1]);
    tally_histogram_merge(parts, &parts[2]);
    qsort(values, VALUES, sizeof *values, ascending);
    ck_assert_uint_eq(parts->count, VALUES);
    ck_assert_uint_eq(parts->min, values[0]);
    for (size_t rank = 1; rank <= VALUES; rank++) {
        const double found = (double)tally_histogram_percentile(parts, ((double)rank - 0.5) / 10);
        require(fabs(found - (double)values[rank - 1]) <= (double)values[rank - 1] / 32);
    }
}
END_TEST

START_TEST(large_profiles_merge_without_overflow)
{
    tally_outcomes outcomes = {.counts[TALLY_OP_GET] = {1000000000, 1000000000, 1000000000}};
    tally_outcomes_merge(&outcomes, &outcomes);
    ck_assert_uint_eq(tally_outcomes_calls(&outcomes, TALLY_OP_GET), 6000000000);
    for (tally_outcome outcome = TALLY_HIT_HEAD; outcome <= TALLY_MISSED; outcome++)
        ck_assert_double_eq_tol(tally_outcomes_percent(&outcomes, TALLY_OP_GET, outcome), 100.0 / 3,
                                1e-9);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, sequence_gives_the_known_answers);
    tcase_add_test(tests, empty_values_read_as_zero);
    tcase_add_loop_test(tests, sequences_merge_at_any_cut_and_stay_accurate, 0, 5);
    tcase_add_test(tests, histogram_gives_the_known_answers);
    tcase_add_test(tests, an_outlier_leaves_the_median_alone);
    tcase_add_test(tests, merged_percentiles_keep_the_stated_error);
    tcase_add_test(tests, large_profiles_merge_without_overflow);
}
