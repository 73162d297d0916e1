/* remove_if spares an entry for a store that `pick` has not seen, and for no other. */
#include "stage.h"
#include "subject.h"
#include "suite.h"

#include <tally/map.h>
#include <tally/typed.h>

enum { SWEEPER };
enum { OLD = 1, NEW };

struct sweep {
    struct subject subject;
    uint64_t seen;
    size_t removed;
};

static bool pick(uint64_t key, uint64_t value, void *context)
{
    (void)key;
    ((struct sweep *)context)->seen = value;
    return true;
}

static void sweep_once(unsigned actor, void *context)
{
    (void)actor;
    struct sweep *sweep = context;
    require(subject_remove_if(sweep->subject, pick, sweep, &sweep->removed) == TALLY_OK);
}

static tally_action store_new(bool found, uint64_t *value, void *unused)
{
    (void)found, (void)unused;
    *value = NEW;
    return TALLY_STORE;
}

/* The store comes at each step of the sweep in turn, until the sweep holds the lock. A value in a
 * record is read later than the rest, so there a store that `pick` sees may still spare it. */
START_TEST(an_entry_is_removed_just_if_pick_saw_the_last_store)
{
    static const enum subject_kind kinds[] = {INTEGERS, STRINGS, MAPS, BYTE_MAPS, STRING_MAPS};
    stage_open(WITHOUT_HELPER);
    for (size_t kind = 0; kind < sizeof kinds / sizeof *kinds; kind++) {
        for (unsigned steps = 1, place = OUTSIDE_LIBRARY; place != AFTER_LOCK; steps++) {
            struct sweep sweep = {.subject = subject_new(kinds[kind], (tally_options){0})};
            require(subject_add(sweep.subject, 0, OLD, NULL) == TALLY_OK);
            actor_cast(SWEEPER, sweep_once, &sweep);
            place = actor_run(SWEEPER, ANYWHERE, steps);
            if (place != AFTER_LOCK)
                require(subject_update(sweep.subject, 0, store_new, NULL) == TALLY_EXISTS);
            stage_finish();
            ck_assert_uint_eq(sweep.removed, sweep.seen == NEW || place == AFTER_LOCK);
            tally_free(sweep.subject.table);
        }
    }
}
END_TEST

static uint64_t folded(char letter)
{
    return (uint64_t)(letter | ('a' ^ 'A'));
}

static bool same_letter(char a, char b)
{
    return folded(a) == folded(b);
}

TALLY_MAP(letters, char, int, folded, same_letter);

static bool replace_with_a_capital(char letter, const int *value, void *table)
{
    (void)value;
    require(letters_remove(table, letter, NULL) && letters_add(table, 'A', OLD, NULL) == TALLY_OK);
    return true;
}

START_TEST(an_equal_key_with_other_bytes_is_another_entry)
{
    stage_open(WITHOUT_HELPER);
    letters_table *table = tally_typed_new(letters, NULL);
    ck_assert_int_eq(letters_add(table, 'a', OLD, NULL), TALLY_OK);
    ck_assert_int_eq(letters_remove_if(table, replace_with_a_capital, table, NULL), TALLY_OK);
    ck_assert(letters_get(table, 'a', NULL));
    letters_free(table);
}
END_TEST

struct stamped {
    uint64_t same[2], stamp;
};

TALLY_MAP(stamps, uint64_t, struct stamped, tally_map_hash_integer, tally_map_equal_integer);

/* More keys than a sweep watches at once, and few enough for one step of its walk. */
enum { STAMPED_KEYS = 10 };

static void stamp_all(stamps_table *table, uint64_t stamp)
{
    for (uint64_t key = 0; key < STAMPED_KEYS; key++)
        require(stamps_put(table, key, (struct stamped){.stamp = stamp}, NULL) >= 0);
}

static bool has_stamp(uint64_t key, const struct stamped *value, void *stamp)
{
    (void)key;
    stage_sync_point();
    return value->stamp == *(const uint64_t *)stamp;
}

static uint64_t stamp_to_remove;

static void sweep_stamped(unsigned actor, void *table)
{
    (void)actor;
    require(stamps_remove_if(table, has_stamp, &stamp_to_remove, NULL) == TALLY_OK);
}

/* Every entry is stamped while `pick` looks at the first, which alone is seen with the old stamp.
 */
START_TEST(pick_sees_a_store_that_came_after_the_walks_copy)
{
    stage_open(WITHOUT_HELPER);
    stamps_table *table = tally_typed_new(stamps, NULL);
    stamp_all(table, OLD);
    stamp_to_remove = _i ? NEW : OLD;
    actor_cast(SWEEPER, sweep_stamped, table);
    ck_assert_uint_eq(actor_run(SWEEPER, AT(OUTSIDE_LIBRARY), 1), OUTSIDE_LIBRARY);
    stamp_all(table, NEW);
    stage_finish();
    ck_assert_uint_eq(stamps_count(table), _i ? 1 : STAMPED_KEYS);
    stamps_free(table);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, pick_sees_a_store_that_came_after_the_walks_copy, 0, 2);
    tcase_add_test(tests, an_equal_key_with_other_bytes_is_another_entry);
    tcase_add_test(tests, an_entry_is_removed_just_if_pick_saw_the_last_store);
}
