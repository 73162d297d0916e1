/* Each format, given snapshots that no table made. */
#include "format/formats.h"

#include "model/diagnosis.h"
#include "model/sums.h"
#include "suite.h"
#include "text.h"

#include <errno.h>

/* Each test is a process of its own, and so finds these zeroed. */
static tally_process_snapshot process;
static struct shelf {
    tally_snapshot tables[100];
    size_t count;
    tally_status ending;
} shelf;

static tally_status each_on_shelf(const void *tables, tally_snapshot_visit_fn *visit, void *context)
{
    const struct shelf *given = tables;
    for (size_t i = 0; i < given->count && visit(&given->tables[i], context); i++)
        continue;
    return given->ending;
}

static struct process_source processes[2] = {{
    .pid = 41,
    .program = "server",
    .version = "1.2.3",
    .time = 86400,
    .label = "",
    .snapshot = &process,
    .each = each_on_shelf,
    .context = &shelf,
}};
static struct snapshot_source source = {.processes = processes, .process_count = 1};

/* It has the same tables as the first. */
static void add_second_process(void)
{
    processes[0].label = NULL;
    processes[1] = processes[0];
    processes[1].pid = 42;
    source.process_count = 2;
}

static tally_snapshot *add_table(const char *name, uint64_t entries)
{
    tally_snapshot *table = &shelf.tables[shelf.count++];
    snprintf(table->name, sizeof table->name, "%s", name);
    table->tables = table->weight = 1;
    table->statistics.entries = table->statistics.adds = table->peak_entries = entries;
    return table;
}

static char *written;
static size_t written_size;

static tally_status write_as(tally_format format)
{
    free(written);
    FILE *stream = open_memstream(&written, &written_size);
    const tally_status status = tally_format_write(format, &source, stream);
    ck_assert_int_eq(fclose(stream), 0);
    return status;
}

static const char *report_as(tally_format format)
{
    ck_assert_int_eq(write_as(format), TALLY_OK);
    return written;
}

/* ---- Text ---- */

START_TEST(text_shows_the_figures_that_it_is_given)
{
    shelf.tables[shelf.count++] = (tally_snapshot){
        .name = "users",
        .function = "load",
        .file = "users.c",
        .line = 12,
        .kind = TALLY_STR,
        .tables = 1,
        .weight = 700,
        .statistics = {.literals = 35, .literal_bytes = 1512, .adds = 40, .add_rate = 2.5},
        .outcomes.counts[TALLY_OP_GET] = {[TALLY_HIT_HEAD] = 3, [TALLY_MISSED] = 1},
    };
    const char *text = report_as(TALLY_TEXT);
    assert_contains(text, "Table \"users\" of string keys, made in load at users.c:12, age ");
    assert_contains(text, "  Sampled, and stands for 700 tables\n");
    assert_contains(text, "  literals                 35           1512       43.200\n");
    assert_contains(text, "  adds                     40            2.5 a second\n");
    assert_contains(text, "  calls to get              4   75.0% hit head, 25.0% missed\n");
}
END_TEST

START_TEST(text_on_one_table_mentions_the_process_if_asked_or_if_it_is_unwell)
{
    add_table("t", 1);
    assert_contains(report_as(TALLY_TEXT), "Process: ");
    source.one_table = true;
    assert_lacks(report_as(TALLY_TEXT), "Process: ");
    assert_contains(written, "\n  In server, pid 41, at 1970-01-02T00:00:00Z, tally 1.2.3\n");
    source.detailed = true;
    assert_contains(report_as(TALLY_TEXT), "Process: ");
    source.detailed = false;
    process = (tally_process_snapshot){
        .backlog_items = 7, .reader.seconds = 2, .recent_reader.seconds = 2};
    tally_diagnose_process(&process);
    assert_contains(report_as(TALLY_TEXT), "Finding: stalled reader");
}
END_TEST

START_TEST(a_name_stays_text)
{
    static const char *const cases[][2] = {
        {"100%s %n", "100%s %n"},
        {"a\"b\\c\nd", "a\\\"b\\\\c\\nd"},
        {"\x1b[2J\xc2\x9b", "\\x1b[2J\\u009b"},
        {"caf\xc3\xa9 \xe8\xa1\xa8 \xf0\x9f\x98\x80", "caf\xc3\xa9 \xe8\xa1\xa8 \xf0\x9f\x98\x80"},
        {"cut \xe8\xa1", "cut \xef\xbf\xbd\xef\xbf\xbd"},
    };
    add_table(cases[_i][0], 0);
    char title[64];
    snprintf(title, sizeof title, "Table \"%s\" of", cases[_i][1]);
    assert_contains(report_as(TALLY_TEXT), title);
    ck_assert_ptr_null(strchr(written, '\x1b'));
}
END_TEST

static void add_finding(tally_snapshot *table, tally_fault fault)
{
    table->diagnosis.findings[table->diagnosis.count++].fault = fault;
}

static tally_snapshot *add_unnamed(int line, uint64_t bytes)
{
    tally_snapshot *table = add_table("", 1);
    snprintf(table->function, sizeof table->function, "make");
    snprintf(table->file, sizeof table->file, "a.c");
    table->line = line;
    table->statistics.bytes = bytes;
    return table;
}

static size_t count_in(const char *text, const char *part)
{
    size_t count = 0;
    for (; (text = strstr(text, part)); text++)
        count++;
    return count;
}

START_TEST(the_summary_shows_no_rate_that_covers_a_long_life)
{
    tally_snapshot *old = add_unnamed(1, 100);
    old->tracked = false;
    old->statistics.interval = 60;
    old->statistics.add_rate = 7;
    add_unnamed(2, 100)->statistics.add_rate = 4;
    const char *text = report_as(TALLY_TEXT);
    assert_contains(text, "        -         -  make@a.c:1\n");
    assert_contains(text, "        4         0  all live tables\n");
}
END_TEST

START_TEST(a_summarys_rate_is_the_events_in_its_window_over_that_window)
{
    const double ages[] = {0.5, 10, 0.01, 2};
    for (size_t i = 0; i < 4; i++) {
        tally_statistics *statistics = &add_unnamed(_i ? (int)i + 1 : 1, 100)->statistics;
        statistics->interval = ages[i];
        statistics->add_rate = 100 / ages[i];
        statistics->remove_rate = 50 / ages[i];
    }
    assert_contains(report_as(TALLY_TEXT), _i ? "       40        20  all live tables\n"
                                              : "       40        20  make@a.c:1\n");
}
END_TEST

START_TEST(the_summary_groups_tables_and_puts_the_worst_first)
{
    add_table("large", 250000)->statistics.bytes = 3 << 20;
    tally_snapshot *freed = add_table("large", 7);
    freed->ended = true;
    freed->statistics.bytes = 1 << 30;
    add_unnamed(1, 100)->statistics.add_rate = 4;
    add_unnamed(2, 100)->weight = 1024;
    add_finding(add_unnamed(1, 10), TALLY_OVERSIZED);
    add_finding(add_unnamed(1, 20), TALLY_WEAK_HASH);
    const char *text = report_as(TALLY_TEXT);
    assert_contains(
        text,
        "Summary, worst first (~ is an estimate from samples)\n"
        "       memory  entries  tables   adds/s removes/s  name or origin, and findings\n"
        "        130 B        3       3        4         0  make@a.c:1: weak hash, oversized\n"
        "     3.00 MiB     250k       1        0         0  \"large\"\n"
        "  ~   100 KiB     1024    1024        0         0  make@a.c:2\n"
        "     1.00 GiB        7       1        -         -  \"large\" (freed)\n"
        "  ~  3.10 MiB     251k    1028        4         0  all live tables\n"
        "\nUnnamed table of integer keys, made in make at a.c:1,");
    ck_assert_uint_eq(count_in(text, " at a.c:1,"), 1);
    assert_contains(text, "Finding: weak hash");
    assert_contains(text, "A detailed report shows the other 2 too.");
}
END_TEST

START_TEST(only_a_detailed_report_grows_with_the_tables)
{
    for (int i = 0; i < 100; i++)
        add_unnamed(i * 37 % 100, (uint64_t)(i * 37 % 100));
    const char *text = report_as(TALLY_TEXT);
    ck_assert_uint_eq(count_in(text, "make@a.c"), 30);
    assert_contains(text, "2.36 KiB       70      70        0         0  and 70 more\n");
    ck_assert_uint_eq(count_in(text, "Unnamed table"), 10);
    for (int line = 99; line >= 90; line--) {
        char origin[32];
        snprintf(origin, sizeof origin, " at a.c:%d,", line);
        ck_assert_ptr_nonnull(text = strstr(text, origin));
    }

    source.detailed = true;
    text = report_as(TALLY_TEXT);
    ck_assert_uint_eq(count_in(text, "make@a.c"), 100);
    ck_assert_uint_eq(count_in(text, "Unnamed table"), 100);
}
END_TEST

START_TEST(limits_stalls_and_the_span_of_rates_are_shown)
{
    tally_snapshot *table = add_table("t", 50);
    table->reason = TALLY_TROUBLED;
    table->max_entries = 200;
    table->statistics.age = 60;
    table->statistics.interval = 9;
    process.release = (tally_stall){2.5, 77, "closer"};
    process.diagnosis = (tally_diagnosis){1, {{.fault = TALLY_BLOCKED_RELEASE}}};
    const char *text = report_as(TALLY_TEXT);
    assert_contains(text, "  Tracked since it became troubled\n");
    assert_contains(text, "  max_entries             200   25.0% used\n");
    assert_lacks(text, "max_bytes");
    assert_contains(text, " a second in the last 9.0s\n");
    ck_assert_double_eq(
        metric_in(report_as(TALLY_PROMETHEUS), "tally_findings{fault=\"blocked_release\"}"), 1);
    if (tally_format_check(TALLY_JSON, 0) == TALLY_OK)
        assert_contains(
            report_as(TALLY_JSON),
            "\"release\": {\"seconds\": 2.5, \"thread_id\": 77, \"thread_name\": \"closer\"}");
}
END_TEST

START_TEST(evidence_stays_text)
{
    tally_snapshot *table = add_table("t", 0);
    add_finding(table, TALLY_OVERSIZED);
    memcpy(table->diagnosis.findings->evidence, "\"\x1b\xff\"", 5);
    assert_contains(report_as(TALLY_TEXT), "    \"\\x1b\xef\xbf\xbd\"\n");
}
END_TEST

/* ---- For programs ---- */

START_TEST(prometheus_sums_a_name_and_keeps_only_the_counters_of_freed_tables)
{
    process.dropped_samples = 9;
    tally_histogram_add(&add_table("twin", 100)->lock_waits, 5000);
    add_table("twin", 20);
    add_table("twin", 500)->ended = true;
    const char *report = report_as(TALLY_PROMETHEUS);
    ck_assert_double_eq(metric_in(report, "tally_dropped_samples_total"), 9);
    ck_assert_double_eq(metric_in(report, "tally_entries{table=\"twin\"}"), 120);
    ck_assert_double_eq(metric_in(report, "tally_peak_entries{table=\"twin\"}"), 100);
    ck_assert_double_eq(metric_in(report, "tally_adds_total{table=\"twin\"}"), 620);
    assert_contains(report, "lock_wait_seconds_bucket{table=\"twin\",le=\"0.000004096\"} 0\n");
    assert_contains(report, "lock_wait_seconds_bucket{table=\"twin\",le=\"0.000032768\"} 1\n");
}
END_TEST

static void assert_counters_of(double tables)
{
    static const struct {
        const char *series;
        double each;
    } counters[] = {
        {"tally_adds_total{table=\"t\"}", 3},
        {"tally_calls_total{table=\"t\",operation=\"get\",outcome=\"missed\"}", 2},
        {"tally_lock_wait_seconds_bucket{table=\"t\",le=\"0.000032768\"}", 1},
        {"tally_lock_wait_seconds_count{table=\"t\"}", 1},
        {"tally_lock_wait_seconds_sum{table=\"t\"}", 5e-6},
    };
    const char *report = report_as(TALLY_PROMETHEUS);
    for (size_t i = 0; i < sizeof counters / sizeof *counters; i++)
        ck_assert_double_eq_tol(metric_in(report, counters[i].series), tables * counters[i].each,
                                1e-9);
}

START_TEST(prometheus_is_the_same_for_a_sample_and_for_its_summary)
{
    tally_snapshot *table = add_table("t", 3);
    table->weight = 100;
    table->outcomes.counts[TALLY_OP_GET][TALLY_MISSED] = 2;
    tally_histogram_add(&table->lock_waits, 5000);
    const char *report = report_as(TALLY_PROMETHEUS);
    ck_assert_double_eq(metric_in(report, "tally_tables{table=\"t\"}"), 100);
    ck_assert_double_eq(metric_in(report, "tally_entries{table=\"t\"}"), 300);
    ck_assert_double_eq(metric_in(report, "tally_peak_entries{table=\"t\"}"), 3);
    assert_counters_of(100);

    shelf.tables[1] = *table;
    shelf.tables[1].ended = true;
    table->tables = 0;
    for (int freed = 1; freed <= 2; freed++) {
        tally_snapshot_absorb(table, &shelf.tables[1], 100);
        assert_counters_of(100 * freed);
    }
}
END_TEST

START_TEST(json_has_a_line_for_each_table)
{
    process.sample_rate = 64;
    add_table("first", 35)->checksum = UINT64_MAX;
    add_table("", 0)->kind = TALLY_OBJ;
    const char *json = report_as(TALLY_JSON);
    assert_contains(json, "\"sample_rate\": 64,");
    assert_contains(json, "\"tables\": [\n{\"name\": \"first\", \"kind\": \"u64\",");
    assert_contains(json, "\"entries\": 35,");
    assert_contains(json, "\"checksum\": \"0xffffffffffffffff\",");
    assert_contains(json, "},\n{\"name\": null, \"kind\": \"obj\",");
    ck_assert_str_eq(json + written_size - 5, "}\n]}\n");
}
END_TEST

#define assert_bytes(literal) ck_assert(memmem(written, written_size, literal, sizeof(literal) - 1))

/* A field is a tag, a length and its bytes. 0x32 is a profile's string, and 0x12 a sample's values.
 */
START_TEST(pprof_weighs_a_table_by_those_that_it_stands_for)
{
    process.dropped_samples = 9;
    tally_snapshot *table = add_table("users", 35);
    table->capacity = 100;
    table->statistics.bytes = 40;
    table->weight = 3;
    report_as(TALLY_PPROF);
    assert_bytes("\x32\x05users");
    assert_bytes("\x32\x12"
                 "dropped_samples: 9");
    assert_bytes("\x12\x03\xac\x02\x78"); /* 300 and 120 */
}
END_TEST

/* A label's fields 3 and 4, tagged 0x18 and 0x20, are its number and its unit: string 2, "bytes".
 */
START_TEST(pprof_gives_the_sizes_of_the_tables_own_slots)
{
    tally_snapshot *table = add_table("t", 10);
    table->kind = TALLY_STR;
    table->statistics.entry_bytes = 240;
    report_as(TALLY_PPROF);
    assert_bytes("\x18\x18\x20\x02");
    assert_bytes("\x18\x10\x20\x02");
    assert_bytes("\x18\x08\x20\x02");
}
END_TEST

/* ---- Several processes ---- */

START_TEST(text_names_each_process)
{
    add_table("t", 1);
    add_second_process();
    processes[1].program = "two\nlines";
    const char *text = report_as(TALLY_TEXT);
    assert_contains(text, "Process: server, pid 41, at 1970-01-02T00:00:00Z, tally 1.2.3\n");
    assert_contains(text, "Process: two\\nlines, pid 42, ");
    assert_contains(text, "        2       2        0         0  \"t\"\n");
    assert_contains(text, "  In process 41\n");
}
END_TEST

START_TEST(timestamps_agree_with_the_c_library)
{
    for (time_t time = 1; time < INT64_C(5000000000); time += 1000003) {
        struct tm parts;
        char expected[32];
        strftime(expected, sizeof expected, "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&time, &parts));
        const struct timestamp actual =
            tally_source_timestamp(&(struct process_source){.time = time});
        ck_assert_str_eq(actual.text, expected);
    }
}
END_TEST

START_TEST(prometheus_keeps_processes_apart)
{
    process.dropped_samples = 9;
    add_table("twin", 100);
    add_table("twin", 20);
    add_second_process();
    processes[1].label = "a\"b";
    const char *report = report_as(TALLY_PROMETHEUS);
    ck_assert_double_eq(metric_in(report, "tally_dropped_samples_total{process=\"41\"}"), 9);
    ck_assert_double_eq(metric_in(report, "tally_entries{process=\"41\",table=\"twin\"}"), 120);
    ck_assert_double_eq(metric_in(report, "tally_entries{process=\"a\\\"b\",table=\"twin\"}"), 120);
    assert_lacks(strstr(report, "# TYPE tally_entries ") + 1, "# TYPE tally_entries ");
}
END_TEST

START_TEST(json_lists_processes_and_their_totals)
{
    process = (tally_process_snapshot){.tracked_tables = 1, .sample_rate = 64};
    add_table("t", 1);
    assert_contains(report_as(TALLY_JSON),
                    "{\"process\": {\"pid\": 41, \"program\": \"server\", \"version\": \"1.2.3\", "
                    "\"time\": \"1970-01-02T00:00:00Z\", \"tracked_tables\": 1,");
    add_second_process();
    const char *json = report_as(TALLY_JSON);
    assert_contains(json, "{\"process\": {\"tracked_tables\": 2, \"sample_rate\": 64,");
    assert_contains(json, "},\n{\"pid\": 42, \"program\": \"server\",");
    assert_contains(json, "\"line\": 0, \"pid\": 42,");
}
END_TEST

static bool name_one_address(const void *context, uint64_t address, struct frame *out)
{
    (void)context;
    *out = (struct frame){"named_by_caller", "", 0};
    return address == 0x10;
}

/* A location's fields 2 and 3, tagged 0x10 and 0x18, are its mapping and its address. */
START_TEST(pprof_takes_mappings_and_names_from_each_process)
{
    tally_snapshot *table = add_table("t", 1);
    table->stack_depth = 2;
    table->stack[0] = 0x11;
    table->stack[1] = 0x71;
    char path[] = "/bin/server";
    processes[0].segments = &(struct segment){.limit = 0x1000, .path = path};
    processes[0].segment_count = 1;
    add_second_process();
    processes[1].name_frame = name_one_address;
    report_as(TALLY_PPROF);
    assert_bytes("/bin/server");
    assert_bytes("named_by_caller");
    assert_bytes("\x10\x01\x18\x70");
    assert_bytes("\x10\x02\x18\x70");
}
END_TEST

/* ---- Failures ---- */

START_TEST(a_failure_of_the_source_is_passed_on)
{
    add_table("t", 1);
    shelf.ending = TALLY_NO_MEMORY;
    ck_assert_int_eq(write_as((tally_format)_i), TALLY_NO_MEMORY);
}
END_TEST

START_TEST(a_failure_of_the_stream_is_passed_on)
{
    add_table("t", 1);
    FILE *full = fopen("/dev/full", "w");
    ck_assert_ptr_nonnull(full);
    const tally_status status = tally_format_write((tally_format)_i, &source, full);
    const int error = errno;
    ck_assert_int_eq(status, TALLY_IO_ERROR);
    ck_assert_int_eq(error, ENOSPC);
    fclose(full);
}
END_TEST

static bool has(tally_format format)
{
    return tally_format_check(format, 0) == TALLY_OK;
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, text_shows_the_figures_that_it_is_given);
    tcase_add_test(tests, text_on_one_table_mentions_the_process_if_asked_or_if_it_is_unwell);
    tcase_add_loop_test(tests, a_name_stays_text, 0, 5);
    tcase_add_test(tests, prometheus_sums_a_name_and_keeps_only_the_counters_of_freed_tables);
    tcase_add_test(tests, prometheus_is_the_same_for_a_sample_and_for_its_summary);
    tcase_add_test(tests, the_summary_shows_no_rate_that_covers_a_long_life);
    tcase_add_loop_test(tests, a_summarys_rate_is_the_events_in_its_window_over_that_window, 0, 2);
    tcase_add_test(tests, the_summary_groups_tables_and_puts_the_worst_first);
    tcase_add_test(tests, only_a_detailed_report_grows_with_the_tables);
    tcase_add_test(tests, evidence_stays_text);
    tcase_add_test(tests, limits_stalls_and_the_span_of_rates_are_shown);
    tcase_add_test(tests, text_names_each_process);
    tcase_add_test(tests, timestamps_agree_with_the_c_library);
    tcase_add_test(tests, prometheus_keeps_processes_apart);
    if (has(TALLY_JSON)) {
        tcase_add_test(tests, json_has_a_line_for_each_table);
        tcase_add_test(tests, json_lists_processes_and_their_totals);
    }
    if (has(TALLY_PPROF)) {
        tcase_add_test(tests, pprof_weighs_a_table_by_those_that_it_stands_for);
        tcase_add_test(tests, pprof_gives_the_sizes_of_the_tables_own_slots);
        tcase_add_test(tests, pprof_takes_mappings_and_names_from_each_process);
    }
    for (int format = TALLY_TEXT; format <= TALLY_PPROF; format++) {
        if (!has((tally_format)format))
            continue;
        tcase_add_loop_test(tests, a_failure_of_the_source_is_passed_on, format, format + 1);
        tcase_add_loop_test(tests, a_failure_of_the_stream_is_passed_on, format, format + 1);
    }
}
