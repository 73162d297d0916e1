/* each, for_each, scan, remove_if, random and clear, alone and while the table resizes. */
#include "fixtures.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { STABLE_KEYS = 600, WAVE_KEYS = 6000 / LIGHTEN, WALKS = 12 / LIGHTEN };

static bool stop(uint64_t key, uint64_t value, void *calls)
{
    (void)key, (void)value;
    ++*(unsigned *)calls;
    return false;
}

static void scan_to_the_end(struct subject subject, tally_cursor *cursor, struct visits *visits)
{
    tally_status status;
    do
        status = subject_scan(subject, cursor, note_visit, visits);
    while (status == TALLY_MORE);
    require(status == TALLY_OK);
    require(memcmp(cursor, &(tally_cursor){{0}}, sizeof *cursor) == 0);
}

/* ---- Alone ---- */

START_TEST(an_empty_table_has_nothing_to_visit)
{
    for (uint64_t once_held = 0; once_held <= 100; once_held += 100) {
        const struct subject subject = filled(_i, (tally_options){0}, once_held);
        tally_clear(subject.table);
        unsigned calls = 0;
        size_t removed = 1;
        uint64_t key;
        ck_assert_int_eq(subject_each(subject, stop, &calls), TALLY_OK);
        ck_assert_int_eq(subject_remove_if(subject, stop, &calls, &removed), TALLY_OK);
        subject_loop(subject, stop, &calls);
        ck_assert_uint_eq(calls + removed, 0);
        ck_assert(!subject_random(subject, &key, NULL));
        finish(subject);
    }
}
END_TEST

START_TEST(a_visitor_stops_a_walk)
{
    const struct subject subject = filled(_i, (tally_options){0}, STABLE_KEYS);
    unsigned calls = 0;
    tally_cursor cursor = {{0}};
    ck_assert_int_eq(subject_each(subject, stop, &calls), TALLY_OK);
    ck_assert_uint_eq(calls, 1);
    ck_assert_int_eq(subject_scan(subject, &cursor, always, NULL), TALLY_MORE);
    ck_assert_int_eq(subject_scan(subject, &cursor, stop, &calls), TALLY_OK);
    ck_assert_uint_eq(calls, 2);
    ck_assert_mem_eq(&cursor, &(tally_cursor){{0}}, sizeof cursor);
    finish(subject);
}
END_TEST

START_TEST(a_scan_takes_small_steps_and_its_cursor_may_be_copied)
{
    const struct subject subject = filled(_i, (tally_options){0}, WAVE_KEYS);
    struct visits *visits = visits_new(WAVE_KEYS);
    tally_cursor cursor = {{0}};
    while (visits->total < WAVE_KEYS / 2) {
        const uint64_t before = visits->total;
        require(subject_scan(subject, &cursor, note_visit, visits) == TALLY_MORE);
        require(visits->total - before <= 128);
    }
    tally_cursor copy = cursor;
    struct visits *again = visits_new(WAVE_KEYS);
    const uint64_t rest = WAVE_KEYS - visits->total;
    scan_to_the_end(subject, &cursor, visits);
    scan_to_the_end(subject, &copy, again);
    ck_assert_uint_eq(visits->total, WAVE_KEYS);
    ck_assert_uint_eq(again->total, rest);

    memset(&cursor, 0xff, sizeof cursor);
    ck_assert_int_eq(subject_scan(subject, &cursor, note_visit, visits), TALLY_INVALID);
    free(visits);
    free(again);
    finish(subject);
}
END_TEST

START_TEST(walks_start_in_different_places)
{
    const struct subject subject = filled(_i, (tally_options){0}, WAVE_KEYS);
    uint64_t first;
    uint64_t other;
    unsigned repeats = 0;
    subject_each(subject, note_first, &first);
    for (unsigned i = 0; i < 20; i++) {
        subject_each(subject, note_first, &other);
        repeats += other == first;
    }
    ck_assert_uint_lt(repeats, 10);
    finish(subject);
}
END_TEST

START_TEST(a_scan_survives_a_resize_at_every_step)
{
    const uint64_t keys = keys_for(_i, STABLE_KEYS);
    const struct subject subject = filled(_i, (tally_options){0}, keys);
    uint64_t random = test_seed();
    for (unsigned walk = 0; walk <= 2 / LIGHTEN; walk++) {
        struct visits *visits = visits_new(keys);
        tally_cursor cursor = {{0}};
        do {
            require(tally_reserve(subject.table, 0) == TALLY_OK);
            require(tally_reserve(subject.table, random_below(&random, WAVE_KEYS / 2)) == TALLY_OK);
        } while (subject_scan(subject, &cursor, note_visit, visits) == TALLY_MORE);
        ck_assert_uint_eq(visits->total, keys);
        free(visits);
    }
    finish(subject);
}
END_TEST

static unsigned calls_to_finish(struct subject subject, tally_cursor *cursor, struct visits *visits)
{
    unsigned calls = 1;
    while (subject_scan(subject, cursor, note_visit, visits) == TALLY_MORE)
        calls++;
    return calls;
}

/* The table first grows, so that the scan stops in the middle of a part. */
START_TEST(what_is_left_of_a_scan_costs_as_much_as_what_is_left_of_the_table)
{
    enum { KEYS = 40000 / LIGHTEN, STAYING = 300 };
    const struct subject subject = filled(_i, (tally_options){0}, KEYS);
    struct visits *visits = visits_new(KEYS);
    tally_cursor cursor = {{0}};
    require(subject_scan(subject, &cursor, note_visit, visits) == TALLY_MORE);
    require(tally_reserve(subject.table, 5 * KEYS) == TALLY_OK);
    while (visits->total < KEYS / 3)
        require(subject_scan(subject, &cursor, note_visit, visits) == TALLY_MORE);
    remove_range(subject, STAYING, KEYS);
    require(tally_reserve(subject.table, 0) == TALLY_OK);
    const uint64_t buckets = settled(subject.table).buckets;
    ck_assert_uint_le(calls_to_finish(subject, &cursor, visits), buckets / 8);
    require_visited(visits, 0, STAYING);
    free(visits);
    finish(subject);
}
END_TEST

/* Small tables, so that the few keys of the part that a scan stops in are a good share of all. */
START_TEST(a_scan_meets_each_key_once_wherever_the_table_collapses)
{
    enum { KEYS = 150 };
    const struct subject subject = filled(_i, (tally_options){0}, KEYS);
    uint64_t random = test_seed();
    for (unsigned walk = 0; walk < 100 / LIGHTEN; walk++) {
        struct visits *visits = visits_new(KEYS);
        tally_cursor cursor = {{0}};
        require(tally_reserve(subject.table, 10 * KEYS) == TALLY_OK);
        require(subject_scan(subject, &cursor, note_visit, visits) == TALLY_MORE);
        require(tally_reserve(subject.table, 200 * KEYS) == TALLY_OK);
        for (uint64_t steps = random_below(&random, 30); steps > 0; steps--)
            require(subject_scan(subject, &cursor, note_visit, visits) == TALLY_MORE);
        require(tally_reserve(subject.table, 0) == TALLY_OK);
        scan_to_the_end(subject, &cursor, visits);
        ck_assert_uint_eq(visits->total, KEYS);
        free(visits);
    }
    finish(subject);
}
END_TEST

struct meddler {
    struct subject subject;
    struct visits *visits;
};

static bool add_ten_more(uint64_t key, uint64_t value, void *context)
{
    const struct meddler *meddler = context;
    if (key < STABLE_KEYS)
        add_range(meddler->subject, STABLE_KEYS + 10 * key, STABLE_KEYS + 10 * (key + 1));
    return note_visit(key, value, meddler->visits);
}

START_TEST(a_visitor_may_grow_the_table)
{
    struct meddler meddler = {filled(_i % KEY_KINDS, (tally_options){0}, STABLE_KEYS),
                              visits_new(11 * STABLE_KEYS)};
    if (_i < KEY_KINDS)
        ck_assert_int_eq(subject_each(meddler.subject, add_ten_more, &meddler), TALLY_OK);
    else
        subject_loop(meddler.subject, add_ten_more, &meddler);
    require_visited(meddler.visits, 0, STABLE_KEYS);
    require_range(meddler.subject, 0, 11 * STABLE_KEYS);
    free(meddler.visits);
    finish(meddler.subject);
}
END_TEST

static bool change_odd_values(uint64_t key, uint64_t value, void *subject)
{
    if (key % 2 == 1)
        require(subject_put(*(const struct subject *)subject, key, value + 1, NULL) ==
                TALLY_EXISTS);
    return true;
}

START_TEST(remove_if_spares_a_value_that_changed_after_it_was_picked)
{
    struct subject subject = filled(_i, (tally_options){0}, 200);
    size_t removed;
    ck_assert_int_eq(subject_remove_if(subject, change_odd_values, &subject, &removed), TALLY_OK);
    ck_assert_uint_eq(removed, 100);
    for (uint64_t key = 0; key < 200; key++)
        require(subject_get(subject, key, NULL) == (key % 2 == 1));
    ck_assert_int_eq(subject_remove_if(subject, always, NULL, NULL), TALLY_OK);
    ck_assert_uint_eq(tally_count(subject.table), 0);
    finish(subject);
}
END_TEST

/* Even picks give a chi-square near KEYS. Picking a chain, and then an entry of it, gives far more.
 */
START_TEST(random_picks_are_spread_evenly)
{
    enum { KEYS = 100, PICKS_EACH = 150 / LIGHTEN };
    const struct subject subject = filled(_i, (tally_options){.seed = test_seed()}, KEYS);
    unsigned picks[KEYS] = {0};
    for (unsigned i = 0; i < KEYS * PICKS_EACH; i++) {
        uint64_t key;
        uint64_t value;
        require(subject_random(subject, &key, &value) && key < KEYS && value == key);
        picks[key]++;
    }
    double chi_square = 0;
    for (unsigned key = 0; key < KEYS; key++)
        chi_square += pow((double)picks[key] - (double)PICKS_EACH, 2) / (double)PICKS_EACH;
    ck_assert_double_lt(chi_square, 3 * KEYS);
    finish(subject);
}
END_TEST

START_TEST(random_finds_the_one_entry_of_a_large_table)
{
    const struct subject subject = filled(_i, (tally_options){.capacity = 20000}, 0);
    add_range(subject, 5, 6);
    for (unsigned i = 0; i < 5; i++) {
        uint64_t key;
        ck_assert(subject_random(subject, &key, NULL) && key == 5);
    }
    finish(subject);
}
END_TEST

START_TEST(a_very_long_chain_is_walked_swept_and_cleared)
{
    enum { KEYS = 2000 / LIGHTEN };
    struct subject subject = filled(OBJECTS_CONSTANT_HASH, (tally_options){0}, KEYS);
    struct visits *visits = visits_new(KEYS);
    ck_assert_int_eq(subject_each(subject, note_visit, visits), TALLY_OK);
    ck_assert_uint_eq(visits->total, KEYS);
    size_t removed;
    ck_assert_int_eq(subject_remove_if(subject, change_odd_values, &subject, &removed), TALLY_OK);
    ck_assert_uint_eq(removed, KEYS / 2);
    tally_clear(subject.table);
    ck_assert_uint_eq(tally_count(subject.table), 0);
    ck_assert_uint_eq(settled(subject.table).links, 0);
    free(visits);
    finish(subject);
}
END_TEST

/* ---- Beside writers ---- */

enum { CHURNERS = 2 };

struct race {
    struct subject subject;
    uint64_t stable_keys, wave_keys;
    void (*walk)(struct race *race, struct visits *visits);
    bool walk_removes_any;
    _Atomic unsigned waves;
    _Atomic bool over;
};

static void churn(struct race *race, unsigned index)
{
    const uint64_t first = race->stable_keys + index * race->wave_keys;
    while (!race->over) {
        add_range(race->subject, first, first + race->wave_keys);
        for (uint64_t key = first; key < first + race->wave_keys; key++)
            require(subject_remove(race->subject, key, NULL) || race->walk_removes_any);
        race->waves++;
    }
}

static void churn_or_walk(unsigned index, void *context)
{
    struct race *race = context;
    if (index < CHURNERS) {
        churn(race, index);
        return;
    }
    for (unsigned walks = 0; walks < WALKS || race->waves < 2 * CHURNERS; walks++) {
        struct visits *visits = visits_new(race->stable_keys + CHURNERS * race->wave_keys);
        race->walk(race, visits);
        free(visits);
    }
    race->over = true;
}

static void run_race(int kind, struct race *race)
{
    race->stable_keys = keys_for(kind, 4 * STABLE_KEYS) / 4;
    race->wave_keys = keys_for(kind, 2 * WAVE_KEYS) / 4;
    race->subject = filled(kind, (tally_options){0}, race->stable_keys);
    run_threads(CHURNERS + 1, churn_or_walk, race);
    ck_assert_uint_eq(tally_count(race->subject.table), race->stable_keys);
    require_range(race->subject, 0, race->stable_keys);
    finish(race->subject);
}

/* Dawdling lets the writers resize the table during the walk, even on one processor. */
static bool visit_slowly(uint64_t key, uint64_t value, void *visits)
{
    if (key % 256 == 0 && key < STABLE_KEYS)
        nap();
    return note_visit(key, value, visits);
}

static void walk_with_each(struct race *race, struct visits *visits)
{
    require(subject_each(race->subject, visit_slowly, visits) == TALLY_OK);
    require_visited(visits, 0, race->stable_keys);
}

START_TEST(each_meets_stable_keys_once_beside_writers)
{
    run_race(_i, &(struct race){.walk = walk_with_each});
}
END_TEST

static void walk_with_a_loop(struct race *race, struct visits *visits)
{
    subject_loop(race->subject, visit_slowly, visits);
    require_visited(visits, 0, race->stable_keys);
}

START_TEST(a_loop_meets_stable_keys_once_beside_writers)
{
    run_race(_i, &(struct race){.walk = walk_with_a_loop});
}
END_TEST

static void walk_with_scan(struct race *race, struct visits *visits)
{
    tally_cursor cursor = {{0}};
    while (subject_scan(race->subject, &cursor, visit_slowly, visits) == TALLY_MORE) {
        uint64_t key;
        uint64_t value;
        require(subject_random(race->subject, &key, &value) && key < visits->keys && value == key);
    }
    require_visited(visits, 0, race->stable_keys);
}

START_TEST(scan_and_random_work_beside_writers)
{
    run_race(_i, &(struct race){.walk = walk_with_scan});
}
END_TEST

static bool pick_the_first_fifty(uint64_t key, uint64_t value, void *visits)
{
    return visit_slowly(key, value, visits) && key < 50;
}

static void walk_with_remove_if(struct race *race, struct visits *visits)
{
    size_t removed;
    require(subject_remove_if(race->subject, pick_the_first_fifty, visits, &removed) == TALLY_OK);
    require(removed == 50);
    require_visited(visits, 0, race->stable_keys);
    add_range(race->subject, 0, 50);
}

START_TEST(remove_if_takes_just_what_it_picks_beside_writers)
{
    run_race(_i, &(struct race){.walk = walk_with_remove_if});
}
END_TEST

/* Each add requires that the key was gone. */
static void walk_with_clear(struct race *race, struct visits *visits)
{
    (void)visits;
    tally_clear(race->subject.table);
    add_range(race->subject, 0, race->stable_keys);
    nap();
}

START_TEST(clear_takes_every_stable_key_beside_writers)
{
    run_race(_i, &(struct race){.walk = walk_with_clear, .walk_removes_any = true});
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, an_empty_table_has_nothing_to_visit, 0, KEY_KINDS);
    tcase_add_loop_test(tests, a_visitor_stops_a_walk, 0, KEY_KINDS);
    tcase_add_loop_test(tests, a_visitor_stops_a_walk, MAPS, ALL_KINDS);
    tcase_add_loop_test(tests, a_scan_takes_small_steps_and_its_cursor_may_be_copied, 0, KEY_KINDS);
    tcase_add_loop_test(tests, walks_start_in_different_places, 0, KEY_KINDS);
    tcase_add_loop_test(tests, a_scan_survives_a_resize_at_every_step, 0, ALL_KINDS);
    tcase_add_loop_test(tests, what_is_left_of_a_scan_costs_as_much_as_what_is_left_of_the_table, 0,
                        KEY_KINDS);
    tcase_add_loop_test(tests, a_scan_meets_each_key_once_wherever_the_table_collapses, 0,
                        KEY_KINDS);
    tcase_add_loop_test(tests, a_visitor_may_grow_the_table, 0, 2 * KEY_KINDS);
    tcase_add_loop_test(tests, remove_if_spares_a_value_that_changed_after_it_was_picked, 0,
                        KEY_KINDS);
    tcase_add_loop_test(tests, random_picks_are_spread_evenly, 0, SUBJECT_KINDS);
    tcase_add_loop_test(tests, random_finds_the_one_entry_of_a_large_table, 0, KEY_KINDS);
    tcase_add_test(tests, a_very_long_chain_is_walked_swept_and_cleared);
    tcase_add_loop_test(tests, each_meets_stable_keys_once_beside_writers, 0, SUBJECT_KINDS);
    tcase_add_loop_test(tests, a_loop_meets_stable_keys_once_beside_writers, 0, ALL_KINDS);
    tcase_add_loop_test(tests, scan_and_random_work_beside_writers, 0, SUBJECT_KINDS);
    tcase_add_loop_test(tests, remove_if_takes_just_what_it_picks_beside_writers, 0, SUBJECT_KINDS);
    tcase_add_loop_test(tests, clear_takes_every_stable_key_beside_writers, 0, SUBJECT_KINDS);
    tcase_add_loop_test(tests, clear_takes_every_stable_key_beside_writers, WIDE_STRING_MAPS,
                        BYTE_SETS);
}
