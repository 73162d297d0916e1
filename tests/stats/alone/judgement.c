/* The diagnosis, given figures that only several processors at full speed would produce. */
#include "model/diagnosis.h"

#include "suite.h"
#include "text.h"

static const tally_diagnosis *diagnose(tally_recent recent, uint64_t hot_collisions)
{
    static tally_snapshot table;
    table = (tally_snapshot){.recent = recent, .hot_collisions = hot_collisions};
    tally_diagnose_table(&table, MAY_GET_MORE);
    return &table.diagnosis;
}

START_TEST(a_hot_key_with_quick_writes_is_found_though_writers_hardly_wait)
{
    const tally_recent recent = {.seconds = 1,
                                 .writes = 7000000,
                                 .collisions = 280000,
                                 .active = 2,
                                 .lock_wait = 0.1,
                                 .hot_lock_wait = 0.1};
    ck_assert_uint_eq(diagnose(recent, 30000)->count, 0);
    const tally_diagnosis *diagnosis = diagnose(recent, 280000);
    ck_assert_uint_eq(diagnosis->count, 1);
    ck_assert_int_eq(diagnosis->findings[0].fault, TALLY_CONTENDED_KEY);
    assert_contains(diagnosis->findings[0].evidence, "mostly on a few keys");
}
END_TEST

START_TEST(writers_that_take_turns_with_the_freeing_at_full_speed_are_healthy)
{
    tally_recent recent = {.seconds = 10, .writes = 50000000, .active = 160, .throttled = 120};
    ck_assert_uint_eq(diagnose(recent, 0)->count, 0);
    recent.writes /= 100;
    ck_assert_uint_eq(diagnose(recent, 0)->count, 1);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_hot_key_with_quick_writes_is_found_though_writers_hardly_wait);
    tcase_add_test(tests, writers_that_take_turns_with_the_freeing_at_full_speed_are_healthy);
}
