/* Making tables: options of any age, what is refused, capacity and tally_reserve(). */
#include "fixtures.h"

#include <errno.h>
#include <stdlib.h>

enum { CAPACITY = 5000 / LIGHTEN };

static bool match(const void *object, const void *key, void *context)
{
    (void)context;
    return object == key;
}

static uint64_t hash(const void *key, void *context)
{
    (void)context;
    return (uintptr_t)key;
}

static bool is_refused(tally_kind kind, const void *options, size_t size)
{
    errno = 0;
    tally_table *table = tally_new_at(kind, options, size, NULL, NULL, 0);
    require(table || errno == EINVAL);
    tally_free(table);
    return table == NULL;
}

static bool refuses(tally_kind kind, tally_options options)
{
    return is_refused(kind, &options, sizeof options);
}

START_TEST(options_must_suit_the_kind)
{
    ck_assert(!is_refused(TALLY_U64, NULL, 0) && !is_refused(TALLY_STR, NULL, 0));
    ck_assert(is_refused(TALLY_OBJ, NULL, 0));
    ck_assert(is_refused((tally_kind)3, NULL, 0));
    ck_assert(refuses(TALLY_OBJ, (tally_options){.hash = hash}));
    ck_assert(!refuses(TALLY_OBJ, (tally_options){.match = match}));
    for (tally_kind kind = TALLY_U64; kind <= TALLY_STR; kind++) {
        ck_assert(refuses(kind, (tally_options){.hash = hash}));
        ck_assert(refuses(kind, (tally_options){.match = match}));
    }
}
END_TEST

START_TEST(options_past_a_stated_limit_are_refused)
{
    char name[TALLY_MAX_NAME_LENGTH + 2] = "";
    memset(name, 'n', TALLY_MAX_NAME_LENGTH + 1);
    ck_assert(refuses(TALLY_U64, (tally_options){.name = name}));
    ck_assert(!refuses(TALLY_U64, (tally_options){.name = name + 1}));
    ck_assert(refuses(TALLY_U64, (tally_options){.capacity = TALLY_MAX_CAPACITY + 1}));
    ck_assert(refuses(TALLY_U64, (tally_options){.capacity = SIZE_MAX}));
    ck_assert(refuses(TALLY_U64, (tally_options){.capacity = MIB, .max_bytes = MIB}));
    ck_assert(refuses(TALLY_U64, (tally_options){.max_bytes = 1}));

    /* The limit in bytes shows that the largest capacity is itself valid, without allocating it. */
    const struct subject subject = filled(INTEGERS, (tally_options){.max_bytes = MIB}, 10);
    ck_assert_int_eq(tally_reserve(subject.table, TALLY_MAX_CAPACITY), TALLY_FULL);
    ck_assert_int_eq(tally_reserve(subject.table, TALLY_MAX_CAPACITY + 1), TALLY_INVALID);
    ck_assert_int_eq(tally_reserve(subject.table, SIZE_MAX), TALLY_INVALID);
    require_range(subject, 0, 10);
    finish(subject);
}
END_TEST

/* What lies past the older struct would be refused if it were read. */
START_TEST(options_from_an_older_header_are_read_only_as_far_as_they_go)
{
    const tally_options options = {.max_entries = 3, .max_bytes = 1, .match = match};
    const size_t size = offsetof(tally_options, max_bytes);
    const struct subject subject = {tally_new_at(TALLY_U64, &options, size, NULL, NULL, 0),
                                    INTEGERS};
    ck_assert_ptr_nonnull(subject.table);
    ck_assert_uint_eq(add_until_full(subject, 0), 3);
    finish(subject);
}
END_TEST

START_TEST(options_from_a_newer_header_may_not_ask_for_more)
{
    struct {
        tally_options known;
        uint64_t unknown[2];
    } options = {.known.capacity = 10};
    ck_assert(!is_refused(TALLY_U64, &options, sizeof options));
    options.unknown[1] = UINT64_C(1) << 63;
    ck_assert(is_refused(TALLY_U64, &options, sizeof options));
}
END_TEST

/* `context` is the last field that they promise to read. */
START_TEST(the_constructors_work_as_plain_functions)
{
    _Atomic uint64_t releases = 0;
    tally_options options = {.release = count_release, .context = &releases};
    tally_table *integers = (tally_u64_new)(&options);
    tally_table *strings = (tally_str_new)(&options);
    options.hash = hash;
    options.match = match;
    tally_table *objects = (tally_obj_new)(&options);
    ck_assert_int_eq(tally_u64_add(integers, 1, 1, NULL), TALLY_OK);
    ck_assert_int_eq(tally_cstr_add(strings, "k", 1, NULL), TALLY_OK);
    ck_assert_int_eq(tally_obj_add(objects, &options, &options, NULL), TALLY_OK);
    tally_free(integers);
    tally_free(strings);
    tally_free(objects);
    tally_barrier();
    ck_assert_uint_eq(releases, 3);
}
END_TEST

/* ---- Capacity ---- */

START_TEST(a_capacity_is_held_without_a_resize_either_way)
{
    for (size_t capacity = 1; capacity <= CAPACITY; capacity += 1 + capacity) {
        const struct subject subject = filled(_i, (tally_options){.capacity = capacity}, 0);
        const uint64_t buckets = settled(subject.table).buckets;
        ck_assert(buckets > 0 && buckets <= 1 + capacity / 3);
        add_range(subject, 0, capacity);
        ck_assert_uint_eq(settled(subject.table).buckets, buckets);
        remove_range(subject, 0, capacity);
        tally_clear(subject.table);
        ck_assert_uint_eq(settled(subject.table).buckets, buckets);
        finish(subject);
    }
}
END_TEST

START_TEST(a_table_grows_past_its_capacity_and_shrinks_back_to_it)
{
    const struct subject subject = filled(_i, (tally_options){.capacity = CAPACITY / 10}, 0);
    const uint64_t buckets = settled(subject.table).buckets;
    add_range(subject, 0, CAPACITY);
    ck_assert_uint_gt(settled(subject.table).buckets, 5 * buckets);
    remove_range(subject, 0, CAPACITY);
    ck_assert_uint_eq(settled(subject.table).buckets, buckets);
    finish(subject);
}
END_TEST

START_TEST(a_small_table_quadruples_unless_its_bytes_are_limited)
{
    const struct subject subject = filled(INTEGERS, (tally_options){.max_bytes = _i ? MIB : 0}, 13);
    ck_assert_uint_eq(settled(subject.table).buckets, _i ? 2 : 4);
    finish(subject);
}
END_TEST

START_TEST(reserve_grows_at_once_and_zero_lets_go)
{
    for (uint64_t keys = 0; keys <= 100; keys += 100) {
        const struct subject subject = filled(_i, (tally_options){0}, keys);
        ck_assert_int_eq(tally_reserve(subject.table, CAPACITY), TALLY_OK);
        const tally_statistics reserved = figures(subject.table);
        ck_assert(!reserved.stale);
        add_range(subject, keys, CAPACITY);
        ck_assert_uint_eq(settled(subject.table).buckets, reserved.buckets);
        ck_assert_int_eq(tally_reserve(subject.table, CAPACITY - 1), TALLY_OK);
        remove_range(subject, 10, CAPACITY);
        ck_assert_uint_eq(settled(subject.table).buckets, reserved.buckets);
        ck_assert_int_eq(tally_reserve(subject.table, 0), TALLY_OK);
        ck_assert_uint_le(settled(subject.table).buckets, 16);
        require_range(subject, 0, 10);
        finish(subject);
    }
}
END_TEST

static void reserve_or_write(unsigned index, void *context)
{
    const struct subject subject = *(const struct subject *)context;
    uint64_t random = test_seed() + index;
    for (uint64_t key = index * KIB; key < (index + 1) * KIB; key += 64) {
        add_range(subject, key, key + 64);
        if (index % 2 == 0)
            require(tally_reserve(subject.table, random_below(&random, 8 * CAPACITY)) == TALLY_OK);
    }
}

START_TEST(reservations_race_each_other_and_writers)
{
    struct subject subject = filled(_i, (tally_options){0}, 0);
    run_threads(4, reserve_or_write, &subject);
    require_range(subject, 0, 4 * KIB);
    ck_assert_uint_eq(tally_count(subject.table), 4 * KIB);
    finish(subject);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_small_table_quadruples_unless_its_bytes_are_limited, 0, 2);
    tcase_add_test(tests, options_must_suit_the_kind);
    tcase_add_test(tests, options_past_a_stated_limit_are_refused);
    tcase_add_test(tests, options_from_an_older_header_are_read_only_as_far_as_they_go);
    tcase_add_test(tests, options_from_a_newer_header_may_not_ask_for_more);
    tcase_add_test(tests, the_constructors_work_as_plain_functions);
    tcase_add_loop_test(tests, a_capacity_is_held_without_a_resize_either_way, 0, KEY_KINDS);
    tcase_add_loop_test(tests, a_table_grows_past_its_capacity_and_shrinks_back_to_it, 0,
                        KEY_KINDS);
    tcase_add_loop_test(tests, reserve_grows_at_once_and_zero_lets_go, 0, KEY_KINDS);
    tcase_add_loop_test(tests, reservations_race_each_other_and_writers, 0, KEY_KINDS);
}
