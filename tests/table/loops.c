/* The for_each loops as statements, and what they hold while they run. walks.c has promise E.
 *
 * tally_barrier() stops the program inside a read section, so each finish() here also shows that
 * the loops before it left none open. */
#include "fixtures.h"

#include <stdlib.h>

enum { KEYS = 1000, FEW = 100 };

/* ---- Ways out ---- */

enum way { BREAK, RETURN, GOTO, WAYS };

/* Returns the number of passes, which is negative if the statement after the loop was reached. */
static int leave_after(const tally_table *table, enum way way, int wanted)
{
    int passes = 0;
    tally_u64_for_each (table, key, value) {
        require(value == key);
        if (++passes < wanted)
            continue;
        if (way == RETURN)
            return passes;
        if (way == GOTO)
            goto out;
        break;
    }
    passes = -passes;
out:
    return passes;
}

START_TEST(a_loop_may_be_left_in_any_way_at_any_pass)
{
    const struct subject subject = filled(INTEGERS, (tally_options){0}, 3 * FEW);
    for (int wanted = 1; wanted <= 3 * FEW; wanted++)
        require(leave_after(subject.table, (enum way)_i, wanted) ==
                (_i == BREAK ? -wanted : wanted));
    ck_assert_int_eq(leave_after(subject.table, (enum way)_i, KEYS), -3 * FEW);
    finish(subject);
}
END_TEST

struct countdown {
    uint64_t passes;
    struct visits *visits;
};

static bool count_down(uint64_t key, uint64_t value, void *context)
{
    struct countdown *countdown = context;
    return note_visit(key, value, countdown->visits) && --countdown->passes > 0;
}

START_TEST(a_break_at_any_pass_leaves_a_map_or_a_set_as_it_was)
{
    const struct subject subject = filled(_i, (tally_options){0}, FEW);
    for (uint64_t wanted = 1; wanted <= FEW; wanted++) {
        struct countdown countdown = {wanted, visits_new(FEW)};
        subject_loop(subject, count_down, &countdown);
        require(countdown.visits->total == wanted);
        free(countdown.visits);
    }
    require_range(subject, 0, FEW);
    finish(subject);
}
END_TEST

START_TEST(loops_nest_and_a_break_leaves_only_the_innermost)
{
    const struct subject integers = filled(INTEGERS, (tally_options){0}, FEW);
    const struct subject strings = filled(STRINGS, (tally_options){0}, FEW);
    const struct subject objects = filled(OBJECTS, (tally_options){0}, FEW);
    uint64_t pairs = 0, sum = 0, breaks = 0;
    tally_u64_for_each (integers.table, outer, outer_value) {
        tally_u64_for_each (integers.table, inner, inner_value)
            pairs += inner < outer;
        tally_str_for_each (strings.table, string, length, value) {
            sum += value;
            tally_obj_for_each (objects.table, object) {
                breaks++;
                break;
            }
        }
    }
    ck_assert_uint_eq(pairs, FEW * (FEW - 1) / 2);
    ck_assert_uint_eq(sum, FEW * pairs);
    ck_assert_uint_eq(breaks, FEW * FEW);

    tally_str_for_each (strings.table, string, length, value) {
        tally_obj_for_each (objects.table, object)
            goto out;
    }
    ck_abort_msg("the goto did not leave both loops");
out:
    tally_free(objects.table);
    tally_free(strings.table);
    finish(integers);
}
END_TEST

static bool free_the_table(uint64_t key, uint64_t value, void *subject)
{
    (void)key, (void)value;
    tally_free(((const struct subject *)subject)->table);
    return false;
}

/* Under a constant hash the loop has a copy of the chain to free. */
START_TEST(the_table_may_be_freed_before_a_break)
{
    _Atomic uint64_t releases = 0;
    const uint64_t keys = keys_for(_i, KEYS);
    struct subject subject =
        filled(_i, (tally_options){.release = count_release, .context = &releases}, keys);
    subject_loop(subject, free_the_table, &subject);
    tally_barrier();
    ck_assert_uint_eq(releases, keys);
}
END_TEST

/* ---- What is visited ---- */

START_TEST(a_loop_may_remove_all_that_it_meets)
{
    struct subject subject = filled(_i, (tally_options){0}, keys_for(_i, 5 * KEYS));
    subject_loop(subject, delete_what_is_met, &subject);
    ck_assert_uint_eq(tally_count(subject.table), 0);
    finish(subject);
}
END_TEST

START_TEST(the_body_may_change_the_variables)
{
    const struct subject subject = filled(INTEGERS, (tally_options){0}, KEYS);
    struct visits *visits = visits_new(KEYS);
    tally_u64_for_each (subject.table, key, value) {
        note_visit(key, value, visits);
        note_first(0, 0, &key);
        note_first(0, 0, &value);
    }
    ck_assert_uint_eq(visits->total, KEYS);
    require_range(subject, 0, KEYS);
    free(visits);
    finish(subject);
}
END_TEST

/* The hash of these tables is the key, which is also the value. */
static bool note_hash(void *object, uint64_t hash, void *visits)
{
    return note_visit(hash, subject_value_of(OBJECTS, object), visits);
}

static bool note_one_hash(void *object, uint64_t hash, void *visits)
{
    return !note_hash(object, hash, visits);
}

START_TEST(hashed_walks_give_the_hash_that_the_program_gave)
{
    const struct subject subject = filled(OBJECTS_IDENTITY_HASH, (tally_options){0}, KEYS);
    struct visits *looped = visits_new(KEYS), *scanned = visits_new(KEYS), *one = visits_new(KEYS);
    tally_obj_for_each_hashed (subject.table, object, hash)
        note_hash(object, hash, looped);
    tally_cursor cursor = {{0}};
    while (tally_obj_scan_hashed(subject.table, &cursor, note_hash, scanned) == TALLY_MORE)
        continue;
    ck_assert_int_eq(tally_obj_scan_hashed(subject.table, &cursor, note_one_hash, one), TALLY_OK);
    ck_assert(looped->total == KEYS && scanned->total == KEYS && one->total == 1);
    free(looped);
    free(scanned);
    free(one);
    finish(subject);
}
END_TEST

/* ---- What is held ---- */

struct watch {
    struct subject subject;
    _Atomic uint64_t releases;
    uint64_t passes;
};

static bool remove_the_first_and_dawdle(uint64_t key, uint64_t value, void *context)
{
    (void)value;
    struct watch *watch = context;
    if (watch->passes++ == 0) {
        require(subject_remove(watch->subject, key, NULL));
        for (unsigned naps = 0; naps < FEW; naps++, nap())
            require(watch->releases == 0);
    }
    nap();
    return watch->releases == 0;
}

/* The table is far larger than the loop needs to get through before the helper has its turn. */
START_TEST(an_entry_is_kept_for_its_pass_and_not_for_the_whole_loop)
{
    enum { MANY = 20000 };
    struct watch watch = {0};
    watch.subject =
        filled(_i, (tally_options){.release = count_release, .context = &watch.releases}, MANY);
    subject_loop(watch.subject, remove_the_first_and_dawdle, &watch);
    ck_assert_uint_lt(watch.passes, MANY);
    finish(watch.subject);
}
END_TEST

START_TEST(a_loop_leaves_its_callers_section_open)
{
    struct watch watch = {0};
    watch.subject =
        filled(_i, (tally_options){.release = count_release, .context = &watch.releases}, KEYS);
    tally_read_lock();
    subject_loop(watch.subject, delete_what_is_met, &watch.subject);
    for (unsigned naps = 0; naps < FEW; naps++, nap())
        require(watch.releases == 0);
    tally_read_unlock();
    finish(watch.subject);
    ck_assert_uint_eq(watch.releases, KEYS);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_loop_may_be_left_in_any_way_at_any_pass, 0, WAYS);
    tcase_add_loop_test(tests, a_break_at_any_pass_leaves_a_map_or_a_set_as_it_was, MAPS,
                        ALL_KINDS);
    tcase_add_test(tests, loops_nest_and_a_break_leaves_only_the_innermost);
    tcase_add_loop_test(tests, the_table_may_be_freed_before_a_break, 0, SUBJECT_KINDS);
    tcase_add_loop_test(tests, a_loop_may_remove_all_that_it_meets, 0, ALL_KINDS);
    tcase_add_test(tests, the_body_may_change_the_variables);
    tcase_add_test(tests, hashed_walks_give_the_hash_that_the_program_gave);
    tcase_add_loop_test(tests, an_entry_is_kept_for_its_pass_and_not_for_the_whole_loop, 0,
                        KEY_KINDS);
    tcase_add_loop_test(tests, a_loop_leaves_its_callers_section_open, 0, KEY_KINDS);
}
