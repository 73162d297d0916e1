/* The formats, as far as they can be checked from inside. readers.py runs their real readers. */
#include "fixtures.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

static size_t value_as_size(const void *object, void *context)
{
    (void)context;
    return (uintptr_t)object;
}

START_TEST(text_shows_each_part_and_a_true_mean)
{
    tally_table *table = tally_u64_new(&(tally_options){.name = "users", .size = value_as_size});
    for (uint64_t key = 0; key < 35; key++)
        tally_u64_add(table, key, key < 7 ? 44 : 43, NULL);
    tally_u64_get(table, 35, NULL);
    tally_barrier();
    const char *text = report_of(table, TALLY_TEXT, 0);
    assert_contains(text, "Table \"users\" of integer keys, made in text_shows_each_part");
    assert_contains(text, "  literals                 35           1512       43.200\n");
    assert_contains(text, "  entries                  35            560       16.000\n");
    assert_contains(text, "  calls to get              1   100.0% missed\n");
    assert_contains(text, "(# actual, | ideal)");
    assert_contains(text, " 99% C.I. ");
    assert_lacks(text, "estimate");
    assert_lacks(text, "Start: ");
    tally_free(table);
}
END_TEST

START_TEST(a_large_table_is_estimated_unless_asked)
{
    const struct subject subject = filled(INTEGERS, (tally_options){.capacity = 30000}, 5000);
    assert_contains(report_of(subject.table, TALLY_TEXT, 0), "(an estimate from 4096 buckets)");
    assert_lacks(report_of(subject.table, TALLY_TEXT, TALLY_EXACT), "estimate");
    tally_free(subject.table);
}
END_TEST

START_TEST(empty_and_dense_tables_print_only_numbers)
{
    const struct subject subject = filled(OBJECTS_CONSTANT_HASH, (tally_options){0}, _i ? 300 : 0);
    const char *text = report_of(subject.table, TALLY_TEXT, TALLY_DETAILED);
    assert_lacks(text, "nan");
    assert_lacks(text, "inf");
    assert_contains(text,
                    "  calls to put              0   0.0% added, 0.0% replaced, 0.0% failed\n");
    tally_free(subject.table);
}
END_TEST

START_TEST(prometheus_merges_tables_of_one_name)
{
    const struct subject first = filled(INTEGERS, (tally_options){.name = "twin"}, 100);
    const struct subject second = filled(STRINGS, (tally_options){.name = "twin"}, 20);
    const char *count = "tally_resize_pause_seconds_count{table=\"twin\"}";
    const double pauses = (double)snapshot_of(first.table, 0)->resize_pauses.count;
    for (int freed = 0; freed < 2; freed++) {
        const char *report = report_of(NULL, TALLY_PROMETHEUS, 0);
        ck_assert_double_eq(metric_in(report, "tally_tables{table=\"twin\"}"), 2 - freed);
        ck_assert_double_eq(metric_in(report, "tally_entries{table=\"twin\"}"), freed ? 20 : 120);
        ck_assert_double_eq(metric_in(report, "tally_peak_entries{table=\"twin\"}"),
                            freed ? 20 : 100);
        ck_assert_double_eq(metric_in(report, "tally_adds_total{table=\"twin\"}"), 120);
        ck_assert_double_eq(
            metric_in(report,
                      "tally_calls_total{table=\"twin\",operation=\"add\",outcome=\"added\"}"),
            120);
        ck_assert_double_gt(metric_in(report, count), pauses);
        tally_free(freed ? second.table : first.table);
    }
}
END_TEST

START_TEST(the_most_notable_freed_table_speaks_for_its_name)
{
    forgo_sampling();
    const size_t capacities[] = {0, 100000, 100};
    for (size_t i = 0; i < 3; i++)
        tally_free(
            filled(INTEGERS, (tally_options){.name = "t", .capacity = capacities[i]}, 9).table);
    assert_lacks(report_of(NULL, TALLY_TEXT, 0), "Table");
    assert_contains(report_of(NULL, TALLY_TEXT, 0), "give it a name");
    const char *text = report_of(NULL, TALLY_TEXT, TALLY_ENDED);
    assert_contains(text, "The most notable of 3 freed tables");
    assert_contains(text, "  adds                     27 in all\n");
    assert_lacks(text, "give it a name");
    assert_contains(text, "  entries                   9 ");
    assert_contains(text, "Finding: oversized");
}
END_TEST

/* In decimal, in hexadecimal, as it lies in memory, and as a protocol buffer's varint. */
static void assert_absent(const char *bytes, size_t size, uint64_t secret)
{
    char text[32];
    ck_assert(!memmem(bytes, size, text, (size_t)snprintf(text, sizeof text, "%" PRIu64, secret)));
    ck_assert(!memmem(bytes, size, text, (size_t)snprintf(text, sizeof text, "%" PRIx64, secret)));
    ck_assert(!memmem(bytes, size, &secret, sizeof secret));
    for (unsigned i = 0; i < 8; i++)
        text[i] = (char)(0x80 | secret >> 7 * i);
    ck_assert(!memmem(bytes, size, text, 8));
}

static bool is_itself(const void *object, const void *key, void *context)
{
    (void)context;
    return object == key;
}

/* One entry is the case in which an AND, an OR or an XOR of the keys would be the key. */
START_TEST(no_report_holds_a_key_a_value_or_a_seed)
{
    static char text[] = "private-key-text";
    const uint64_t key = UINT64_C(0x1badc0ffee123457), value = UINT64_C(0x2feedfacecafe689);
    tally_options options = {.name = "t", .seed = UINT64_C(0x3decade0fbead246)};
    tally_table *tables[] = {tally_u64_new(&options), tally_str_new(&options), NULL};
    options.match = is_itself;
    tables[2] = tally_obj_new(&options);
    tally_u64_add(tables[0], key, value, NULL);
    tally_cstr_add(tables[1], text, value, NULL);
    tally_obj_add_hashed(tables[2], key, text, text, NULL);

    char *bytes;
    size_t size;
    FILE *stream = open_memstream(&bytes, &size);
    for (tally_format format = TALLY_TEXT; format <= TALLY_PPROF; format++) {
        const tally_status status = tally_report_with(NULL, format, TALLY_DETAILED, stream);
        ck_assert(status == TALLY_OK || status == TALLY_UNSUPPORTED);
    }
    for (size_t i = 0; i < 3; i++) {
        fwrite(snapshot_of(tables[i], 0), sizeof(tally_snapshot), 1, stream);
        tally_free(tables[i]);
    }
    fclose(stream);
    const uint64_t secrets[] = {key, ~key, value, options.seed, (uintptr_t)text};
    for (size_t i = 0; i < sizeof secrets / sizeof *secrets; i++)
        assert_absent(bytes, size, secrets[i]);
    ck_assert(!memmem(bytes, size, text, strlen(text)));
    free(bytes);
}
END_TEST

START_TEST(a_failed_write_is_a_status)
{
    const struct subject subject = filled(INTEGERS, (tally_options){.name = "t"}, 10);
    FILE *full = fopen("/dev/full", "w");
    ck_assert_ptr_nonnull(full);
    if (_i % 2)
        setvbuf(full, NULL, _IONBF, 0);
    const tally_status status = tally_report(NULL, (tally_format)(_i / 2), full);
    ck_assert(status == TALLY_UNSUPPORTED || (status == TALLY_IO_ERROR && errno == ENOSPC));
    fclose(full);
    tally_free(subject.table);
}
END_TEST

START_TEST(bad_arguments_are_invalid)
{
    ck_assert_int_eq(tally_report(NULL, TALLY_TEXT, NULL), TALLY_INVALID);
    ck_assert_int_eq(tally_report(NULL, TALLY_PPROF + 1, stdout), TALLY_INVALID);
    ck_assert_int_eq(tally_report_with(NULL, TALLY_TEXT, 1 << 20, stdout), TALLY_INVALID);
    static tally_snapshot snapshot;
    ck_assert_int_eq(tally_snapshot_get(NULL, 0, &snapshot), TALLY_INVALID);
}
END_TEST

void add_report_tests(TCase *tests)
{
    tcase_add_test(tests, text_shows_each_part_and_a_true_mean);
    tcase_add_test(tests, a_large_table_is_estimated_unless_asked);
    tcase_add_loop_test(tests, empty_and_dense_tables_print_only_numbers, 0, 2);
    tcase_add_test(tests, prometheus_merges_tables_of_one_name);
    tcase_add_test(tests, the_most_notable_freed_table_speaks_for_its_name);
    tcase_add_test(tests, no_report_holds_a_key_a_value_or_a_seed);
    tcase_add_loop_test(tests, a_failed_write_is_a_status, 0, 2 * (TALLY_PPROF + 1));
    tcase_add_test(tests, bad_arguments_are_invalid);
}
