/* Which tables are tracked, and their coming and going. */
#include "fixtures.h"

#include <errno.h>
#include <stdlib.h>

struct roll {
    uint64_t snapshots, tables, weight, adds, most_weight;
};

static bool call_roll(const tally_snapshot *snapshot, void *context)
{
    struct roll *roll = context;
    roll->snapshots++;
    roll->tables += snapshot->tables;
    roll->weight += snapshot->weight;
    roll->adds += snapshot->statistics.adds;
    roll->most_weight = snapshot->weight > roll->most_weight ? snapshot->weight : roll->most_weight;
    return true;
}

static struct roll roll_of(unsigned flags)
{
    struct roll roll = {0};
    require(tally_each_tracked(flags, call_roll, &roll) == TALLY_OK);
    return roll;
}

static void churn(unsigned tables)
{
    for (unsigned i = 0; i < tables; i++)
        tally_free(tally_u64_new(NULL));
}

static void note_end(const tally_snapshot *snapshot, void *roll)
{
    require(snapshot->ended && snapshot->tracked);
    call_roll(snapshot, roll);
}

static void churn_in_thread(unsigned index, void *tables)
{
    (void)index;
    churn(*(const unsigned *)tables);
}

/* The sampler cannot be seeded, so the bounds are eight standard deviations. */
START_TEST(weights_add_up_to_all_tables_however_few_each_thread_makes)
{
    static const struct {
        unsigned rate, tables_in_a_thread;
    } cases[] = {{8, 3200}, {100, 40000}, {4, 1}, {100, 50}, {200, 160}};
    const unsigned rate = cases[_i].rate, tables = 400 * rate;
    unsigned each = cases[_i].tables_in_a_thread;
    struct roll roll = {0};
    tally_on_end(note_end, &roll);
    tally_set_sample_rate(rate);
    for (unsigned made = 0; made < tables; made += each)
        run_threads(1, churn_in_thread, &each);
    ck_assert_double_eq_tol((double)roll.weight, tables, 160.0 * rate);
    ck_assert_uint_eq(roll.most_weight, rate);
    ck_assert_uint_eq(roll_of(TALLY_ENDED).weight, roll.weight);
}
END_TEST

static void set_rate_to_one(unsigned index, void *context)
{
    (void)index, (void)context;
    tally_set_sample_rate(1);
}

START_TEST(a_new_rate_reaches_other_threads)
{
    tally_set_sample_rate(_i == 0 ? 0 : UINT32_MAX);
    churn(1);
    run_threads(1, set_rate_to_one, NULL);
    churn(64 + 10);
    ck_assert_uint_ge(roll_of(TALLY_ENDED).tables, 10);
}
END_TEST

START_TEST(the_limit_drops_samples_but_not_named_tables)
{
    tally_set_sample_rate(1);
    tally_set_sample_limit(3);
    tally_table *tables[6];
    for (int i = 0; i < 6; i++)
        tables[i] = tally_u64_new(&(tally_options){.name = i == 5 ? "named" : NULL});
    ck_assert_uint_eq(process_snapshot()->tracked_tables, 4);
    ck_assert_uint_eq(process_snapshot()->dropped_samples, 2);
    ck_assert_uint_eq(roll_of(0).weight, 4);
    tally_free(tables[0]);
    tables[0] = tally_u64_new(NULL);
    ck_assert(snapshot_of(tables[0], 0)->tracked);
    for (int i = 0; i < 6; i++)
        tally_free(tables[i]);
    ck_assert_uint_eq(roll_of(0).snapshots, 0);
}
END_TEST

START_TEST(sampling_takes_no_room_from_a_tight_table)
{
    tally_table *plain = tally_u64_new(&(tally_options){.max_bytes = 1 << 20});
    const uint64_t bytes = snapshot_of(plain, 0)->statistics.bytes;
    tally_free(plain);
    tally_set_sample_rate(1);
    tally_table *tight = tally_u64_new(&(tally_options){.max_bytes = bytes});
    ck_assert_ptr_nonnull(tight);
    ck_assert(snapshot_of(tight, 0)->tracked);
    ck_assert_uint_eq(snapshot_of(tight, 0)->statistics.bytes, bytes);
    ck_assert_uint_eq(process_snapshot()->dropped_samples, 0);
    tally_free(tight);
}
END_TEST

static __attribute__((noinline)) tally_table *make_table(uintptr_t *return_address, int *line)
{
    tally_table *table = (*line = __LINE__, tally_str_new(NULL));
    *return_address = (uintptr_t)__builtin_return_address(0);
    require(table);
    return table;
}

START_TEST(a_sample_knows_where_it_was_made)
{
    tally_set_sample_rate(1);
    uintptr_t return_address;
    int line;
    tally_table *table = make_table(&return_address, &line);
    const tally_snapshot *snapshot = snapshot_of(table, 0);
    ck_assert_str_eq(snapshot->function, "make_table");
    ck_assert_str_eq(snapshot->file, __FILE__);
    ck_assert_int_eq(snapshot->line, line);
    ck_assert_uint_eq(snapshot->stack[1], return_address);
    tally_free(table);
}
END_TEST

struct funeral {
    tally_table *second;
    _Atomic unsigned released;
    char *function;
    unsigned visits;
};

static void count_release(void *object, void *context)
{
    (void)object;
    atomic_fetch_add(&((struct funeral *)context)->released, 1);
}

static bool free_the_second(const tally_snapshot *snapshot, void *context)
{
    struct funeral *funeral = context;
    if (funeral->visits++ == 0) {
        tally_free(funeral->second);
        free(funeral->function);
        tally_barrier();
        ck_assert_uint_eq(atomic_load(&funeral->released), 100);
    } else {
        ck_assert_str_eq(snapshot->function, "unloaded");
        ck_assert_double_eq(tally_number_seq_sum(&snapshot->statistics.bucket_length), 100);
    }
    return true;
}

START_TEST(a_report_outlives_a_table_without_delaying_its_releases)
{
    const struct subject first = filled(INTEGERS, (tally_options){.name = "first"}, 0);
    struct funeral funeral = {.function = strdup("unloaded")};
    const tally_options options = {.name = "second", .release = count_release, .context = &funeral};
    funeral.second = tally_new_at(TALLY_STR, &options, sizeof options, funeral.function, NULL, 0);
    fill((struct subject){funeral.second, STRINGS}, 0, 100);
    tally_barrier();
    ck_assert_int_eq(tally_each_tracked(TALLY_ENDED, free_the_second, &funeral), TALLY_OK);
    ck_assert_uint_eq(funeral.visits, 2);
    tally_free(first.table);
}
END_TEST

static bool stop(const tally_snapshot *snapshot, void *roll)
{
    return !call_roll(snapshot, roll);
}

START_TEST(a_visitor_can_stop)
{
    const struct subject older = filled(INTEGERS, (tally_options){.name = "older"}, 1);
    const struct subject newer = filled(INTEGERS, (tally_options){.name = "newer"}, 2);
    struct roll roll = {0};
    ck_assert_int_eq(tally_each_tracked(0, stop, &roll), TALLY_OK);
    ck_assert_uint_eq(roll.adds, 1);
    ck_assert_int_eq(tally_each_tracked(0, NULL, NULL), TALLY_INVALID);
    ck_assert_int_eq(tally_each_tracked(1 << 20, stop, &roll), TALLY_INVALID);
    tally_free(older.table);
    tally_free(newer.table);
}
END_TEST

static void live_briefly(const char *name, enum subject_kind kind, uint64_t entries)
{
    const struct subject subject = subject_new(kind, (tally_options){.name = name});
    fill(subject, 0, entries);
    tally_free(subject.table);
}

static void use_up_names(int from, int to)
{
    for (int i = from; i < to; i++) {
        char name[32];
        snprintf(name, sizeof name, "table %d", i);
        live_briefly(name, INTEGERS, 2);
    }
}

static double adds_of(const char *label)
{
    char series[128];
    snprintf(series, sizeof series, "tally_adds_total{table=\"%s\"}", label);
    return metric_in(report_of(NULL, TALLY_PROMETHEUS, 0), series);
}

START_TEST(freed_tables_are_remembered_in_bounded_memory)
{
    use_up_names(0, 100);
    const struct subject survivor = filled(INTEGERS, (tally_options){.name = "survivor"}, 1);
    live_briefly("survivor", STRINGS, 10);
    for (int round = 1; round <= 3; round++) {
        live_briefly("recurring", STRINGS, 10);
        use_up_names(100 + 800 * (round - 1), 100 + 800 * round);
        ck_assert_double_eq(adds_of("recurring"), 10 * round);
    }
    ck_assert_double_eq(adds_of("survivor"), 11);
    ck_assert_double_eq(adds_of("table 0"), 2);
    ck_assert_double_eq(adds_of("table 99"), -1);
    tally_free(survivor.table);

    const struct roll roll = roll_of(TALLY_ENDED);
    ck_assert_uint_eq(roll.snapshots, 1024 + 1);
    ck_assert_uint_eq(roll.tables, 2500 + 2 + 3);
    ck_assert_uint_eq(roll.adds, 5000 + 11 + 30);
    ck_assert_double_eq(adds_of("(other)"), 2 * (2502 - 1024));
}
END_TEST

static tally_table *make_with_three_entries(void)
{
    tally_table *table = tally_new_at(TALLY_U64, NULL, 0, "make", "a.c", 1);
    for (uint64_t key = 0; key < 3; key++)
        tally_u64_add(table, key, key, NULL);
    return table;
}

/* The rate changes on the way, so no one factor could scale the counters afterwards. */
START_TEST(counters_allow_for_sampling_before_and_after_a_free)
{
    enum { TABLES = 20000 };
    static tally_table *tables[TABLES];
    for (size_t i = 0; i < TABLES; i++) {
        if (i % (TABLES / 2) == 0)
            tally_set_sample_rate(i == 0 ? 2 : 16);
        tables[i] = make_with_three_entries();
    }
    const double adds = adds_of("make@a.c:1");
    ck_assert_double_eq_tol(adds, 3 * TABLES, 0.2 * (3 * TABLES));
    for (size_t i = 0; i < TABLES; i++)
        tally_free(tables[i]);
    ck_assert_double_eq(adds_of("make@a.c:1"), adds);
}
END_TEST

START_TEST(counters_do_not_fall_when_a_sample_grows_large)
{
    const bool exported = _i;
    tally_set_sample_rate(4);
    tally_table *table;
    while (!snapshot_of(table = make_with_three_entries(), 0)->tracked)
        tally_free(table);
    for (uint64_t key = 3; key < 1000; key++)
        tally_u64_add(table, key, key, NULL);
    if (exported)
        ck_assert_double_eq(adds_of("make@a.c:1"), 4000);

    ck_assert_int_eq(tally_reserve(table, 100000), TALLY_OK);
    ck_assert_int_eq(snapshot_of(table, 0)->reason, TALLY_LARGE);
    tally_u64_add(table, 1000, 0, NULL);
    ck_assert_double_eq(adds_of("make@a.c:1"), exported ? 4001 : 1001);
    ck_assert_uint_eq(roll_of(TALLY_ENDED).snapshots, 1);
    tally_free(table);
    ck_assert_double_eq(adds_of("make@a.c:1"), exported ? 4001 : 1001);
}
END_TEST

enum { MAKERS = 3, ROUNDS = 60, ENTRIES = 150 };

static void make_or_report(unsigned index, void *context)
{
    _Atomic unsigned *finished = context;
    if (index < MAKERS) {
        for (int round = 0; round < ROUNDS; round++)
            live_briefly("shared", index % KEY_KINDS, ENTRIES);
        atomic_fetch_add(finished, 1);
    }
    for (double adds = -1; index == MAKERS && atomic_load(finished) < MAKERS;) {
        const double now =
            metric_in(report_of(NULL, TALLY_PROMETHEUS, 0), "tally_adds_total{table=\"shared\"}");
        require(now >= adds);
        adds = now;
    }
}

START_TEST(counters_never_fall_as_tables_come_and_go)
{
    _Atomic unsigned finished = 0;
    run_threads(MAKERS + 1, make_or_report, &finished);
    ck_assert_uint_eq(roll_of(TALLY_ENDED).adds, MAKERS * ROUNDS * ENTRIES);
}
END_TEST

void add_sampling_tests(TCase *tests)
{
    tcase_add_loop_test(tests, weights_add_up_to_all_tables_however_few_each_thread_makes, 0, 5);
    tcase_add_loop_test(tests, a_new_rate_reaches_other_threads, 0, 2);
    tcase_add_test(tests, the_limit_drops_samples_but_not_named_tables);
    tcase_add_test(tests, sampling_takes_no_room_from_a_tight_table);
    tcase_add_test(tests, a_sample_knows_where_it_was_made);
    tcase_add_test(tests, a_report_outlives_a_table_without_delaying_its_releases);
    tcase_add_test(tests, a_visitor_can_stop);
    tcase_add_test(tests, freed_tables_are_remembered_in_bounded_memory);
    tcase_add_loop_test(tests, counters_do_not_fall_when_a_sample_grows_large, 0, 2);
    tcase_add_test(tests, counters_allow_for_sampling_before_and_after_a_free);
    tcase_add_test(tests, counters_never_fall_as_tables_come_and_go);
}
