/* What the values of the TALLY_ variables mean. readers.py has their effects, and the bad ones. */
#include "report/environment.h"
#include "suite.h"

#include <signal.h>
#include <stdlib.h>

static const tally_schedule *schedule_with(const char *name, const char *value)
{
    static struct settings settings;
    setenv("TALLY_REPORT_FILE", "report", true);
    setenv(name, value, true);
    tally_settings_read(&settings);
    return &settings.schedule;
}

START_TEST(an_interval_takes_units)
{
    static const struct {
        const char *text;
        double seconds;
    } cases[] = {{"15", 15},       {"0.5", 0.5},           {"1ms", 0.001}, {"100ms", 0.1},
                 {"10sec", 10},    {"10 Seconds\r\n", 10}, {"1m", 60},     {"1.5 min", 90},
                 {"1h 30m", 5400}, {"1m30s", 90},          {"1d", 86400},  {"0s", 0},
                 {"off", 0}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        ck_assert_double_eq(schedule_with("TALLY_REPORT_INTERVAL", cases[i].text)->interval,
                            cases[i].seconds);
}
END_TEST

START_TEST(the_extension_gives_the_format)
{
    static const struct {
        const char *path;
        tally_format format;
    } cases[] = {
        {"r.json", TALLY_JSON},          {"r.json.%p", TALLY_JSON}, {"r.%p.JSON", TALLY_JSON},
        {"r.prom-%p", TALLY_PROMETHEUS}, {"r.pb%p", TALLY_PPROF},   {"r.json.log", TALLY_TEXT},
        {"r.json/%p", TALLY_TEXT},       {"json", TALLY_TEXT},      {"%p", TALLY_TEXT}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        ck_assert_int_eq(schedule_with("TALLY_REPORT_FILE", cases[i].path)->format,
                         cases[i].format);
}
END_TEST

START_TEST(a_number_is_taken_only_for_a_signal_that_is_there_to_spare)
{
    for (int signal = 1; signal <= SIGRTMAX; signal++) {
        char number[16];
        snprintf(number, sizeof number, "%d", signal);
        const bool spare = signal == SIGUSR1 || signal == SIGUSR2 || signal == SIGHUP ||
                           signal == SIGQUIT || signal == SIGURG || signal == SIGPWR ||
                           signal == SIGWINCH || signal >= SIGRTMIN;
        ck_assert_int_eq(schedule_with("TALLY_REPORT_SIGNAL", number)->signal, spare ? signal : 0);
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, an_interval_takes_units);
    tcase_add_test(tests, the_extension_gives_the_format);
    tcase_add_test(tests, a_number_is_taken_only_for_a_signal_that_is_there_to_spare);
}
