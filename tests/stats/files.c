/* Reports to files, on request and on a schedule. Each test works in a folder of its own. */
#include "fixtures.h"

#include <errno.h>
#include <glob.h>
#include <link.h>
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

static char folder[] = "/tmp/tally-100%p-XXXXXX";
static struct subject subject;

static void enter(void)
{
    require(mkdtemp(folder) && chdir(folder) == 0);
    subject = filled(INTEGERS, (tally_options){.name = "t"}, 5);
}

/* Also checks that no draft was left behind. */
static void leave(size_t files)
{
    ck_assert_int_eq(tally_report_schedule(NULL), TALLY_OK);
    tally_free(subject.table);
    glob_t found;
    require(chdir(folder) == 0);
    ck_assert_uint_eq(glob("*", 0, NULL, &found) == 0 ? found.gl_pathc : 0, files);
    for (size_t i = 0; i < files; i++)
        unlink(found.gl_pathv[i]);
    globfree(&found);
    require(rmdir(folder) == 0);
}

/* Empty if there is no such file. */
static const char *contents(const char *path)
{
    static char text[1 << 16];
    FILE *file = fopen(path, "r");
    text[file ? fread(text, 1, sizeof text - 1, file) : 0] = '\0';
    if (file)
        fclose(file);
    return text;
}

static double entries_in(const char *path)
{
    return metric_in(contents(path), "tally_entries{table=\"t\"}");
}

static tally_status report_to(const char *path)
{
    return tally_report_to_file(NULL, TALLY_PROMETHEUS, 0, path);
}

START_TEST(a_file_keeps_its_mode_and_its_link)
{
    enter();
    ck_assert_int_eq(report_to("real"), TALLY_OK);
    require(chmod("real", 0640) == 0 && symlink("real", "link") == 0);
    fill(subject, 5, 6);
    ck_assert_int_eq(report_to("link"), TALLY_OK);
    ck_assert_double_eq(entries_in("real"), 6);
    struct stat status;
    ck_assert(lstat("link", &status) == 0 && S_ISLNK(status.st_mode));
    ck_assert(stat("real", &status) == 0 && (status.st_mode & 0777) == 0640);
    leave(2);
}
END_TEST

START_TEST(a_link_may_come_before_its_file)
{
    enter();
    require(symlink("real", "link") == 0 && symlink("loop", "loop") == 0);
    ck_assert_int_eq(report_to("link"), TALLY_OK);
    ck_assert_double_eq(entries_in("real"), 5);
    ck_assert(report_to("loop") == TALLY_IO_ERROR && errno == ELOOP);
    ck_assert_int_eq(unlink("loop"), 0);
    leave(2);
}
END_TEST

START_TEST(a_report_to_a_descriptor_joins_the_programs_own_output)
{
    enter();
    FILE *log = fopen("log", "w");
    char path[32];
    snprintf(path, sizeof path, "/dev/fd/%d", fileno(log));
    dprintf(fileno(log), "before\n");
    ck_assert_int_eq(report_to(path), TALLY_OK);
    dprintf(fileno(log), "after\n");
    fclose(log);
    assert_contains(contents("log"), "before\n# HELP");
    assert_contains(contents("log"), "} 0\nafter\n");
    leave(1);
}
END_TEST

START_TEST(the_file_behind_standard_output_is_not_replaced)
{
    enter();
    require(symlink("/dev/stdout", "link") == 0 && freopen("log", "w", stdout));
    dprintf(STDOUT_FILENO, "before\n");
    ck_assert_int_eq(report_to(_i ? "link" : "log"), TALLY_OK);
    assert_contains(contents("log"), "before\n# HELP");
    leave(2);
}
END_TEST

START_TEST(a_failure_leaves_the_old_report)
{
    enter();
    ck_assert_int_eq(report_to("report"), TALLY_OK);
    fill(subject, 5, 6);
    struct rlimit before;
    getrlimit(RLIMIT_FSIZE, &before);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){100, before.rlim_max});
    const tally_status status = report_to("report");
    const int error = errno;
    setrlimit(RLIMIT_FSIZE, &before);
    ck_assert(status == TALLY_IO_ERROR && error == EFBIG);
    ck_assert_double_eq(entries_in("report"), 5);

    ck_assert(report_to("missing/report") == TALLY_IO_ERROR && errno == ENOENT);
    ck_assert(report_to(".") == TALLY_IO_ERROR && errno == EISDIR);
    require(mkfifo("pipe", 0600) == 0);
    ck_assert(report_to("pipe") == TALLY_IO_ERROR && errno == ENXIO);
    ck_assert_int_eq(report_to(""), TALLY_INVALID);
    leave(2);
}
END_TEST

START_TEST(periodic_reports_are_always_whole)
{
    enter();
    ck_assert_int_eq(tally_report_schedule(&(tally_schedule){
                         .path = "report", .format = TALLY_PROMETHEUS, .interval = 0.001}),
                     TALLY_OK);
    char path[64];
    snprintf(path, sizeof path, "%s/report", folder);
    require(chdir("/") == 0);
    await(entries_in(path) == 5);
    for (uint64_t key = 5; key < 25; key++) {
        fill(subject, key, key + 1);
        for (const char *text = ""; metric_in(text, "tally_entries{table=\"t\"}") <= (double)key;) {
            text = contents(path);
            require(strstr(text, "fault=\"contended_key\"} 0\n"));
        }
    }
    leave(1);
}
END_TEST

static bool has_default_action(int signal)
{
    struct sigaction action;
    return sigaction(signal, NULL, &action) == 0 && action.sa_handler == SIG_DFL;
}

START_TEST(a_signal_asks_for_a_report)
{
    enter();
    tally_schedule schedule = {.path = "first", .format = TALLY_PROMETHEUS, .signal = SIGUSR1};
    ck_assert_int_eq(tally_report_schedule(&schedule), TALLY_OK);
    raise(SIGUSR1);
    await(entries_in("first") == 5);

    schedule.path = "second%%";
    schedule.signal = SIGUSR2;
    ck_assert_int_eq(tally_report_schedule(&schedule), TALLY_OK);
    ck_assert(has_default_action(SIGUSR1));
    fill(subject, 5, 6);
    raise(SIGUSR2);
    await(entries_in("second%") == 6);
    ck_assert_double_eq(entries_in("first"), 5);
    leave(2);
    ck_assert(has_default_action(SIGUSR2));
}
END_TEST

static void own_handler(int signal)
{
    (void)signal;
}

START_TEST(a_bad_schedule_changes_nothing)
{
    enter();
    signal(SIGHUP, own_handler);
    static char long_path[5000];
    memset(long_path, 'x', sizeof long_path - 1);
    const tally_schedule good = {.path = "report", .format = TALLY_PROMETHEUS, .signal = SIGUSR1};
    const tally_schedule bad[] = {
        {.at_exit = true},
        {.path = "r"},
        {.path = long_path, .at_exit = true},
        {.path = "r", .interval = -1},
        {.path = "r", .interval = NAN},
        {.path = "r", .interval = 1e-9},
        {.path = "r", .signal = SIGKILL},
        {.path = "r", .signal = SIGHUP},
        {.path = "r", .signal = 1000},
        {.path = "r", .format = TALLY_PPROF + 1, .at_exit = true},
    };
    ck_assert_int_eq(tally_report_schedule(&good), TALLY_OK);
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++)
        ck_assert_msg(tally_report_schedule(&bad[i]) == TALLY_INVALID, "schedule %zu", i);
    raise(SIGUSR1);
    await(entries_in("report") == 5);
    leave(1);
}
END_TEST

/* ThreadSanitizer allows no new thread in the child of a threaded process, so readers.py has the
 * children that report while they run. */
START_TEST(a_child_reports_only_to_a_file_of_its_own)
{
    enter();
    const tally_schedule schedule = {
        .path = _i ? "%p" : "shared", .format = TALLY_PROMETHEUS, .at_exit = true};
    ck_assert_int_eq(tally_report_schedule(&schedule), TALLY_OK);
    const pid_t child = spawn();
    if (child == 0)
        exit(0);
    ck_assert_int_eq(reap(child), 0);
    char path[16];
    snprintf(path, sizeof path, "%d", child);
    ck_assert_double_eq(entries_in(path), _i ? 5 : -1);
    leave((size_t)_i);
}
END_TEST

static int stop_at_first(struct dl_phdr_info *object, size_t size, void *context)
{
    (void)object, (void)size, (void)context;
    return 1;
}

static void report_or_fork(unsigned index, void *context)
{
    _Atomic bool *done = context;
    if (index == 0) {
        FILE *sink = fopen("/dev/null", "w");
        while (!atomic_load(done))
            tally_report(NULL, TALLY_PPROF, sink);
        fclose(sink);
        return;
    }
    for (int i = 0; i < 100; i++) {
        const pid_t child = spawn();
        if (child == 0) {
            signal(SIGALRM, SIG_DFL);
            alarm(60);
            _exit(dl_iterate_phdr(stop_at_first, NULL) == 1 ? 0 : 1);
        }
        require(reap(child) == 0);
    }
    atomic_store(done, true);
}

/* The child's own reports need that lock, and so do backtraces and C++ exceptions. */
START_TEST(a_fork_during_a_report_does_not_copy_the_loaders_lock)
{
    _Atomic bool done = false;
    run_threads(2, report_or_fork, &done);
}
END_TEST

void add_file_tests(TCase *tests)
{
    tcase_add_test(tests, a_file_keeps_its_mode_and_its_link);
    tcase_add_test(tests, a_link_may_come_before_its_file);
    tcase_add_test(tests, a_report_to_a_descriptor_joins_the_programs_own_output);
    tcase_add_loop_test(tests, the_file_behind_standard_output_is_not_replaced, 0, 2);
    tcase_add_test(tests, a_failure_leaves_the_old_report);
    tcase_add_test(tests, periodic_reports_are_always_whole);
    tcase_add_test(tests, a_signal_asks_for_a_report);
    tcase_add_test(tests, a_bad_schedule_changes_nothing);
    tcase_add_test(tests, a_fork_during_a_report_does_not_copy_the_loaders_lock);
    tcase_add_loop_test(tests, a_child_reports_only_to_a_file_of_its_own, 0, 2);
}
