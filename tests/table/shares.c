/* Scanning a table in shares, with the cursors of tally_cursor_part(). */
#include "fixtures.h"

#include <stdlib.h>
#include <string.h>

enum { KEYS = 2000 / LIGHTEN };

static bool is_at_start(const tally_cursor *cursor, size_t part, size_t parts)
{
    const tally_cursor start = tally_cursor_part(part, parts);
    return memcmp(cursor, &start, sizeof start) == 0;
}

/* Returns the number of entries in it. */
static uint64_t scan_share(struct subject subject, size_t part, size_t parts, struct visits *visits)
{
    const uint64_t before = visits->total;
    tally_cursor cursor = tally_cursor_part(part, parts);
    tally_status status;
    do
        status = subject_scan(subject, &cursor, note_visit, visits);
    while (status == TALLY_MORE);
    require(status == TALLY_OK && is_at_start(&cursor, part, parts));
    return visits->total - before;
}

START_TEST(the_shares_together_meet_each_key_once)
{
    static const size_t counts_of_parts[] = {1, 2, 3, 7, 64, 3 * KEYS};
    static const uint64_t sizes[] = {0, 1, 13, KEYS};
    for (size_t size = 0; size < LENGTH(sizes); size++) {
        const uint64_t keys = keys_for(_i, sizes[size]);
        const struct subject subject = filled(_i, (tally_options){0}, keys);
        for (size_t i = 0; i < LENGTH(counts_of_parts); i++) {
            struct visits *visits = visits_new(keys);
            for (size_t part = 0; part < counts_of_parts[i]; part++)
                scan_share(subject, part, counts_of_parts[i], visits);
            require(visits->total == keys);
            free(visits);
        }
        finish(subject);
    }
}
END_TEST

START_TEST(shares_are_even_and_their_steps_are_small)
{
    enum { PARTS = 4, MANY = 20000 };
    const struct subject subject = filled(_i ? SETS : INTEGERS, (tally_options){0}, MANY);
    struct visits *visits = visits_new(MANY);
    for (size_t part = 1; part < PARTS; part++)
        ck_assert_uint_gt(scan_share(subject, part, PARTS, visits), MANY / PARTS * 4 / 5);
    tally_cursor cursor = tally_cursor_part(0, PARTS);
    for (tally_status status = TALLY_MORE; status == TALLY_MORE;) {
        const uint64_t before = visits->total;
        status = subject_scan(subject, &cursor, note_visit, visits);
        require(visits->total - before <= 128);
    }
    ck_assert_uint_eq(visits->total, MANY);
    free(visits);
    finish(subject);
}
END_TEST

/* The scans take turns, so each starts at a different size and no two of its steps share one. */
START_TEST(shares_survive_a_resize_at_every_step)
{
    enum { PARTS = 5 };
    const uint64_t keys = keys_for(_i, KEYS / 2);
    const struct subject subject = filled(_i, (tally_options){0}, keys);
    struct visits *visits = visits_new(keys);
    uint64_t random = test_seed();
    tally_cursor cursors[PARTS];
    bool has_ended[PARTS] = {0};
    for (size_t part = 0; part < PARTS; part++)
        cursors[part] = tally_cursor_part(part, PARTS);
    for (size_t part = 0, ended = 0; ended < PARTS; part = (part + 1) % PARTS) {
        if (has_ended[part])
            continue;
        require(tally_reserve(subject.table, 0) == TALLY_OK);
        require(tally_reserve(subject.table, random_below(&random, 4 * KEYS)) == TALLY_OK);
        has_ended[part] = subject_scan(subject, &cursors[part], note_visit, visits) == TALLY_OK;
        ended += has_ended[part];
    }
    ck_assert_uint_eq(visits->total, keys);
    free(visits);
    finish(subject);
}
END_TEST

/* With no helper, a resize stays as the last writer left it. */
START_TEST(shares_meet_each_key_once_in_a_resize_that_is_half_done)
{
    enum { PARTS = 3 };
    tally_set_helper_thread(false);
    const struct subject subject = filled(_i ? SETS : STRING_MAPS, (tally_options){0}, 20000);
    uint64_t keys = 20000;
    for (; !figures(subject.table).stale; keys += 8)
        add_range(subject, keys, keys + 8);
    struct visits *visits = visits_new(keys);
    for (size_t part = 0; part < PARTS; part++)
        scan_share(subject, part, PARTS, visits);
    ck_assert_uint_eq(visits->total, keys);
    free(visits);
    finish(subject);
}
END_TEST

START_TEST(there_may_be_as_many_shares_as_a_size_t_can_count)
{
    const struct subject subject = filled(INTEGERS, (tally_options){0}, KEYS);
    struct visits *visits = visits_new(KEYS);
    const size_t parts[] = {0, 1, SIZE_MAX / 2, SIZE_MAX - 2, SIZE_MAX - 1};
    for (size_t i = 0; i < LENGTH(parts); i++)
        ck_assert_uint_eq(scan_share(subject, parts[i], SIZE_MAX, visits), 0);
    free(visits);
    finish(subject);
}
END_TEST

START_TEST(a_visitor_that_stops_leaves_the_cursor_at_the_start_of_its_share)
{
    const struct subject subject = filled(_i, (tally_options){0}, 2000);
    tally_cursor cursor = tally_cursor_part(1, 2);
    uint64_t key;
    ck_assert_int_eq(subject_scan(subject, &cursor, always, NULL), TALLY_MORE);
    ck_assert(!is_at_start(&cursor, 1, 2));
    ck_assert_int_eq(subject_scan(subject, &cursor, note_first, &key), TALLY_OK);
    ck_assert(is_at_start(&cursor, 1, 2));
    finish(subject);
}
END_TEST

START_TEST(a_share_that_does_not_exist_is_invalid)
{
    static const size_t pairs[][2] = {{0, 0}, {1, 0}, {1, 1}, {5, 4}, {SIZE_MAX, SIZE_MAX}};
    const struct subject subject = filled(_i, (tally_options){0}, 10);
    struct visits *none = visits_new(0);
    for (size_t i = 0; i < LENGTH(pairs); i++) {
        tally_cursor cursor = tally_cursor_part(pairs[i][0], pairs[i][1]);
        ck_assert_int_eq(subject_scan(subject, &cursor, note_visit, none), TALLY_INVALID);
        ck_assert_int_eq(subject_scan(subject, &cursor, note_visit, none), TALLY_INVALID);
    }
    free(none);
    finish(subject);
}
END_TEST

/* It takes the keys in hash order, so those that stay lie in one clump. */
START_TEST(removing_a_share_leaves_short_chains)
{
    enum { MANY = 50000 / LIGHTEN, PARTS = 20 };
    struct subject subject = filled(SETS, (tally_options){0}, MANY);
    for (size_t part = 1; part < PARTS; part++) {
        tally_cursor cursor = tally_cursor_part(part, PARTS);
        while (subject_scan(subject, &cursor, delete_what_is_met, &subject) == TALLY_MORE) {
        }
    }
    ck_assert_uint_lt(tally_count(subject.table), 2 * MANY / PARTS);
    ck_assert_double_le(longest_chain(subject), CHAIN_BOUND);
    finish(subject);
}
END_TEST

/* ---- Threads ---- */

enum { SCANNERS = 3, WAVE = 10 * KEYS, ROUNDS = 20 / LIGHTEN };

struct race {
    struct subject subject;
    _Atomic unsigned meetings[KEYS], scanners_done;
};

static bool note_meeting(uint64_t key, uint64_t value, void *race)
{
    require(value == key);
    if (key < KEYS)
        ((struct race *)race)->meetings[key]++;
    if (key % 256 == 0 && key < KEYS)
        nap();
    return true;
}

/* Each scanner uses its cursor again, as it was left. */
static void scan_or_churn(unsigned thread, void *context)
{
    struct race *race = context;
    while (thread == SCANNERS && race->scanners_done < SCANNERS) {
        add_range(race->subject, KEYS, KEYS + WAVE);
        remove_range(race->subject, KEYS, KEYS + WAVE);
    }
    tally_cursor cursor = tally_cursor_part(thread, SCANNERS);
    for (unsigned round = 0; thread < SCANNERS && round < ROUNDS;)
        round += subject_scan(race->subject, &cursor, note_meeting, race) == TALLY_OK;
    race->scanners_done++;
}

START_TEST(threads_scan_their_shares_beside_a_writer)
{
    static const int kinds[] = {INTEGERS, OBJECTS, WIDE_STRING_MAPS, BYTE_SETS};
    for (size_t i = 0; i < LENGTH(kinds); i++) {
        struct race race = {.subject = filled(kinds[i], (tally_options){0}, KEYS)};
        run_threads(SCANNERS + 1, scan_or_churn, &race);
        for (uint64_t key = 0; key < KEYS; key++)
            require(race.meetings[key] == ROUNDS);
        finish(race.subject);
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, the_shares_together_meet_each_key_once, 0, ALL_KINDS);
    tcase_add_loop_test(tests, shares_are_even_and_their_steps_are_small, 0, 2);
    tcase_add_loop_test(tests, shares_survive_a_resize_at_every_step, 0, ALL_KINDS);
    tcase_add_loop_test(tests, shares_meet_each_key_once_in_a_resize_that_is_half_done, 0, 2);
    tcase_add_test(tests, there_may_be_as_many_shares_as_a_size_t_can_count);
    tcase_add_loop_test(tests, a_visitor_that_stops_leaves_the_cursor_at_the_start_of_its_share, 0,
                        KEY_KINDS);
    tcase_add_loop_test(tests, a_share_that_does_not_exist_is_invalid, 0, ALL_KINDS);
    tcase_add_test(tests, removing_a_share_leaves_short_chains);
    tcase_add_test(tests, threads_scan_their_shares_beside_a_writer);
}
