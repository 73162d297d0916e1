/* Short string keys, which live in their slots and are handed out as copies. */
#include "fixtures.h"

#include <stdio.h>
#include <stdlib.h>

enum { LONGEST_SHORT = 16, KEYS = 5000, SPELLING_ROOM = 48 };

/* A number, padded to any length from 4 to 23. */
static size_t spell(uint64_t number, char key[SPELLING_ROOM])
{
    return (size_t)snprintf(key, SPELLING_ROOM, "%0*u", 4 + (int)(number % 20), (unsigned)number);
}

static tally_table *numbers(tally_options options)
{
    tally_table *table = tally_str_new(&options);
    for (uint64_t number = 0; number < KEYS; number++) {
        char key[SPELLING_ROOM];
        require(tally_str_add(table, key, spell(number, key), number, NULL) == TALLY_OK);
    }
    return table;
}

static bool check_bytes(const void *key, size_t length, uint64_t value, void *sought)
{
    require(value == length && memcmp(key, sought, length) == 0 &&
            ((const char *)key)[length] == 0);
    return true;
}

START_TEST(every_byte_of_a_short_key_comes_back)
{
    uint64_t random = test_seed();
    tally_table *table = tally_str_new(NULL);
    for (unsigned round = 0; round < 200; round++) {
        const uint64_t bytes[] = {random_next(&random), random_next(&random), random_next(&random)};
        for (size_t length = 0; length <= LONGEST_SHORT + 1; length++)
            require(tally_str_add(table, bytes, length, length, NULL) == TALLY_OK);
        require(tally_str_each(table, check_bytes, pointer_of((uintptr_t)bytes)) == TALLY_OK);
        size_t visits = 0;
        tally_str_for_each (table, key, length, value)
            visits += check_bytes(key, length, value, pointer_of((uintptr_t)bytes));
        require(visits == LONGEST_SHORT + 2 && figures(table).literals == 1);
        tally_clear(table);
    }
    tally_free(table);
}
END_TEST

START_TEST(short_keys_take_nothing_but_their_slots)
{
    tally_table *table = tally_str_new(&(tally_options){.capacity = 4 * KEYS});
    for (uint64_t pair[2] = {0}; pair[0] < KEYS; pair[0]++)
        require(tally_str_increment(table, pair, sizeof pair, 1, NULL) == TALLY_OK);
    const tally_statistics full = figures(table);
    ck_assert_uint_eq(full.literals, 0);
    ck_assert_uint_eq(full.literal_bytes, 0);
    ck_assert_uint_eq(full.entry_bytes, 24 * KEYS);
    ck_assert_uint_eq(full.bucket_bytes, (16 + 4 + 12 * 24) * full.buckets);
    tally_free(table);
}
END_TEST

/* ---- Keys that outlast their visits ---- */

enum route { EACH, SCAN, LOOP, REMOVE_IF, RANDOM, ROUTES };

static bool keep_key(const void *key, size_t length, uint64_t number, void *kept)
{
    (void)length;
    ((const char **)kept)[number] = key;
    return true;
}

static void keep_keys(tally_table *table, enum route route, const char **kept)
{
    if (route == EACH) {
        require(tally_str_each(table, keep_key, kept) == TALLY_OK);
    } else if (route == SCAN) {
        for (tally_cursor cursor = {{0}};
             tally_str_scan(table, &cursor, keep_key, kept) != TALLY_OK;)
            continue;
    } else if (route == LOOP) {
        tally_str_for_each (table, key, length, number)
            keep_key(key, length, number, kept);
    } else if (route == REMOVE_IF) {
        require(tally_str_remove_if(table, keep_key, kept, NULL) == TALLY_OK);
    } else {
        const void *key;
        size_t length;
        for (uint64_t number; tally_str_random(table, &key, &length, &number);)
            require(keep_key(key, length, number, kept) &&
                    tally_str_remove(table, key, length, NULL));
    }
}

START_TEST(keys_last_until_the_outermost_unlock_which_frees_them)
{
    static const char *kept[KEYS];
    tally_table *table = numbers((tally_options){.capacity = KEYS});
    tally_table *other = numbers((tally_options){0});
    tally_read_lock();
    tally_read_lock();
    keep_keys(table, (enum route)_i, kept);
    tally_read_unlock();
    tally_clear(table);
    static const char *others[KEYS];
    keep_keys(other, EACH, others);
    for (uint64_t number = 0; number < KEYS; number++) {
        char key[SPELLING_ROOM];
        require(memcmp(kept[number], key, spell(number, key) + 1) == 0);
    }
    const size_t lent = heap_bytes();
    tally_read_unlock();
    ck_assert_uint_lt(heap_bytes() + 2 * KEYS * 4, lent);
    tally_free(table);
    tally_free(other);
}
END_TEST

START_TEST(a_loop_within_a_loop_keeps_no_copies)
{
    tally_table *table = numbers((tally_options){0});
    tally_barrier();
    const size_t before = heap_bytes();
    unsigned passes = 0;
    tally_str_for_each (table, outer, outer_length, outer_number) {
        tally_str_for_each (table, inner, inner_length, inner_number)
            require((strcmp(inner, outer) == 0) == (inner_number == outer_number));
        require(heap_bytes() <= before);
        if (++passes == 10)
            break;
    }
    tally_free(table);
}
END_TEST

START_TEST(a_visit_may_end_the_section_that_its_key_was_lent_for)
{
    tally_table *table = numbers((tally_options){0});
    tally_read_lock();
    tally_str_for_each (table, key, length, number) {
        tally_read_unlock();
        tally_read_lock();
        const void *another;
        require(tally_str_random(table, &another, NULL, NULL));
        char expected[SPELLING_ROOM];
        require(spell(number, expected) == length && strcmp(key, expected) == 0);
    }
    tally_read_unlock();
    tally_free(table);
}
END_TEST

static void pick_outside_a_section(unsigned thread, void *unused)
{
    (void)thread, (void)unused;
    static const size_t lengths[] = {3, 17, 111, 112, 5000, 20};
    char letters[5001] = {0};
    for (size_t i = 0; i < 2 * LENGTH(lengths) - 1; i++) {
        const size_t length = lengths[i % LENGTH(lengths)];
        tally_table *table = tally_str_new(NULL);
        tally_str_add(table, memset(letters, 'a' + (int)i, length), length, 0, NULL);
        const void *key;
        require(tally_str_random(table, &key, NULL, NULL) &&
                tally_str_remove(table, key, length, NULL));
        tally_barrier();
        tally_str_add(table, memset(letters, '-', length), length, 0, NULL);
        require(memcmp(key, memset(letters, 'a' + (int)i, length), length) == 0 &&
                ((const char *)key)[length] == 0);
        tally_free(table);
    }
}

/* On a thread of its own, whose last copy would show as a leak. */
START_TEST(a_key_picked_outside_a_section_outlasts_its_record)
{
    run_threads(1, pick_outside_a_section, NULL);
}
END_TEST

/* A table with a fixed seed disguises its short keys with another secret. */
START_TEST(keys_move_between_secrets)
{
    tally_table *from = numbers((tally_options){.seed = (uint64_t)_i});
    tally_table *to = tally_str_new(&(tally_options){.seed = (uint64_t)!_i});
    const uint64_t literals = figures(from).literals;
    ck_assert_int_eq(tally_move(from, to, NULL), TALLY_OK);
    for (uint64_t number = 0, value; number < KEYS; number++) {
        char key[SPELLING_ROOM];
        require(tally_str_get(to, key, spell(number, key), &value) && value == number);
    }
    ck_assert_uint_eq(figures(to).literals, literals);
    ck_assert_uint_eq(figures(from).literals, 0);
    tally_free(from);
    tally_free(to);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, every_byte_of_a_short_key_comes_back);
    tcase_add_test(tests, short_keys_take_nothing_but_their_slots);
    tcase_add_loop_test(tests, keys_last_until_the_outermost_unlock_which_frees_them, 0, ROUTES);
    tcase_add_test(tests, a_loop_within_a_loop_keeps_no_copies);
    tcase_add_test(tests, a_visit_may_end_the_section_that_its_key_was_lent_for);
    tcase_add_test(tests, a_key_picked_outside_a_section_outlasts_its_record);
    tcase_add_loop_test(tests, keys_move_between_secrets, 0, 2);
}
