/* Moving every entry to another table. */
#include "items.h"

enum { ITEMS = 2000 };

static void require_items(struct subject items)
{
    ck_assert_uint_eq(tally_count(items.table), ITEMS);
    for (uint64_t id = 0; id < ITEMS; id++)
        require_alive(items_get(items, id), id);
}

/* A fixed seed also changes the secret that strings are hashed with. */
START_TEST(entries_move_with_their_ownership)
{
    const struct subject from = items_new(_i, (tally_options){0});
    const struct subject to = items_new(_i, (tally_options){.seed = 7});
    items_fill(from, ITEMS);
    ck_assert_int_eq(tally_move(from.table, to.table, NULL), TALLY_OK);
    ck_assert_uint_eq(tally_count(from.table), 0);
    ck_assert_ptr_null(items_get(from, 0));
    ck_assert_uint_eq(settled(from.table).literal_bytes, 0);
    ck_assert_uint_lt(settled(from.table).bytes, 16 * KIB);
    items_fill(from, 1);
    finish(from);
    ck_assert_uint_eq(ledger.released, 1);
    require_items(to);
    items_finish(to);
}
END_TEST

START_TEST(a_move_that_does_not_fit_changes_nothing)
{
    const struct subject from = items_new(_i, (tally_options){0});
    items_fill(from, ITEMS);
    const uint64_t literal_bytes = figures(from.table).literal_bytes;
    const tally_options limits[] = {{.max_entries = ITEMS - 1}, {.max_bytes = 8 * ITEMS}};
    for (size_t i = 0; i < LENGTH(limits); i++) {
        const struct subject to = items_new(_i, limits[i]);
        ck_assert_int_eq(tally_move(from.table, to.table, NULL), TALLY_FULL);
        ck_assert_uint_eq(tally_count(to.table), 0);
        ck_assert_uint_eq(figures(to.table).literal_bytes, 0);
        finish(to);
        ck_assert_uint_eq(ledger.released, 0);
        ck_assert_uint_eq(figures(from.table).literal_bytes, literal_bytes);
        require_items(from);
    }
    items_finish(from);
}
END_TEST

START_TEST(an_unsuitable_target_is_refused)
{
    const struct subject from = filled(_i, (tally_options){0}, 10);
    const struct subject occupied = filled(_i, (tally_options){0}, 1);
    const struct subject other_kind = filled((_i + 1) % KEY_KINDS, (tally_options){0}, 0);
    ck_assert_int_eq(tally_move(from.table, from.table, NULL), TALLY_INVALID);
    ck_assert_int_eq(tally_move(from.table, occupied.table, NULL), TALLY_INVALID);
    ck_assert_int_eq(tally_move(from.table, other_kind.table, NULL), TALLY_INVALID);
    require_range(from, 0, 10);
    ck_assert_uint_eq(tally_count(occupied.table), 1);
    ck_assert_uint_eq(tally_count(other_kind.table), 0);
    finish(from);
    finish(occupied);
    finish(other_kind);
}
END_TEST

START_TEST(ownership_is_neither_gained_nor_lost)
{
    _Atomic uint64_t releases = 0;
    const tally_options owning = {.release = count_release, .context = &releases};
    const tally_options borrowing = {.context = &releases};
    for (unsigned from_owns = 0; from_owns < 2; from_owns++) {
        const struct subject from = filled(_i, from_owns ? owning : borrowing, 10);
        const struct subject to = filled(_i, from_owns ? borrowing : owning, 0);
        ck_assert_int_eq(tally_move(from.table, to.table, NULL), TALLY_INVALID);
        finish(from);
        finish(to);
        ck_assert_uint_eq(releases, 10 * from_owns);
    }
}
END_TEST

/* What OBJECTS_IDENTITY_HASH gives for an object whose value is its key. */
static uint64_t identity_of(const void *object, void *calls)
{
    ++*(uint64_t *)calls;
    return subject_value_of(OBJECTS, object);
}

START_TEST(a_rehash_cures_a_constant_hash)
{
    enum { KEYS = 300 };
    uint64_t calls = 0;
    const struct subject from = filled(OBJECTS_CONSTANT_HASH, (tally_options){0}, KEYS);
    const struct subject to = filled(OBJECTS_IDENTITY_HASH, (tally_options){.context = &calls}, 0);
    ck_assert_int_eq(tally_move(from.table, to.table, NULL), TALLY_INVALID);
    ck_assert_int_eq(tally_move(from.table, to.table, identity_of), TALLY_OK);
    ck_assert_uint_eq(calls, KEYS);
    require_range(to, 0, KEYS);
    const tally_statistics after = settled(to.table);
    ck_assert_double_lt(tally_number_seq_max(&after.bucket_length), 40);
    finish(from);
    finish(to);
}
END_TEST

START_TEST(another_context_needs_a_rehash)
{
    uint64_t calls = 0;
    const struct subject from = filled(OBJECTS_IDENTITY_HASH, (tally_options){0}, 10);
    const struct subject to = filled(OBJECTS_IDENTITY_HASH, (tally_options){.context = &calls}, 0);
    ck_assert_int_eq(tally_move(from.table, to.table, NULL), TALLY_INVALID);
    ck_assert_int_eq(tally_move(from.table, to.table, identity_of), TALLY_OK);
    require_range(to, 0, 10);
    finish(from);
    finish(to);
}
END_TEST

START_TEST(only_objects_take_a_rehash)
{
    const struct subject from = filled(_i, (tally_options){0}, 1);
    const struct subject to = filled(_i, (tally_options){0}, 0);
    ck_assert_int_eq(tally_move(from.table, to.table, identity_of), TALLY_INVALID);
    require_range(from, 0, 1);
    finish(from);
    finish(to);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, entries_move_with_their_ownership, 0, KEY_KINDS);
    tcase_add_loop_test(tests, a_move_that_does_not_fit_changes_nothing, 0, KEY_KINDS);
    tcase_add_loop_test(tests, an_unsuitable_target_is_refused, 0, KEY_KINDS);
    tcase_add_loop_test(tests, ownership_is_neither_gained_nor_lost, 0, KEY_KINDS);
    tcase_add_test(tests, a_rehash_cures_a_constant_hash);
    tcase_add_test(tests, another_context_needs_a_rehash);
    tcase_add_loop_test(tests, only_objects_take_a_rehash, INTEGERS, OBJECTS);
}
