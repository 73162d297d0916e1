/* increment, on the kinds of table that have it. */
#include "fixtures.h"

static void require_sum(struct subject subject, int64_t amount, tally_status status, uint64_t sum)
{
    uint64_t result = ~sum, stored = ~sum;
    require(subject_increment(subject, 1, amount, &result) == status && result == sum);
    require(subject_get(subject, 1, &stored) && stored == sum);
}

START_TEST(sums_start_from_zero_and_wrap_both_ways)
{
    const struct subject subject = filled(_i / 2, (tally_options){0}, 1);
    if (_i % 2)
        make_busy(subject);
    require_sum(subject, -1, TALLY_OK, UINT64_MAX);
    require_sum(subject, 1, TALLY_EXISTS, 0);
    require_sum(subject, INT64_MAX, TALLY_EXISTS, INT64_MAX);
    require_sum(subject, INT64_MAX, TALLY_EXISTS, UINT64_MAX - 1);
    require_sum(subject, 7, TALLY_EXISTS, 5);
    require_sum(subject, INT64_MIN, TALLY_EXISTS, (UINT64_C(1) << 63) + 5);
    require_sum(subject, INT64_MIN, TALLY_EXISTS, 5);
    require_sum(subject, 0, TALLY_EXISTS, 5);
    ck_assert(subject_remove(subject, 1, NULL));
    require_sum(subject, 0, TALLY_OK, 0);
    ck_assert_uint_eq(tally_count(subject.table), 2);
    finish(subject);
}
END_TEST

START_TEST(a_full_table_still_counts_the_keys_that_it_has)
{
    const struct subject subject = filled(_i, (tally_options){.max_entries = 2}, 2);
    uint64_t result = 99;
    ck_assert_int_eq(subject_increment(subject, 2, 1, &result), TALLY_FULL);
    ck_assert_uint_eq(result, 99);
    require_sum(subject, 1, TALLY_EXISTS, 2);
    finish(subject);
}
END_TEST

START_TEST(strings_may_be_empty_but_not_too_long)
{
    tally_table *table = tally_str_new(NULL);
    uint64_t result = 0;
    tally_str_prefetch(table, NULL, 0);
    tally_str_prefetch(table, "", SIZE_MAX);
    tally_cstr_prefetch(table, "");
    ck_assert_int_eq(tally_str_increment(table, NULL, 0, 2, NULL), TALLY_OK);
    ck_assert_int_eq(tally_cstr_increment(table, "", 3, &result), TALLY_EXISTS);
    ck_assert_int_eq(tally_str_increment(table, "", TALLY_MAX_KEY_LENGTH + 1, 1, &result),
                     TALLY_INVALID);
    ck_assert_uint_eq(result, 5);
    ck_assert_uint_eq(tally_count(table), 1);
    tally_free(table);
}
END_TEST

enum { THREADS = 4, KEYS = 5000 / LIGHTEN, ROUNDS = 5 };

/* Half of the threads use batches. */
static void count_every_key(unsigned index, void *context)
{
    const struct subject *subject = context;
    uint64_t keys[KEYS];
    for (uint64_t key = 0; key < KEYS; key++)
        keys[key] = key;
    for (unsigned round = 0; round < ROUNDS; round++) {
        if (index % 2 == 0)
            require(subject_increment_many(*subject, keys, NULL, KEYS, NULL) == TALLY_OK);
        for (uint64_t key = 0; index % 2 == 1 && key < KEYS; key++)
            require(subject_increment(*subject, key, 1, NULL) >= 0);
    }
}

START_TEST(no_count_is_lost_while_the_table_grows)
{
    struct subject subject = filled(_i, (tally_options){0}, 0);
    run_threads(THREADS, count_every_key, &subject);
    for (uint64_t key = 0, count; key < KEYS; key++)
        require(subject_get(subject, key, &count) && count == THREADS * ROUNDS);
    ck_assert_uint_eq(figures(subject.table).adds, KEYS);
    finish(subject);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, sums_start_from_zero_and_wrap_both_ways, 0, 2 * OBJECTS);
    tcase_add_loop_test(tests, a_full_table_still_counts_the_keys_that_it_has, 0, OBJECTS);
    tcase_add_test(tests, strings_may_be_empty_but_not_too_long);
    tcase_add_loop_test(tests, no_count_is_lost_while_the_table_grows, 0, OBJECTS);
}
