#include "format/source.h"

#include <stdio.h>

struct rendering {
    render_fn *render;
    void *context;
    const struct process_source *process;
    bool succeeded;
};

static bool render_one(const tally_snapshot *snapshot, void *context)
{
    struct rendering *rendering = context;
    rendering->succeeded = rendering->render(rendering->process, snapshot, rendering->context);
    return rendering->succeeded;
}

tally_status tally_source_render(const struct snapshot_source *source, render_fn *render,
                                 void *context)
{
    for (size_t i = 0; i < source->process_count; i++) {
        const struct process_source *process = &source->processes[i];
        struct rendering rendering = {render, context, process, true};
        if (process->each(process->context, render_one, &rendering) != TALLY_OK ||
            !rendering.succeeded)
            return TALLY_NO_MEMORY;
    }
    return TALLY_OK;
}

static unsigned days_in(unsigned year, unsigned month)
{
    static const uint8_t days[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    const bool leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    return days[month] + (month == 1 && leap ? 1U : 0U);
}

/* Not with gmtime_r(). glibc's opens the time zone's file, and takes a lock that would stay held
 * in a child if the program forked during a report. */
struct timestamp tally_source_timestamp(const struct process_source *process)
{
    enum { DAY = 24 * 60 * 60 };
    struct timestamp timestamp = {"unknown"};
    if (process->time <= 0 || process->time / DAY > 1000000)
        return timestamp;
    const unsigned second = (unsigned)(process->time % DAY);
    unsigned day = (unsigned)(process->time / DAY), months = 1970 * 12;
    for (; day >= days_in(months / 12, months % 12); months++)
        day -= days_in(months / 12, months % 12);
    snprintf(timestamp.text, sizeof timestamp.text, "%u-%02u-%02uT%02u:%02u:%02uZ", months / 12,
             months % 12 + 1, day + 1, second / 3600, second / 60 % 60, second % 60);
    return timestamp;
}
