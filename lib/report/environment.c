#include "report/environment.h"

#include "base/spawn.h"
#include "inspect/sampler.h"
#include "report/setting.h"
#include "report/spelling.h"

#include <errno.h>
#include <locale.h>
#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <strings.h>

enum variable { PATH, SAMPLE_RATE, FORMAT, SIGNAL, INTERVAL, AT_EXIT, EXACT, DETAILED, VARIABLES };

static const char *const names[VARIABLES] = {
    [PATH] = "TALLY_REPORT_FILE",         [SAMPLE_RATE] = "TALLY_SAMPLE_RATE",
    [FORMAT] = "TALLY_REPORT_FORMAT",     [SIGNAL] = "TALLY_REPORT_SIGNAL",
    [INTERVAL] = "TALLY_REPORT_INTERVAL", [AT_EXIT] = "TALLY_REPORT_AT_EXIT",
    [EXACT] = "TALLY_REPORT_EXACT",       [DETAILED] = "TALLY_REPORT_DETAILED",
};

void tally_complain_of_reports(const char *reason)
{
    fprintf(stderr, "tally: no reports: %s\n", reason);
}

static bool is_whole(double number, double most)
{
    return number >= 0 && number <= most && number == floor(number);
}

/* -1 if there is no answer. */
static int read_answer(enum variable variable)
{
    struct setting setting;
    if (!tally_setting_read(&setting, names[variable]))
        return -1;
    const int answer = tally_to_answer(setting.text);
    if (answer < 0)
        tally_setting_refuse(&setting, "yes or no");
    return answer;
}

static int64_t read_sample_rate(void)
{
    struct setting setting;
    if (!tally_setting_read(&setting, names[SAMPLE_RATE]))
        return -1;
    const double rate = tally_to_answer(setting.text) == 0 ? 0 : tally_to_number(setting.text);
    if (is_whole(rate, UINT32_MAX))
        return (int64_t)rate;
    tally_setting_refuse(&setting,
                         "a whole number N below 2^32, to sample one table in N, or 0 for none");
    return -1;
}

/* ---- When ---- */

bool tally_signal_is_free(int signal)
{
    if (signal == SIGKILL || signal == SIGSTOP || tally_signal_is_a_fault(signal))
        return false;
    struct sigaction action;
    return sigaction(signal, NULL, &action) == 0 &&
           (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN);
}

/* Catching any other signal would change what the program does: it could no longer be stopped by
 * TERM, for instance. So a number must be that of one of these, or of a real-time signal. */
static int to_signal(const char *text)
{
    static const struct choice signals[] = {
        {"USR1", SIGUSR1}, {"USR2", SIGUSR2}, {"HUP", SIGHUP},     {"QUIT", SIGQUIT},
        {"URG", SIGURG},   {"PWR", SIGPWR},   {"WINCH", SIGWINCH}, {0}};
    const double number = tally_to_number(text);
    if (!is_whole(number, SIGRTMAX))
        return tally_choose(text + (strncasecmp(text, "SIG", 3) == 0 ? 3 : 0), signals);
    for (const struct choice *signal = signals; signal->word; signal++) {
        if (signal->value == (int)number)
            return signal->value;
    }
    return number >= SIGRTMIN ? (int)number : -1;
}

static int read_signal(void)
{
    struct setting setting;
    if (!tally_setting_read(&setting, names[SIGNAL]) || tally_to_answer(setting.text) == 0)
        return 0;
    const int signal = to_signal(setting.text);
    if (signal > 0 && tally_signal_is_free(signal))
        return signal;
    tally_setting_refuse(&setting, signal > 0 ? "a signal that the program does not handle itself"
                                              : "USR1, USR2, HUP, QUIT, URG, PWR or WINCH, or the "
                                                "number of one of those or of a real-time signal");
    return 0;
}

static double read_interval(void)
{
    struct setting setting;
    if (!tally_setting_read(&setting, names[INTERVAL]) || tally_to_answer(setting.text) == 0)
        return 0;
    const double seconds = tally_to_seconds(setting.text);
    if (seconds == 0 || (seconds >= SHORTEST_INTERVAL && seconds <= LONGEST_INTERVAL))
        return seconds;
    tally_setting_refuse(&setting, "a time from 1ms to 1e9s, such as 0.5, 100ms, 15s or 1m");
    return 0;
}

/* ---- Where, and in what format ---- */

static const struct choice formats[] = {
    {"text", TALLY_TEXT},       {"txt", TALLY_TEXT},
    {"json", TALLY_JSON},       {"prometheus", TALLY_PROMETHEUS},
    {"prom", TALLY_PROMETHEUS}, {"pprof", TALLY_PPROF},
    {"pb", TALLY_PPROF},        {0}};

/* The process id may follow the extension, as in r.json.%p. */
static tally_format format_of(const char *path)
{
    size_t length = strlen(path);
    if (length >= 2 && strcmp(path + length - 2, "%p") == 0) {
        length -= 2;
        length -= length > 0 && strchr(".-_", path[length - 1]);
    }
    const char *dot = memrchr(path, '.', length);
    const int format =
        dot ? tally_choose_part(dot + 1, (size_t)(path + length - dot - 1), formats) : -1;
    return format < 0 ? TALLY_TEXT : (tally_format)format;
}

static tally_format read_format(const char *path)
{
    struct setting setting;
    if (!tally_setting_read(&setting, names[FORMAT]))
        return format_of(path);
    const int format = tally_choose(setting.text, formats);
    if (format >= 0)
        return (tally_format)format;
    tally_setting_refuse(&setting, "text, json, prometheus or pprof");
    return format_of(path);
}

/* Empty if there is none. */
static void read_path(char path[PATH_MAX])
{
    static const struct choice streams[] = {{"-", 0}, {"stdout", 0}, {"stderr", 1}, {0}};
    static const char *const devices[] = {"/dev/stdout", "/dev/stderr"};
    struct setting setting;
    tally_setting_read(&setting, names[PATH]);
    if (strstr(setting.text, " #") || strpbrk(setting.text, "\r\n"))
        fprintf(
            stderr,
            "tally: %s has a comment or a line break in it, which is taken as part of the path\n",
            setting.name);
    const int stream = tally_choose(setting.text, streams);
    snprintf(path, PATH_MAX, "%s", stream < 0 ? setting.text : devices[stream]);
}

/* ---- All of them ---- */

/* False if reports are asked for with nowhere to go. */
static bool read_schedule(struct settings *settings)
{
    read_path(settings->path);
    const bool has_path = *settings->path != '\0';
    tally_schedule *schedule = &settings->schedule;
    *schedule = (tally_schedule){.format = read_format(settings->path)};
    schedule->signal = read_signal();
    schedule->interval = read_interval();
    schedule->flags |= read_answer(EXACT) == 1 ? TALLY_EXACT : 0;
    schedule->flags |= read_answer(DETAILED) == 1 ? TALLY_DETAILED : 0;
    const int at_exit = read_answer(AT_EXIT);
    schedule->at_exit = at_exit < 0 ? has_path && schedule->interval == 0 : at_exit;
    settings->signal_replaces_exit = at_exit < 0;

    const bool wanted = schedule->signal != 0 || schedule->interval > 0 || schedule->at_exit;
    if (wanted && has_path)
        schedule->path = settings->path;
    return has_path || !wanted;
}

void tally_settings_read(struct settings *settings)
{
    const locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
    const locale_t before = uselocale(plain);
    const bool misspelt = tally_mention_misspellings(names, VARIABLES);
    settings->sample_rate = read_sample_rate();
    if (!read_schedule(settings) && !misspelt)
        tally_complain_of_reports("TALLY_REPORT_FILE must be set to a path, stdout or stderr");
    uselocale(before);
    if (plain)
        freelocale(plain);
}

/* Static, since the thread that makes the first table may have little stack. */
static struct settings process_settings;

static void read_once(void)
{
    const int saved = errno;
    tally_settings_read(&process_settings);
    if (process_settings.sample_rate >= 0)
        tally_sampler_set_rate((uint32_t)process_settings.sample_rate);
    errno = saved;
}

const struct settings *tally_settings(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_once);
    return &process_settings;
}
