/* A libFuzzer target: the input, split at its NULs, gives the values of the TALLY_ variables. What
 * is read must be in range, and the same whatever the letter case and the white space around it. */
#include "fixtures.h"
#include "report/environment.h"

#include <ctype.h>
#include <signal.h>
#include <stdlib.h>

enum { LONGEST_INPUT = 1024 };

static const char *const names[] = {
    "TALLY_REPORT_FILE",   "TALLY_SAMPLE_RATE",    "TALLY_REPORT_SIGNAL", "TALLY_REPORT_INTERVAL",
    "TALLY_REPORT_FORMAT", "TALLY_REPORT_AT_EXIT", "TALLY_REPORT_EXACT",  "TALLY_REPORT_DETAILED",
};

/* With putenv(), since setenv() keeps every value that it has ever been given. */
static void read_from(const char *input, size_t size, bool untidy, struct settings *settings)
{
    static char variables[LENGTH(names)][LONGEST_INPUT + 64];
    for (size_t i = 0, at = 0; i < LENGTH(names); i++) {
        unsetenv(names[i]);
        if (at >= size)
            continue;
        const size_t length = strnlen(input + at, size - at);
        snprintf(variables[i], sizeof variables[i], "%s=%s%.*s%s", names[i], untidy ? " \t" : "",
                 (int)length, input + at, untidy ? " \r\n" : "");
        const bool is_path = i == 0;
        for (char *letter = variables[i]; untidy && !is_path && *letter; letter++)
            *letter = (char)toupper((unsigned char)*letter);
        require(putenv(variables[i]) == 0);
        at += length + 1;
    }
    tally_settings_read(settings);
}

static void require_in_range(const struct settings *settings)
{
    const tally_schedule *schedule = &settings->schedule;
    require(settings->sample_rate >= -1 && settings->sample_rate <= UINT32_MAX);
    require(schedule->format <= TALLY_PPROF);
    require(schedule->signal >= 0 && schedule->signal < NSIG);
    require(schedule->signal != SIGKILL && schedule->signal != SIGSTOP &&
            schedule->signal != SIGTERM);
    require(schedule->interval == 0 || (schedule->interval >= 0.001 && schedule->interval <= 1e9));
    if (schedule->path) {
        const bool is_stream = strcmp(schedule->path, "/dev/stdout") == 0 ||
                               strcmp(schedule->path, "/dev/stderr") == 0;
        require(*schedule->path &&
                (is_stream || strstr(getenv("TALLY_REPORT_FILE"), schedule->path)));
        require(schedule->signal != 0 || schedule->interval > 0 || schedule->at_exit);
    }
}

static void require_same(const tally_schedule *one, const tally_schedule *other)
{
    require(one->path && other->path ? strcmp(one->path, other->path) == 0
                                     : one->path == other->path);
    require(one->format == other->format && one->flags == other->flags);
    require(one->signal == other->signal && one->interval == other->interval);
    require(one->at_exit == other->at_exit);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    if (size > LONGEST_INPUT)
        return 0;
    struct settings clean;
    struct settings untidy;
    read_from((const char *)bytes, size, false, &clean);
    require_in_range(&clean);
    read_from((const char *)bytes, size, true, &untidy);
    require(clean.sample_rate == untidy.sample_rate);
    require_same(&clean.schedule, &untidy.schedule);
    return 0;
}
