/* Promises G and J with no memory or no helper thread, and the bytes that a table reports. */
#include "aborts.h"
#include "common.h"
#include "resources.h"

#include <errno.h>

enum {
    RESERVE = 1024, /* see tally_defer() */
    KEYS = 3 * RESERVE,
};

static _Atomic uint64_t releases;

static void require_nothing_held(void)
{
    tally_barrier();
    ck_assert_uint_eq(settled_bytes(0), 0);
}

/* A full table, a library with nothing queued, and no more to be had. */
static struct subject starved_subject(enum subject_kind kind)
{
    const struct subject subject = counting_subject(kind, &releases);
    fill(subject, 0, KEYS);
    tally_barrier();
    refuse(EVERYTHING, 0, FOR_EVER);
    return subject;
}

static void free_and_require_all_released(struct subject subject)
{
    tally_free(subject.table);
    require_nothing_held();
    ck_assert_uint_eq(releases, KEYS);
}

/* ---- No memory ---- */

START_TEST(remove_needs_no_memory)
{
    const struct subject subject = starved_subject((unsigned)_i);
    drain(subject, 1, KEYS);
    require_keys(subject, 1);
    ck_assert_uint_gt(usage().refusals, 0);
    free_and_require_all_released(subject);
}
END_TEST

START_TEST(clear_needs_no_memory)
{
    const struct subject subject = starved_subject((unsigned)_i);
    tally_clear(subject.table);
    require_keys(subject, 0);
    free_and_require_all_released(subject);
}
END_TEST

START_TEST(free_needs_no_memory)
{
    free_and_require_all_released(starved_subject((unsigned)_i));
}
END_TEST

static bool count_visit(uint64_t key, uint64_t value, void *visits)
{
    require(value == key);
    ++*(uint64_t *)visits;
    return true;
}

static void loop_over_equal_hashes(const void *count)
{
    const struct subject subject = subject_new(OBJECTS_CONSTANT_HASH, (tally_options){0});
    uint64_t visits = 0;
    fill(subject, 0, *(const uint64_t *)count);
    refuse(EVERYTHING, 0, FOR_EVER);
    subject_loop(subject, count_visit, &visits);
    require(visits == *(const uint64_t *)count);
    tally_free(subject.table);
}

START_TEST(a_loop_needs_memory_only_for_over_64_equal_hashes)
{
    require_abort(loop_over_equal_hashes, &(uint64_t){1000}, "tally_obj_for_each", "no memory");
    loop_over_equal_hashes(&(uint64_t){64});
    require_nothing_held();
}
END_TEST

static void fill_the_reserve(void)
{
    for (unsigned i = 0; i < RESERVE; i++)
        require(tally_defer(count_call, &releases) == TALLY_OK);
}

START_TEST(the_reserve_holds_1024_items_and_is_used_again)
{
    refuse(EVERYTHING, 0, FOR_EVER);
    for (uint64_t round = 0; round < 2; round++) {
        tally_read_lock();
        fill_the_reserve();
        ck_assert_int_eq(tally_defer(count_call, &releases), TALLY_NO_MEMORY);
        ck_assert_uint_eq(releases, round * RESERVE);
        tally_read_unlock();
        tally_barrier();
        ck_assert_uint_eq(releases, (round + 1) * RESERVE);
    }
}
END_TEST

static void defer_past_a_reader(unsigned index, void *context)
{
    static _Atomic bool reading, deferring;
    static _Atomic uint64_t calls;
    (void)context;
    if (index == 0) {
        tally_read_lock();
        reading = true;
        await(deferring);
        for (unsigned naps = 0; naps < 100; naps++, nap())
            require(calls == 0 && releases == 0);
        tally_read_unlock();
    } else {
        await(reading);
        tally_read_lock();
        fill_the_reserve();
        tally_read_unlock();
        deferring = true;
        require(tally_defer(count_call, &calls) == TALLY_OK);
        require(calls == 1);
    }
}

/* A helper could empty the reserve as soon as the reader left, before the last call was made. */
START_TEST(the_last_resort_waits_for_readers)
{
    refuse(EVERYTHING, 0, FOR_EVER);
    run_threads(2, defer_past_a_reader, NULL);
}
END_TEST

START_TEST(past_the_reserve_a_remove_in_a_read_section_succeeds_and_releases_nothing_early)
{
    refuse(THREADS, 0, FOR_EVER);
    const struct subject subject = starved_subject(INTEGERS);
    tally_read_lock();
    drain(subject, 0, KEYS);
    ck_assert_uint_eq(releases, 0);
    tally_read_unlock();
    require_keys(subject, 0);
    tally_barrier();
    ck_assert_uint_eq(releases, RESERVE);
    tally_free(subject.table);
}
END_TEST

START_TEST(a_table_that_could_not_grow_does_when_memory_returns)
{
    const struct subject subject = starved_subject((unsigned)_i);
    const uint64_t buckets = statistics_of(subject).buckets;
    uint64_t end = KEYS;
    tally_status status;
    while ((status = subject_add(subject, end, end, NULL)) == TALLY_OK)
        end++;
    ck_assert_int_eq(status, TALLY_NO_MEMORY);
    ck_assert_int_eq(tally_reserve(subject.table, 100 * KEYS), TALLY_NO_MEMORY);
    require_keys(subject, end);

    refuse_nothing();
    fill(subject, end, 10 * KEYS);
    tally_barrier();
    require_keys(subject, 10 * KEYS);
    ck_assert_uint_gt(statistics_of(subject).buckets, 5 * buckets);
    tally_free(subject.table);
}
END_TEST

START_TEST(a_resize_that_ran_out_of_memory_ends_by_itself_when_memory_returns)
{
    const struct subject subject = counting_subject((unsigned)_i, &releases);
    fill(subject, 0, KEYS);
    tally_barrier();
    /* So many that the new array is sure to need overflow buckets. */
    const uint64_t keys = 9 * statistics_of(subject).buckets;
    fill(subject, KEYS, keys);
    tally_barrier();
    /* Just enough memory for the resize to start, and so too little for its overflow buckets. */
    const size_t capacity = 7 * statistics_of(subject).buckets + 1;
    uint64_t granted = 0;
    do
        refuse(MEMORY, granted++, FOR_EVER);
    while (tally_reserve(subject.table, capacity) == TALLY_NO_MEMORY);
    tally_barrier();
    ck_assert(statistics_of(subject).stale);
    require_keys(subject, keys);

    refuse_nothing();
    await(!statistics_of(subject).stale);
    require_keys(subject, keys);
    tally_free(subject.table);
}
END_TEST

/* As when the process has all the mappings that it may, so that none can be split. */
START_TEST(what_could_not_be_unmapped_is_unmapped_later)
{
    const tally_options large = {.capacity = _i ? 100000 : 10000};
    refuse(UNMAPPING, 0, FOR_EVER);
    for (unsigned i = 0; i < 3; i++)
        tally_free(tally_u64_new(&large));
    ck_assert_uint_ge(usage().refusals, 3);
    ck_assert_uint_gt(usage().bytes, 3 * 16 * large.capacity);
    refuse_nothing();
    tally_free(tally_u64_new(&large));
    require_nothing_held();
}
END_TEST

/* ---- No helper ---- */

static void use_a_table(unsigned index, void *context)
{
    (void)context;
    use_a_new_table(index);
}

START_TEST(everything_works_with_no_helper)
{
    refuse(THREADS, 0, FOR_EVER);
    run_threads(KEY_KINDS, use_a_table, NULL);
    ck_assert_uint_gt(usage().refusals, 0);
    require_nothing_held();
}
END_TEST

START_TEST(the_backlog_is_bounded_with_no_helper)
{
    enum { ENOUGH = 100000, MOST_WAITING = 16384 };
    refuse(THREADS, 0, FOR_EVER);
    const struct subject subject = counting_subject(INTEGERS, &releases);
    /* Writers first give the system a while to relent, during which the backlog grows. */
    uint64_t value = 0;
    while (value < MOST_WAITING || value - releases >= MOST_WAITING)
        require(subject_put(subject, 0, value++, NULL) >= 0);
    for (const uint64_t end = value + ENOUGH; value < end; value++) {
        require(subject_put(subject, 0, value, NULL) >= 0);
        require(value - releases < MOST_WAITING);
    }
    tally_free(subject.table);
}
END_TEST

/* ---- Copies of short keys ---- */

static bool count_by_value(const void *key, size_t length, uint64_t value, void *visits)
{
    (void)key, (void)length;
    ((uint8_t *)visits)[value]++;
    return true;
}

START_TEST(a_scan_without_memory_for_its_keys_resumes_where_it_was)
{
    tally_table *table = tally_str_new(NULL);
    for (uint64_t key = 0; key < KEYS; key++)
        require(tally_str_add(table, &key, sizeof key, key, NULL) == TALLY_OK);
    tally_barrier();
    uint8_t visits[KEYS] = {0};
    unsigned failures = 0;
    tally_read_lock();
    tally_cursor cursor = {{0}};
    for (tally_status status = TALLY_MORE; status != TALLY_OK;) {
        refuse(MEMORY, 0, status == TALLY_MORE ? FOR_EVER : 0);
        status = tally_str_scan(table, &cursor, count_by_value, visits);
        failures += status == TALLY_NO_MEMORY;
    }
    ck_assert_uint_gt(failures, 1);
    for (size_t key = 0; key < KEYS; key++)
        require(visits[key] == 1);

    refuse(MEMORY, 0, FOR_EVER);
    for (const void *key; tally_str_random(table, &key, NULL, NULL);)
        continue;
    ck_assert_int_eq(errno, ENOMEM);
    size_t removed;
    ck_assert_int_eq(tally_str_remove_if(table, count_by_value, visits, &removed), TALLY_NO_MEMORY);
    ck_assert_uint_eq(removed, 0);
    tally_read_unlock();
    ck_assert_int_eq(tally_str_each(table, count_by_value, visits), TALLY_OK);
    refuse_nothing();
    tally_free(table);
}
END_TEST

/* ---- Maps ---- */

static tally_action store_one_more(bool found, uint64_t *value, void *unused)
{
    (void)found, (void)unused;
    ++*value;
    return TALLY_STORE;
}

START_TEST(a_map_needs_memory_only_for_a_new_key)
{
    const struct subject map = subject_new(LARGE_MAPS, (tally_options){0});
    for (uint64_t key = 0; key < 100; key++)
        require(subject_add(map, key, key, NULL) == TALLY_OK);
    refuse(MEMORY, 0, FOR_EVER);
    for (uint64_t key = 0, value; key < 100; key++) {
        require(subject_put(map, key, 2 * key, NULL) == TALLY_EXISTS);
        require(subject_update(map, key, store_one_more, NULL) == TALLY_EXISTS);
        require(subject_get(map, key, &value) && value == 2 * key + 1);
    }
    ck_assert_uint_eq(usage().refusals, 0);
    ck_assert_int_eq(subject_put(map, 100, 0, NULL), TALLY_NO_MEMORY);
    ck_assert_int_eq(subject_update(map, 100, store_one_more, NULL), TALLY_NO_MEMORY);
    ck_assert_uint_eq(tally_count(map.table), 100);
    refuse_nothing();
    tally_free(map.table);
}
END_TEST

/* ---- Reported bytes ---- */

/* String keys are rounded up, and come from regions of which the last is partly spare. */
static void require_reported_bytes_held(struct subject subject)
{
    enum { REGION = 2 << 20 };
    tally_barrier();
    const tally_statistics statistics = statistics_of(subject);
    const uint64_t bytes = statistics.bytes + statistics.uncharged_bytes;
    if (statistics.literals == 0) {
        ck_assert_uint_eq(settled_bytes(bytes), bytes);
    } else {
        ck_assert_uint_ge(usage().bytes, bytes);
        ck_assert_uint_le(usage().bytes, bytes + statistics.literal_bytes / 4 + REGION);
    }
}

START_TEST(reported_bytes_are_those_allocated)
{
    const bool limited = _i >= KEY_KINDS;
    const struct subject subject =
        subject_new((unsigned)_i % KEY_KINDS, (tally_options){.max_bytes = limited ? 1 << 30 : 0});
    require_reported_bytes_held(subject);
    uint64_t end = 0;
    for (uint64_t next = KEYS; next < 30 * KEYS; end = next, next *= 3) {
        fill(subject, end, next);
        require_reported_bytes_held(subject);
    }
    drain(subject, 0, end);
    require_reported_bytes_held(subject);
    tally_free(subject.table);
    require_nothing_held();
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_map_needs_memory_only_for_a_new_key);
    tcase_add_test(tests, a_scan_without_memory_for_its_keys_resumes_where_it_was);
    tcase_add_loop_test(tests, remove_needs_no_memory, 0, KEY_KINDS);
    tcase_add_loop_test(tests, clear_needs_no_memory, 0, KEY_KINDS);
    tcase_add_loop_test(tests, free_needs_no_memory, 0, KEY_KINDS);
    tcase_add_test(tests, a_loop_needs_memory_only_for_over_64_equal_hashes);
    tcase_add_test(tests, the_reserve_holds_1024_items_and_is_used_again);
    tcase_add_test(tests, the_last_resort_waits_for_readers);
    tcase_add_test(tests,
                   past_the_reserve_a_remove_in_a_read_section_succeeds_and_releases_nothing_early);
    tcase_add_loop_test(tests, a_table_that_could_not_grow_does_when_memory_returns, 0, KEY_KINDS);
    tcase_add_loop_test(tests, a_resize_that_ran_out_of_memory_ends_by_itself_when_memory_returns,
                        0, KEY_KINDS);
    tcase_add_loop_test(tests, what_could_not_be_unmapped_is_unmapped_later, 0, 2);
    tcase_add_test(tests, everything_works_with_no_helper);
    tcase_add_test(tests, the_backlog_is_bounded_with_no_helper);
    tcase_add_loop_test(tests, reported_bytes_are_those_allocated, 0, 2 * KEY_KINDS);
}
