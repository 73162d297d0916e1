/* tally_limit(). limits.c has the limits that a table is made with. */
#include "fixtures.h"

enum { KEYS = 5000 / LIGHTEN };

static const int kinds[] = {INTEGERS, STRINGS, OBJECTS, STRING_MAPS, LARGE_STRING_MAPS, SETS};
enum { KINDS = LENGTH(kinds) };

static void limit(struct subject subject, size_t max_entries, size_t max_bytes)
{
    require(tally_limit(subject.table, max_entries, max_bytes) == TALLY_OK);
}

/* `bytes` is the limit's own count if there is a max_bytes, and is otherwise added up from the
 * table's parts. With what each leaves out, the two must agree. */
static void require_exact_bytes(struct subject subject)
{
    limit(subject, 0, 0);
    const tally_statistics added = settled(subject.table);
    limit(subject, 0, SIZE_MAX);
    const tally_statistics counted = settled(subject.table);
    ck_assert_uint_eq(counted.bytes + counted.uncharged_bytes, added.bytes + added.uncharged_bytes);
}

START_TEST(a_table_that_was_made_with_no_limit_cannot_be_given_one)
{
    const struct subject subject = filled(kinds[_i], (tally_options){.name = "free"}, 10);
    ck_assert_int_eq(tally_limit(subject.table, 5, 0), TALLY_INVALID);
    ck_assert_int_eq(tally_limit(subject.table, 0, 0), TALLY_INVALID);
    add_range(subject, 10, 20);
    finish(subject);
}
END_TEST

START_TEST(max_entries_is_raised_lowered_lifted_and_set_again)
{
    const tally_options made_with[] = {{.max_entries = 10}, {.max_bytes = 4 * KIB}};
    const struct subject subject = filled(kinds[_i / 2], made_with[_i % 2], 1);
    limit(subject, KEYS, 0);
    ck_assert_uint_eq(add_until_full(subject, 1), KEYS);

    limit(subject, KEYS / 2, 0);
    ck_assert_uint_eq(tally_count(subject.table), KEYS);
    ck_assert_uint_eq(figures(subject.table).entries, KEYS);
    ck_assert_int_eq(subject_put(subject, 1, 1, NULL), TALLY_EXISTS);
    remove_range(subject, KEYS / 2, KEYS);
    ck_assert_int_eq(subject_add(subject, KEYS, KEYS, NULL), TALLY_FULL);
    remove_range(subject, KEYS / 2 - 1, KEYS / 2);
    ck_assert_uint_eq(add_until_full(subject, KEYS / 2 - 1), KEYS / 2);

    limit(subject, 0, 0);
    add_range(subject, KEYS / 2, 2 * KEYS);
    limit(subject, 2 * KEYS + 1, 0);
    ck_assert_uint_eq(add_until_full(subject, 2 * KEYS), 2 * KEYS + 1);
    require_range(subject, 0, 2 * KEYS + 1);
    require_exact_bytes(subject);
    finish(subject);
}
END_TEST

START_TEST(a_lower_limit_does_not_lower_the_peak)
{
    static tally_snapshot snapshot;
    const tally_options options = {.name = _i ? "tracked" : NULL, .max_entries = KEYS};
    const struct subject subject = filled(INTEGERS, options, KEYS);
    limit(subject, 10, 0);
    remove_range(subject, 10, KEYS);
    ck_assert_int_ge(tally_snapshot_get(subject.table, 0, &snapshot), 0);
    ck_assert_uint_eq(snapshot.peak_entries, KEYS);
    finish(subject);
}
END_TEST

START_TEST(a_limit_of_size_max_is_reported_as_none)
{
    static tally_snapshot snapshot;
    const struct subject subject = filled(INTEGERS, (tally_options){.max_entries = SIZE_MAX}, 1);
    ck_assert_int_ge(tally_snapshot_get(subject.table, 0, &snapshot), 0);
    ck_assert_uint_eq(snapshot.max_entries, 0);
    limit(subject, KEYS, SIZE_MAX);
    ck_assert_int_ge(tally_snapshot_get(subject.table, 0, &snapshot), 0);
    ck_assert_uint_eq(snapshot.max_entries, KEYS);
    ck_assert_uint_eq(snapshot.max_bytes, 0);
    finish(subject);
}
END_TEST

START_TEST(a_table_that_had_only_max_entries_knows_its_bytes)
{
    const struct subject subject =
        filled(kinds[_i], (tally_options){.max_entries = 4 * KEYS}, 4 * KEYS);
    remove_range(subject, KEYS / 4, 4 * KEYS);
    add_range(subject, KEYS / 4, KEYS);
    require_exact_bytes(subject);
    const size_t max_bytes = 3 * figures(subject.table).bytes;
    limit(subject, 0, max_bytes);
    add_until_full(subject, KEYS);
    ck_assert_uint_le(settled(subject.table).bytes, max_bytes);
    ck_assert_uint_gt(settled(subject.table).bytes, max_bytes / 2);
    require_exact_bytes(subject);
    finish(subject);
}
END_TEST

START_TEST(a_table_over_max_bytes_takes_values_that_are_no_larger)
{
    const struct subject subject = weighed(_i, (tally_options){.max_entries = 10});
    ck_assert_int_eq(subject_add(subject, 0, MIB, NULL), TALLY_OK);
    ck_assert_int_eq(subject_add(subject, 1, KIB, NULL), TALLY_OK);
    limit(subject, 0, MIB / 2);
    ck_assert_int_eq(subject_add(subject, 2, 0, NULL), TALLY_FULL);
    ck_assert_int_eq(subject_put(subject, 1, KIB + 1, NULL), TALLY_FULL);
    ck_assert_int_eq(subject_put(subject, 1, KIB - 1, NULL), TALLY_EXISTS);
    ck_assert_int_eq(subject_add(subject, 2, MIB / 2, NULL), TALLY_TOO_BIG);
    ck_assert_int_eq(subject_put(subject, 0, KIB, NULL), TALLY_EXISTS);
    ck_assert_int_eq(subject_add(subject, 2, MIB / 4, NULL), TALLY_OK);
    require_exact_bytes(subject);
    finish(subject);
}
END_TEST

START_TEST(a_limit_below_an_empty_table_makes_every_entry_too_big)
{
    const struct subject subject = filled(kinds[_i], (tally_options){.max_bytes = MIB}, 100);
    limit(subject, 0, 1);
    ck_assert_int_eq(subject_add(subject, 100, 100, NULL), TALLY_TOO_BIG);
    remove_range(subject, 0, 100);
    ck_assert_int_eq(subject_add(subject, 100, 100, NULL), TALLY_TOO_BIG);
    limit(subject, 0, MIB);
    add_range(subject, 0, 100);
    finish(subject);
}
END_TEST

/* What a new table holds under this limit. */
static uint64_t entries_within(int kind, size_t max_bytes)
{
    const struct subject subject = filled(kind, (tally_options){.max_bytes = max_bytes}, 0);
    const uint64_t entries = add_until_full(subject, 0);
    finish(subject);
    return entries;
}

/* The cache evicts its oldest keys. Most of its bytes may be in buckets, which only a shrink gives
 * back. It must not have to empty itself to get there. */
START_TEST(an_evicting_cache_gets_under_a_much_lower_max_bytes)
{
    enum { MANY = 20 * KEYS };
    tally_set_helper_thread(_i % 2);
    const struct subject subject =
        filled(kinds[_i / 2], (tally_options){.max_entries = MANY}, MANY);
    uint64_t oldest = 0, next = MANY;
    for (size_t max_bytes = settled(subject.table).bytes / 3; max_bytes > 16 * KIB;
         max_bytes /= 10) {
        const uint64_t fresh = entries_within(kinds[_i / 2], max_bytes);
        limit(subject, 0, max_bytes);
        for (const uint64_t end = next + 2 * fresh; next < end; next++) {
            tally_status status;
            for (; (status = subject_add(subject, next, next, NULL)) == TALLY_FULL; oldest++)
                remove_range(subject, oldest, oldest + 1);
            require(status == TALLY_OK && next - oldest > fresh / 20);
        }
        ck_assert_uint_le(settled(subject.table).bytes, max_bytes);
        ck_assert_uint_gt(next - oldest, fresh / 3);
        require_range(subject, oldest, next);
    }
    require_exact_bytes(subject);
    finish(subject);
}
END_TEST

/* With no helper, a resize stays as the last writer left it. One that began with no max_bytes has
 * paid nothing in advance, and one that began with it has. */
START_TEST(max_bytes_comes_or_goes_in_the_middle_of_a_resize)
{
    enum { MANY = 20000, STEP = 8 };
    const bool comes = _i % 2, grows = _i / 2;
    tally_set_helper_thread(false);
    const tally_options options = {.max_entries = SIZE_MAX, .max_bytes = comes ? 0 : SIZE_MAX};
    const struct subject subject = filled(STRINGS, options, 2 * MANY);
    uint64_t keys = 2 * MANY;
    tally_barrier();
    for (; grows && !figures(subject.table).stale; keys += STEP)
        add_range(subject, keys, keys + STEP);
    for (; !figures(subject.table).stale; keys -= STEP)
        remove_range(subject, keys - STEP, keys);
    limit(subject, 0, comes ? SIZE_MAX : 0);
    add_range(subject, keys, keys + MANY / 10);
    require_exact_bytes(subject);
    require_range(subject, 0, keys + MANY / 10);
    finish(subject);
}
END_TEST

/* ---- Beside writers ---- */

enum { WRITERS = 3, WAVES = 10, HIGHEST = KEYS };

struct race {
    struct subject subject;
    _Atomic unsigned writers_done;
};

static void write_waves(struct race *race, unsigned thread)
{
    const uint64_t first = (uint64_t)thread * KEYS;
    for (unsigned wave = 0; wave < WAVES; wave++) {
        for (uint64_t key = first; key < first + KEYS; key++) {
            const tally_status status = subject_add(race->subject, key, key, NULL);
            require(status == TALLY_OK || status == TALLY_FULL);
            require(key % 16 != 0 || tally_count(race->subject.table) <= HIGHEST);
        }
        for (uint64_t key = first; key < first + KEYS; key++)
            subject_remove(race->subject, key, NULL);
    }
    race->writers_done++;
}

static void write_or_limit(unsigned thread, void *context)
{
    struct race *race = context;
    uint64_t random = test_seed();
    if (thread < WRITERS)
        write_waves(race, thread);
    while (thread == WRITERS && race->writers_done < WRITERS) {
        limit(race->subject, 1 + random_below(&random, HIGHEST),
              random_below(&random, 2) * (16 * KIB + random_below(&random, 64 * KEYS)));
        nap();
    }
}

START_TEST(limits_that_change_beside_writers_lose_no_entry_and_no_byte)
{
    struct race race = {.subject = filled(kinds[_i], (tally_options){.max_entries = HIGHEST}, 0)};
    run_threads(WRITERS + 1, write_or_limit, &race);
    ck_assert_uint_eq(tally_count(race.subject.table), 0);
    require_exact_bytes(race.subject);
    limit(race.subject, KEYS, 0);
    ck_assert_uint_eq(add_until_full(race.subject, 0), KEYS);
    finish(race.subject);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_table_that_was_made_with_no_limit_cannot_be_given_one, 0, KINDS);
    tcase_add_loop_test(tests, max_entries_is_raised_lowered_lifted_and_set_again, 0, 2 * KINDS);
    tcase_add_loop_test(tests, a_lower_limit_does_not_lower_the_peak, 0, 2);
    tcase_add_test(tests, a_limit_of_size_max_is_reported_as_none);
    tcase_add_loop_test(tests, a_table_that_had_only_max_entries_knows_its_bytes, 0, KINDS);
    tcase_add_loop_test(tests, a_table_over_max_bytes_takes_values_that_are_no_larger, 0,
                        KEY_KINDS);
    tcase_add_loop_test(tests, a_limit_below_an_empty_table_makes_every_entry_too_big, 0, KINDS);
    tcase_add_loop_test(tests, an_evicting_cache_gets_under_a_much_lower_max_bytes, 0, 2 * KINDS);
    tcase_add_loop_test(tests, max_bytes_comes_or_goes_in_the_middle_of_a_resize, 0, 4);
    tcase_add_loop_test(tests, limits_that_change_beside_writers_lose_no_entry_and_no_byte, 0,
                        KINDS);
}
