/* Promise G for reports: one that lacks memory says so, and never passes for whole. */
#include "common.h"
#include "resources.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef TALLY_HAVE_JSON
#include <jansson.h>
#endif

enum { FORMATS = TALLY_PPROF + 1, FLAGS = TALLY_DETAILED | TALLY_ENDED };

static struct subject subject;

/* A live table that has resized, and a freed one. With no helper, every request is the report's. */
static void make_tables(void)
{
#ifdef TALLY_HAVE_JSON
    json_set_alloc_funcs(library_malloc, library_free);
#endif
    refuse(THREADS, 0, FOR_EVER);
    subject = subject_new(STRINGS, (tally_options){.name = "live"});
    fill(subject, 0, 20);
    tally_free(tally_u64_new(&(tally_options){.name = "freed"}));
    tally_barrier();
}

/* What stays the same from one whole report to the next, though its times differ. */
struct shape {
    tally_status status;
    size_t lines, quotes, names;
};

static struct shape report(const tally_table *table, tally_format format)
{
    char *text;
    size_t length;
    FILE *stream = open_memstream(&text, &length);
    require(stream);
    struct shape shape = {.status = tally_report_with(table, format, FLAGS, stream)};
    require(fclose(stream) == 0);
    for (size_t i = 0; i < length; i++) {
        shape.lines += format != TALLY_PPROF && text[i] == '\n';
        shape.quotes += format != TALLY_PPROF && text[i] == '"';
        shape.names += strncmp(text + i, "live", strlen("live")) == 0;
    }
    free(text);
    return shape;
}

START_TEST(a_report_is_whole_or_says_that_memory_ran_out)
{
    make_tables();
    const tally_format format = (unsigned)_i % FORMATS;
    const tally_table *table = _i / FORMATS % 2 == 0 ? subject.table : NULL;
    const uint64_t refused = _i < 2 * FORMATS ? 1 : FOR_EVER;
    const struct shape whole = report(table, format);
    if (whole.status == TALLY_UNSUPPORTED)
        return;
    ck_assert(whole.status == TALLY_OK && whole.names > 0);

    const uint64_t held = usage().bytes;
    for (uint64_t granted = 0;; granted++) {
        const uint64_t refusals = usage().refusals;
        refuse(MEMORY, granted, refused);
        const struct shape shape = report(table, format);
        require(usage().bytes == held);
        if (shape.status == TALLY_OK)
            require(shape.lines == whole.lines && shape.quotes == whole.quotes &&
                    shape.names == whole.names);
        else
            require(shape.status == TALLY_NO_MEMORY && usage().refusals > refusals);
        if (usage().refusals == refusals) {
            ck_assert_uint_gt(granted, 0);
            break;
        }
    }
}
END_TEST

static void require_first_line(const char *path, bool is_old)
{
    FILE *file = fopen(path, "r");
    char line[8];
    require(file && fgets(line, sizeof line, file));
    require((strcmp(line, "old\n") == 0) == is_old);
    fclose(file);
}

START_TEST(a_report_that_fails_leaves_the_old_file_and_no_other)
{
    make_tables();
    char directory[] = "/tmp/tally-XXXXXX";
    ck_assert(mkdtemp(directory) && chdir(directory) == 0);
    FILE *old = fopen("report", "w");
    ck_assert(old && fputs("old\n", old) >= 0 && fclose(old) == 0);

    const uint64_t held = usage().bytes;
    tally_status status;
    uint64_t granted = 0;
    do {
        refuse(MEMORY, granted++, FOR_EVER);
        status = tally_report_to_file(NULL, TALLY_PROMETHEUS, 0, "report");
        require(status == TALLY_OK || status == TALLY_NO_MEMORY);
        require(usage().bytes == held);
        require_first_line("report", status != TALLY_OK);
    } while (status != TALLY_OK);
    ck_assert_uint_gt(granted, 1);
    ck_assert(unlink("report") == 0 && rmdir(directory) == 0);
}
END_TEST

START_TEST(a_schedule_that_gets_no_thread_says_so)
{
    const tally_schedule schedule = {.path = "/dev/null", .interval = 60};
    refuse(THREADS, 0, 1);
    ck_assert_int_eq(tally_report_schedule(&schedule), TALLY_NO_MEMORY);
    ck_assert_int_eq(tally_report_schedule(&schedule), TALLY_OK);
    ck_assert_uint_eq(usage().threads, 1);
    ck_assert_int_eq(tally_report_schedule(NULL), TALLY_OK);
    await(usage().threads == 0);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_report_is_whole_or_says_that_memory_ran_out, 0, 4 * FORMATS);
    tcase_add_test(tests, a_report_that_fails_leaves_the_old_file_and_no_other);
    tcase_add_test(tests, a_schedule_that_gets_no_thread_says_so);
}
