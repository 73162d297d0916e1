/* Where a format gets its snapshots, from one process or several. It never sees a table, and it
 * assumes nothing about the process in which it runs.
 *
 * A string may hold any bytes. The rest is trusted: each enum and count in a snapshot must be in
 * range, each real number finite, and each array of characters terminated. */
#ifndef TALLY_STATS_FORMAT_SOURCE_H
#define TALLY_STATS_FORMAT_SOURCE_H

#include <tally/tracking.h>
#include <time.h>

/* Executable pages of a program or a library, from which pprof can name addresses. */
struct segment {
    uint64_t start, limit, file_offset;
    char *path;
    char build_id[2 * 32 + 1]; /* in hexadecimal; empty without one */
};

struct frame {
    const char *function, *file; /* `file` may be empty */
    int line;
};

struct process_source {
    uint64_t pid;
    const char *program;
    const char *version; /* of its tally */
    time_t time;         /* when the figures were true */

    /* Prometheus's `process` label, which must differ between processes. NULL stands for the pid,
     * and an empty string for no label. */
    const char *label;

    const tally_process_snapshot *snapshot;

    /* Shows the tables to `visit`, one at a time so that a million need no more memory than one,
     * until it returns false. Returns TALLY_OK either way, or TALLY_NO_MEMORY. A detailed text
     * report calls it twice. */
    tally_status (*each)(const void *context, tally_snapshot_visit_fn *visit, void *visit_context);
    const void *context;

    /* The rest is for pprof, and may be left out. The program's own segments come first. */
    const struct segment *segments;
    size_t segment_count;

    /* Names the code at an address, or returns false to leave that to pprof. The strings need last
     * only until the next call. */
    bool (*name_frame)(const void *context, uint64_t address, struct frame *out);
};

struct snapshot_source {
    const struct process_source *processes;
    size_t process_count; /* at least 1 */

    bool one_table; /* the report is on a table that was asked for, and not on all there are */
    bool detailed;  /* TALLY_DETAILED was asked for */
};

/* Returns false for lack of memory. */
typedef bool render_fn(const struct process_source *process, const tally_snapshot *table,
                       void *context);

/* Shows every table of every process to `render`. Returns TALLY_OK or TALLY_NO_MEMORY. */
tally_status tally_source_render(const struct snapshot_source *source, render_fn *render,
                                 void *context);

/* In UTC, such as 2026-03-01T12:00:00Z. */
struct timestamp {
    char text[40];
};

struct timestamp tally_source_timestamp(const struct process_source *process);

#endif
