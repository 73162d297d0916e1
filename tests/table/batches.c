/* put_many and increment_many do what one call a key would, and prefetch does nothing. */
#include "fixtures.h"

#include <stdlib.h>
#include <string.h>

/* The library works on four blocks of 16 keys, so this goes round them and into a second turn. */
enum { LONGEST = 100 };

enum write { PUTS, INCREMENTS, ONES, WRITES };

/* A loop test's number gives the kind of table and the kind of write. */
enum { CASES = (int)OBJECTS * WRITES };

static tally_status write_many(struct subject subject, enum write write, const uint64_t *keys,
                               const uint64_t *operands, size_t count, size_t *done)
{
    if (write == PUTS)
        return subject_put_many(subject, keys, operands, count, done);
    return subject_increment_many(subject, keys, write == ONES ? NULL : (const int64_t *)operands,
                                  count, done);
}

static tally_status write_singly(struct subject subject, enum write write, const uint64_t *keys,
                                 const uint64_t *operands, size_t count, size_t *done)
{
    for (*done = 0; *done < count; ++*done) {
        const uint64_t key = keys[*done], operand = write == ONES ? 1 : operands[*done];
        const tally_status status = write == PUTS
                                        ? subject_put(subject, key, operand, NULL)
                                        : subject_increment(subject, key, (int64_t)operand, NULL);
        if (status < 0)
            return status;
    }
    return TALLY_OK;
}

/* Writes `count` keys from below `span` to two new tables, as a batch and singly, and compares the
 * results, the statistics and the contents. Returns how many were written. The arrays are of just
 * that length, so AddressSanitizer sees a look past their end. */
static size_t compare(int number, tally_options options, size_t count, uint64_t span)
{
    const enum write write = (enum write)(number % WRITES);
    struct subject batched = filled(number / WRITES, options, 0);
    const struct subject single = filled(number / WRITES, options, 0);
    uint64_t *keys = count ? calloc(count, sizeof *keys) : NULL;
    uint64_t *operands = count ? calloc(count, sizeof *operands) : NULL;
    require(count == 0 || (keys && operands));
    uint64_t random = test_seed() + count;
    for (size_t i = 0; i < count; i++) {
        keys[i] = span ? random_below(&random, span) : i;
        operands[i] = random_next(&random);
    }

    size_t done = SIZE_MAX, expected;
    require(write_many(batched, write, keys, operands, count, &done) ==
            write_singly(single, write, keys, operands, count, &expected));
    require(done == expected);
    const tally_outcomes ours = outcomes_of(batched), theirs = outcomes_of(single);
    require(memcmp(&ours, &theirs, sizeof ours) == 0);
    require(tally_outcomes_calls(&ours, write == PUTS ? TALLY_OP_PUT : TALLY_OP_UPDATE) ==
            done + (done < count));
    require(tally_count(batched.table) == tally_count(single.table));
    require(subject_each(single, require_in, &batched) == TALLY_OK);

    free(keys);
    free(operands);
    tally_free(single.table);
    tally_free(batched.table);
    return done;
}

START_TEST(repeated_keys_are_written_in_order_at_every_length)
{
    for (size_t count = 0; count <= LONGEST; count++)
        require(compare(_i, (tally_options){0}, count, 1 + count / 3) == count);
}
END_TEST

START_TEST(a_batch_carries_on_across_resizes)
{
    enum { COUNT = 20000 / LIGHTEN };
    ck_assert_uint_eq(compare(_i, (tally_options){0}, COUNT, COUNT), COUNT);
}
END_TEST

START_TEST(a_batch_stops_wherever_the_table_fills)
{
    for (size_t limit = 1; limit <= LONGEST; limit += LIGHTEN)
        require(compare(_i, (tally_options){.max_entries = limit}, LONGEST, 0) == limit);
    /* Keys that are present come after the failure, and must be left alone. */
    ck_assert_uint_lt(compare(_i, (tally_options){.max_entries = 5}, LONGEST, 8), LONGEST / 2);
}
END_TEST

START_TEST(a_batch_stops_at_a_key_that_is_too_long)
{
    const char *keys[LONGEST];
    size_t lengths[LONGEST];
    uint64_t values[LONGEST];
    for (size_t bad = 0; bad < LONGEST; bad++) {
        for (size_t i = 0; i < LONGEST; i++) {
            keys[i] = "key";
            lengths[i] = i == bad ? TALLY_MAX_KEY_LENGTH + 1 : 3;
            values[i] = i + 1;
        }
        tally_table *table = tally_str_new(NULL);
        size_t done = SIZE_MAX;
        uint64_t value = 0;
        require((_i ? tally_str_put_many(table, keys, lengths, values, LONGEST, &done)
                    : tally_str_increment_many(table, keys, lengths, NULL, LONGEST, &done)) ==
                TALLY_INVALID);
        require(tally_cstr_get(table, "key", &value) == (bad > 0));
        require(done == bad && value == bad && tally_count(table) == (bad > 0));
        tally_free(table);
    }
}
END_TEST

START_TEST(without_values_a_put_stores_zeros)
{
    static const uint64_t numbers[] = {1, 2};
    static const char *const words[] = {"present", "absent, and too long for a slot"};
    tally_table *integers = tally_u64_new(NULL), *strings = tally_str_new(NULL);
    tally_u64_put(integers, numbers[0], 5, NULL);
    tally_cstr_put(strings, words[0], 5, NULL);
    ck_assert_int_eq(tally_u64_put_many(integers, numbers, NULL, 2, NULL), TALLY_OK);
    ck_assert_int_eq(tally_str_put_many(strings, words, NULL, NULL, 2, NULL), TALLY_OK);
    uint64_t values[] = {9, 9, 9, 9};
    ck_assert_uint_eq(tally_u64_get_many(integers, numbers, 2, values, NULL), 2);
    ck_assert_uint_eq(tally_str_get_many(strings, words, NULL, 2, values + 2, NULL), 2);
    ck_assert_uint_eq(values[0] | values[1] | values[2] | values[3], 0);
    tally_free(integers);
    tally_free(strings);
}
END_TEST

START_TEST(without_lengths_the_keys_are_c_strings)
{
    static const char *const keys[] = {"a", "", "ab", "a"};
    static const uint64_t values[] = {10, 20, 30, 40};
    tally_table *table = tally_str_new(NULL);
    uint64_t found[LENGTH(keys)];
    ck_assert_int_eq(tally_str_put_many(table, keys, NULL, values, LENGTH(keys), NULL), TALLY_OK);
    ck_assert_int_eq(tally_str_increment_many(table, keys, NULL, NULL, LENGTH(keys), NULL),
                     TALLY_OK);
    ck_assert_uint_eq(tally_str_get_many(table, keys, NULL, LENGTH(keys), found, NULL), 4);
    ck_assert(found[0] == 42 && found[1] == 21 && found[2] == 31);
    tally_free(table);
}
END_TEST

START_TEST(a_prefetch_changes_and_counts_nothing)
{
    for (uint64_t count = 0; count <= LONGEST; count += LONGEST) {
        const struct subject subject = filled(_i, (tally_options){0}, count);
        const tally_outcomes before = outcomes_of(subject);
        for (uint64_t key = 0; key < 2 * LONGEST; key++)
            subject_prefetch(subject, key);
        const tally_outcomes after = outcomes_of(subject);
        ck_assert_mem_eq(&before, &after, sizeof before);
        ck_assert_uint_eq(tally_count(subject.table), count);
        finish(subject);
    }
}
END_TEST

enum { LOAD = 50000 };

/* Returns the figures of the table once it has settled. */
static tally_snapshot load(int kind, uint64_t distinct, bool singly)
{
    static uint64_t keys[LOAD];
    for (uint64_t i = 0; i < LOAD; i++)
        keys[i] = i % distinct;
    const struct subject subject = filled(kind, (tally_options){.name = "loaded"}, 0);
    size_t done;
    ck_assert_int_eq((singly ? write_singly : write_many)(subject, PUTS, keys, keys, LOAD, &done),
                     TALLY_OK);
    ck_assert_uint_eq(done, LOAD);
    ck_assert_uint_eq(settled(subject.table).entries, distinct);
    tally_snapshot snapshot;
    ck_assert_int_eq(tally_snapshot_get(subject.table, 0, &snapshot), TALLY_OK);
    finish(subject);
    return snapshot;
}

START_TEST(a_long_batch_grows_to_a_usual_size_in_fewer_steps)
{
    const tally_snapshot batched = load(_i, LOAD, false), singly = load(_i, LOAD, true);
    /* The size that single puts end at varies with the seed, over the loads from 3.75 up. */
    ck_assert_uint_le(batched.statistics.buckets, 4 * LOAD / 15);
    ck_assert_uint_ge(batched.statistics.buckets, LOAD / 10);
    /* Three of its steps are fourfold, where single puts double. */
    ck_assert_uint_le(batched.growths + 2, singly.growths);
}
END_TEST

START_TEST(a_long_batch_of_few_keys_leaves_a_small_table)
{
    enum { DISTINCT = 300 };
    ck_assert_uint_le(load(_i, DISTINCT, false).statistics.buckets, 2 * DISTINCT / 3);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_long_batch_grows_to_a_usual_size_in_fewer_steps, 0, OBJECTS);
    tcase_add_loop_test(tests, a_long_batch_of_few_keys_leaves_a_small_table, 0, OBJECTS);
    tcase_add_loop_test(tests, repeated_keys_are_written_in_order_at_every_length, 0, CASES);
    tcase_add_loop_test(tests, a_batch_carries_on_across_resizes, 0, CASES);
    tcase_add_loop_test(tests, a_batch_stops_wherever_the_table_fills, 0, CASES);
    tcase_add_loop_test(tests, a_batch_stops_at_a_key_that_is_too_long, 0, 2);
    tcase_add_test(tests, without_values_a_put_stores_zeros);
    tcase_add_test(tests, without_lengths_the_keys_are_c_strings);
    tcase_add_loop_test(tests, a_prefetch_changes_and_counts_nothing, 0, KEY_KINDS);
}
