/* The largest sizes that are practical to test. It needs 4 GB of memory. */
#include "fixtures.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { MILLION = 1000000, LOOKUPS = 5 * MILLION };

static double nanoseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static double resident_bytes_per_entry(uint64_t entries)
{
    const size_t before = trimmed_resident_bytes();
    const struct subject subject = filled(INTEGERS, (tally_options){0}, 0);
    const double start = nanoseconds();
    for (uint64_t key = 0; key < entries; key++)
        require(tally_u64_add(subject.table, key, ~key, NULL) == TALLY_OK);
    const double added = nanoseconds();
    tally_barrier();
    ck_assert_uint_eq(tally_count(subject.table), entries);

    uint64_t random = test_seed();
    const double settled_at = nanoseconds();
    for (unsigned i = 0; i < LOOKUPS; i++) {
        const uint64_t key = random_below(&random, entries);
        uint64_t value;
        require(tally_u64_get(subject.table, key, &value) && value == ~key);
    }
    const double lookup = (nanoseconds() - settled_at) / (double)LOOKUPS;
    const double bytes = (double)(resident_bytes() - before) / (double)entries;
    printf("%3ju million entries: %.1f bytes each, %.0f ns an add, %.0f ns a lookup\n",
           (uintmax_t)entries / MILLION, bytes, (added - start) / (double)entries, lookup);
    finish(subject);
    return bytes;
}

/* The bytes for an entry vary from one growth to the next, so the sizes are three doublings apart.
 */
START_TEST(a_hundred_million_entries_cost_no_more_each_than_an_eighth_as_many)
{
    const double small = resident_bytes_per_entry(100 * MILLION / 8);
    const double large = resident_bytes_per_entry(100 * MILLION);
    ck_assert_double_lt(large, small * 1.05);
    ck_assert_double_lt(large, 36);
}
END_TEST

START_TEST(a_key_of_the_longest_length_is_held)
{
    char *key = calloc(TALLY_MAX_KEY_LENGTH, 1);
    require(key);
    tally_table *table = tally_str_new(NULL);
    ck_assert_int_eq(tally_str_add(table, key, TALLY_MAX_KEY_LENGTH, 1, NULL), TALLY_OK);
    ck_assert(tally_str_get(table, key, TALLY_MAX_KEY_LENGTH, NULL));
    key[TALLY_MAX_KEY_LENGTH - 1] = 1;
    ck_assert(!tally_str_get(table, key, TALLY_MAX_KEY_LENGTH, NULL));
    ck_assert_uint_gt(figures(table).literal_bytes, TALLY_MAX_KEY_LENGTH);
    tally_free(table);
    free(key);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_hundred_million_entries_cost_no_more_each_than_an_eighth_as_many);
    tcase_add_test(tests, a_key_of_the_longest_length_is_held);
}
