/* Values are read without regard to letter case, the locale, or white space around them. */
#include "report/environment.h"

#include "base/spawn.h"
#include "inspect/sampler.h"

#include <errno.h>
#include <limits.h>
#include <locale.h>
#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define WHITE_SPACE " \t\r\n"

struct setting {
    const char *name;
    char text[PATH_MAX];
};

/* False if the variable is unset or blank, or if the program is setuid. */
static bool read_setting(struct setting *setting, const char *name)
{
    const char *value = secure_getenv(name);
    value = value ? value + strspn(value, WHITE_SPACE) : "";
    size_t length = strnlen(value, sizeof setting->text - 1);
    while (length > 0 && strchr(WHITE_SPACE, value[length - 1]))
        length--;
    setting->name = name;
    memcpy(setting->text, value, length);
    setting->text[length] = '\0';
    return length > 0;
}

static void refuse(const struct setting *setting, const char *accepted)
{
    const size_t first_line = strcspn(setting->text, "\r\n");
    fprintf(stderr, "tally: ignoring %s=%.*s: it takes %s\n", setting->name,
            (int)min_u64(first_line, 80), setting->text, accepted);
}

void tally_complain_of_reports(const char *reason)
{
    fprintf(stderr, "tally: no reports: %s\n", reason);
}

/* ---- Kinds of value ---- */

struct choice {
    const char *word; /* NULL ends a list */
    int value;
};

/* -1 if the word is none of them. */
static int choose(const char *word, const struct choice *choices)
{
    while (choices->word && strcasecmp(word, choices->word) != 0)
        choices++;
    return choices->word ? choices->value : -1;
}

static const struct choice answers[] = {{"1", 1},  {"yes", 1}, {"true", 1},  {"on", 1}, {"0", 0},
                                        {"no", 0}, {"off", 0}, {"false", 0}, {0}};

/* NAN unless all of the text is a number, with perhaps `unit` after it. */
static double to_number(const char *text, const char *unit)
{
    char *end;
    const double number = strtod(text, &end);
    const bool whole_text = !*end || strcasecmp(end + strspn(end, " "), unit) == 0;
    return end != text && whole_text ? number : NAN;
}

static bool is_whole(double number, double most)
{
    return number >= 0 && number <= most && number == floor(number);
}

static bool read_switch(const char *name, bool otherwise)
{
    struct setting setting;
    if (!read_setting(&setting, name))
        return otherwise;
    const int answer = choose(setting.text, answers);
    if (answer < 0)
        refuse(&setting, "yes or no");
    return answer < 0 ? otherwise : answer;
}

/* ---- The variables ---- */

static int64_t read_sample_rate(void)
{
    struct setting setting;
    if (!read_setting(&setting, "TALLY_SAMPLE_RATE"))
        return -1;
    const double rate = choose(setting.text, answers) == 0 ? 0 : to_number(setting.text, "");
    if (is_whole(rate, UINT32_MAX))
        return (int64_t)rate;
    refuse(&setting, "a whole number N below 2^32, to sample one table in N, or 0 for none");
    return -1;
}

bool tally_signal_is_free(int signal)
{
    if (signal == SIGKILL || signal == SIGSTOP || tally_signal_is_a_fault(signal))
        return false;
    struct sigaction action;
    return sigaction(signal, NULL, &action) == 0 &&
           (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN);
}

static int read_signal(void)
{
    static const struct choice signals[] = {
        {"USR1", SIGUSR1}, {"USR2", SIGUSR2}, {"HUP", SIGHUP},     {"QUIT", SIGQUIT},
        {"URG", SIGURG},   {"PWR", SIGPWR},   {"WINCH", SIGWINCH}, {0}};
    struct setting setting;
    if (!read_setting(&setting, "TALLY_REPORT_SIGNAL"))
        return 0;
    const double number = to_number(setting.text, "");
    const char *name = setting.text + (strncasecmp(setting.text, "SIG", 3) == 0 ? 3 : 0);
    const int signal = is_whole(number, NSIG) ? (int)number : choose(name, signals);
    if (signal == 0 || tally_signal_is_free(signal))
        return signal;
    refuse(&setting, "USR1, USR2, HUP, QUIT, URG, PWR, WINCH or a number, for a signal that can be "
                     "caught and that the program does not handle");
    return 0;
}

static double read_interval(void)
{
    struct setting setting;
    if (!read_setting(&setting, "TALLY_REPORT_INTERVAL"))
        return 0;
    const double seconds = to_number(setting.text, "s");
    if (seconds == 0 || (seconds >= SHORTEST_INTERVAL && seconds <= LONGEST_INTERVAL))
        return seconds;
    refuse(&setting, "a number of seconds from 0.001 to 1e9, such as 15 or 0.5");
    return 0;
}

static tally_format read_format(const char *path)
{
    static const struct choice formats[] = {{"text", TALLY_TEXT},
                                            {"json", TALLY_JSON},
                                            {"prometheus", TALLY_PROMETHEUS},
                                            {"prom", TALLY_PROMETHEUS},
                                            {"pprof", TALLY_PPROF},
                                            {"pb", TALLY_PPROF},
                                            {0}};
    struct setting setting;
    int format = -1;
    if (read_setting(&setting, "TALLY_REPORT_FORMAT") &&
        (format = choose(setting.text, formats)) < 0)
        refuse(&setting, "text, json, prometheus or pprof");
    const char *extension = strrchr(path, '.');
    if (format < 0 && extension)
        format = choose(extension + 1, formats);
    return format < 0 ? TALLY_TEXT : (tally_format)format;
}

static void read_schedule(struct settings *settings)
{
    struct setting file;
    const bool has_file = read_setting(&file, "TALLY_REPORT_FILE");
    tally_schedule *schedule = &settings->schedule;
    *schedule = (tally_schedule){.format = read_format(file.text)};
    schedule->signal = read_signal();
    schedule->interval = read_interval();
    schedule->flags |= read_switch("TALLY_REPORT_EXACT", false) ? TALLY_EXACT : 0;
    schedule->flags |= read_switch("TALLY_REPORT_DETAILED", false) ? TALLY_DETAILED : 0;
    const bool while_running = schedule->signal != 0 || schedule->interval > 0;
    schedule->at_exit = read_switch("TALLY_REPORT_AT_EXIT", has_file && !while_running);
    if (!while_running && !schedule->at_exit)
        return;
    if (has_file)
        schedule->path = memcpy(settings->path, file.text, strlen(file.text) + 1);
    else
        tally_complain_of_reports(
            "TALLY_REPORT_FILE must be set to a path, such as tally.txt or /dev/stderr");
}

void tally_settings_read(struct settings *settings)
{
    const locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
    const locale_t before = uselocale(plain);
    settings->sample_rate = read_sample_rate();
    read_schedule(settings);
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
