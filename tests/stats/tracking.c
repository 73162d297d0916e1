/* Tables that are tracked for being large or troubled. */
#include "fixtures.h"

enum { ENOUGH_FOR_A_MEBIBYTE = 65000 };

struct estimate {
    uint64_t snapshots, tables, entries, bytes;
};

static bool add_to_estimate(const tally_snapshot *snapshot, void *context)
{
    struct estimate *estimate = context;
    estimate->snapshots++;
    estimate->tables += snapshot->weight;
    estimate->entries += snapshot->weight * snapshot->statistics.entries;
    estimate->bytes += snapshot->weight * snapshot->statistics.bytes;
    return true;
}

static struct estimate estimate_of_all(void)
{
    struct estimate estimate = {0};
    require(tally_each_tracked(0, add_to_estimate, &estimate) == TALLY_OK);
    return estimate;
}

static void assert_alone_in_reports(const tally_table *table, tally_reason reason)
{
    ck_assert_int_eq(snapshot_of(table, 0)->reason, reason);
    ck_assert_uint_eq(estimate_of_all().tables, 1);
}

/* Waiting for a helper that was preempted in a resize would get the table tracked as troubled. */
START_TEST(a_table_that_grows_large_is_tracked_from_then_on)
{
    forgo_sampling();
    tally_set_helper_thread(false);
    const struct subject subject = filled((enum subject_kind)_i, (tally_options){0}, 5000);
    const tally_snapshot before = *snapshot_of(subject.table, 0);
    ck_assert_int_eq(before.reason, TALLY_UNTRACKED);
    fill(subject, 5000, ENOUGH_FOR_A_MEBIBYTE);
    assert_alone_in_reports(subject.table, TALLY_LARGE);
    tally_clear(subject.table);

    const tally_snapshot *after = snapshot_of(subject.table, 0);
    ck_assert(after->tracked);
    ck_assert_str_eq(after->function, before.function);
    ck_assert_str_eq(after->file, before.file);
    ck_assert_uint_eq(after->stack_depth + after->checksum + after->stuck_bits, 0);
    ck_assert_uint_gt(after->shrinkages, 0);
    ck_assert_uint_ge(after->peak_entries, ENOUGH_FOR_A_MEBIBYTE);
    tally_free(subject.table);
    ck_assert_uint_eq(estimate_of_all().tables, 0);
}
END_TEST

START_TEST(a_table_with_a_large_reservation_is_tracked)
{
    forgo_sampling();
    tally_table *table = tally_u64_new(&(tally_options){.capacity = _i == 0 ? 100000 : 0});
    if (_i == 2)
        tally_u64_put(table, 1, 1, NULL);
    if (_i > 0)
        tally_reserve(table, 100000);
    assert_alone_in_reports(table, TALLY_LARGE);
    ck_assert_uint_eq(snapshot_of(table, 0)->max_reserve, 100000);
    ck_assert((snapshot_of(table, 0)->stack_depth > 0) == (_i == 0));
    tally_free(table);
}
END_TEST

static size_t size_is_value(const void *value, void *context)
{
    (void)context;
    return subject_value_of(INTEGERS, value);
}

START_TEST(a_few_heavy_values_make_a_table_large)
{
    forgo_sampling();
    const struct subject subject = filled(INTEGERS, (tally_options){.size = size_is_value}, 600);
    ck_assert(!snapshot_of(subject.table, 0)->tracked);
    subject_put(subject, _i ? 0 : 600, 2 << 20, NULL);
    assert_alone_in_reports(subject.table, TALLY_LARGE);
    tally_free(subject.table);
}
END_TEST

/* The array has room for them all, so no resize prompts a look. */
START_TEST(long_keys_make_a_table_large)
{
    forgo_sampling();
    tally_table *table = tally_str_new(&(tally_options){.capacity = 10000});
    for (uint64_t key[50] = {0}; key[0] < 5000; key[0]++)
        require(tally_str_add(table, key, sizeof key, 0, NULL) == TALLY_OK);
    assert_alone_in_reports(table, TALLY_LARGE);
    tally_free(table);
}
END_TEST

/* Half of them begin as samples of weight 2, and the estimate must still be exact. */
START_TEST(a_sample_that_grows_large_stands_for_itself_alone)
{
    enum { TABLES = 40 };
    tally_set_sample_rate(2);
    tally_table *tables[TABLES];
    for (int i = 0; i < TABLES; i++)
        tally_u64_put(tables[i] = tally_u64_new(NULL), 1, 1, NULL);
    ck_assert_uint_gt(estimate_of_all().snapshots, 0);
    for (int i = 0; i < TABLES; i++)
        tally_reserve(tables[i], 40000);
    ck_assert_uint_eq(estimate_of_all().tables, TABLES);
    ck_assert_uint_eq(estimate_of_all().entries, TABLES);
    for (int i = 0; i < TABLES; i++)
        tally_free(tables[i]);
}
END_TEST

START_TEST(a_sample_has_the_bytes_of_the_tables_that_it_stands_for)
{
    forgo_sampling();
    const struct subject plain = filled(INTEGERS, (tally_options){0}, 100);
    tally_set_sample_rate(1);
    const struct subject sample = filled(INTEGERS, (tally_options){0}, 100);
    ck_assert_uint_eq(estimate_of_all().bytes, snapshot_of(plain.table, 0)->statistics.bytes);
    tally_free(sample.table);
    tally_free(plain.table);
}
END_TEST

enum { GROWERS = 3 };

struct growth {
    struct subject subject;
    _Atomic unsigned finished;
    char function[sizeof((tally_snapshot *)0)->function];
};

static void grow_or_watch(unsigned index, void *context)
{
    struct growth *growth = context;
    const uint64_t share = ENOUGH_FOR_A_MEBIBYTE / GROWERS;
    if (index < GROWERS) {
        fill(growth->subject, index * share, (index + 1) * share);
        atomic_fetch_add(&growth->finished, 1);
    }
    while (index == GROWERS && atomic_load(&growth->finished) < GROWERS) {
        const char *function = snapshot_of(growth->subject.table, 0)->function;
        require(!*function || strcmp(function, growth->function) == 0);
        require(estimate_of_all().tables <= 1);
    }
}

START_TEST(tracking_begins_once_beside_other_writers_and_an_observer)
{
    struct growth growth = {.subject = filled((enum subject_kind)_i, (tally_options){0}, 0)};
    memcpy(growth.function, snapshot_of(growth.subject.table, 0)->function, sizeof growth.function);
    run_threads(GROWERS + 1, grow_or_watch, &growth);
    ck_assert_uint_eq(estimate_of_all().tables, 1);
    tally_free(growth.subject.table);
}
END_TEST

static tally_table *refusing_table(void)
{
    const struct subject subject = filled(INTEGERS, (tally_options){.max_entries = 1}, 1);
    for (uint64_t key = 1; key <= 640; key++)
        require(subject_add(subject, key, 1, NULL) == TALLY_FULL);
    return subject.table;
}

START_TEST(a_small_table_with_a_very_long_chain_is_tracked)
{
    forgo_sampling();
    const struct subject subject = filled(OBJECTS_CONSTANT_HASH, (tally_options){0}, 20);
    ck_assert_int_eq(snapshot_of(subject.table, 0)->reason, TALLY_UNTRACKED);
    fill(subject, 20, 40);
    assert_alone_in_reports(subject.table, TALLY_TROUBLED);
    ck_assert_int_eq(snapshot_of(subject.table, 0)->diagnosis.findings[0].fault, TALLY_WEAK_HASH);
    tally_free(subject.table);
}
END_TEST

START_TEST(only_so_many_troubled_tables_are_tracked_at_once)
{
    forgo_sampling();
    enum { MOST = 1024 };
    tally_table *tables[MOST + 1];
    for (int i = 0; i <= MOST; i++)
        tables[i] = refusing_table();
    ck_assert_uint_eq(process_snapshot()->tracked_tables, MOST);
    for (int i = 0; i <= MOST; i++)
        tally_free(tables[i]);
    tables[0] = refusing_table();
    assert_alone_in_reports(tables[0], TALLY_TROUBLED);
    tally_free(tables[0]);
}
END_TEST

void add_tracking_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_table_that_grows_large_is_tracked_from_then_on, 0, KEY_KINDS);
    tcase_add_loop_test(tests, a_table_with_a_large_reservation_is_tracked, 0, 3);
    tcase_add_loop_test(tests, a_few_heavy_values_make_a_table_large, 0, 2);
    tcase_add_test(tests, long_keys_make_a_table_large);
    tcase_add_test(tests, a_sample_that_grows_large_stands_for_itself_alone);
    tcase_add_test(tests, a_sample_has_the_bytes_of_the_tables_that_it_stands_for);
    tcase_add_loop_test(tests, tracking_begins_once_beside_other_writers_and_an_observer, 0,
                        KEY_KINDS);
    tcase_add_test(tests, a_small_table_with_a_very_long_chain_is_tracked);
    tcase_add_test(tests, only_so_many_troubled_tables_are_tracked_at_once);
}
