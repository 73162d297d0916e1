/* Reports on live tables, for people and for programs. docs/reports.md describes the formats, and
 * the environment variables that ask for reports with no change to the program. */
#ifndef TALLY_REPORT_H
#define TALLY_REPORT_H

#include <stdio.h>
#include <tally/snapshot.h>

typedef enum tally_format {
    TALLY_TEXT,       /* for a person */
    TALLY_JSON,       /* for scripts */
    TALLY_PROMETHEUS, /* the text exposition format, with tables of one name merged */
    TALLY_PPROF       /* a profile of capacity by creation stack */
} tally_format;

/* Writes a report on a table, or for NULL on every tracked table, and flushes the stream. It holds
 * up no other call. Returns TALLY_OK, TALLY_INVALID, TALLY_NO_MEMORY, TALLY_IO_ERROR, or
 * TALLY_UNSUPPORTED for a format that this build leaves out. */
TALLY_API tally_status tally_report(const tally_table *table, tally_format format, FILE *stream);

/* The same with any of TALLY_EXACT, TALLY_DETAILED and TALLY_ENDED. Prometheus counters always
 * include freed tables. */
TALLY_API tally_status tally_report_with(const tally_table *table, tally_format format,
                                         unsigned flags, FILE *stream);

/* The same, replacing a file in one step: a reader sees the old report or the new, and a failure
 * leaves the old. A device, a pipe or the program's own output is appended to instead. */
TALLY_API tally_status tally_report_to_file(const tally_table *table, tally_format format,
                                            unsigned flags, const char *path);

typedef struct tally_schedule {
    const char *path; /* copied; %p stands for the process id, and %% for % */
    tally_format format;
    unsigned flags;
    /* When to report: at least one of these. */
    int signal;      /* one that the program does not handle itself */
    double interval; /* in seconds, from 0.001 up */
    bool at_exit;    /* this report has TALLY_ENDED too */
} tally_schedule;

/* Has reports on every tracked table written to a file from now on, in place of any earlier
 * schedule. NULL stops them. A signal or an interval takes a thread, and is TALLY_UNSUPPORTED after
 * tally_set_helper_thread(false). A report that fails gets a line on stderr, once until one
 * succeeds.
 *
 * The child of a fork keeps the schedule, with a thread of its own. Without %p in the path it
 * writes only once its parent has ended, as a daemon's does, and only one such child takes over.
 *
 * Returns TALLY_OK, or with the schedule unchanged TALLY_INVALID, TALLY_UNSUPPORTED,
 * TALLY_NO_MEMORY, or TALLY_IO_ERROR if a relative path cannot be made absolute. */
#define tally_report_schedule(...) \
    tally_report_schedule_sized((__VA_ARGS__), sizeof(tally_schedule))
TALLY_API tally_status tally_report_schedule_sized(const tally_schedule *schedule, size_t size);

#endif
