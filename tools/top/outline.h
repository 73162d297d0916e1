/* The lines of the list: the monitor's rows, filtered, grouped and sorted. Nothing here draws. */
#ifndef TALLY_TOP_OUTLINE_H
#define TALLY_TOP_OUTLINE_H

#include "monitor.h"

enum order { BY_MEMORY, BY_ACTIVITY, BY_WAITING, BY_ENTRIES, BY_FINDINGS, BY_NAME, ORDERS };

/* Two or more tables with one label, in any of the processes, make a group. Tables of processes
 * that have ended are grouped apart from those of running ones. */
enum line_role { LONE_TABLE, CLOSED_GROUP, OPEN_GROUP, TABLE_IN_GROUP };

struct line {
    enum line_role role;
    const struct row *row; /* for a group, the row of its first table */
    struct row_figures figures;
    uint64_t tables;  /* how many are in a group; a sampled table counts as its weight */
    bool is_estimate; /* `tables` and the figures include a weight above 1 */
    bool mixes_processes, mixes_kinds;
};

struct outline {
    enum order order;
    char filter[128]; /* part of a label or of a finding's name, in either case, or a process id */
    char **open_labels;
    size_t open_count;

    /* Valid until the monitor is refreshed. */
    struct line *lines;
    size_t count;
    size_t matches; /* rows that pass the filter */
};

static inline bool line_is_group(const struct line *line)
{
    return line->role == CLOSED_GROUP || line->role == OPEN_GROUP;
}

/* Adds a row to a group's line, or to any other total. */
void line_include(struct line *sum, const struct row *row);

/* Such as "weak hash, oversized". */
struct fault_names {
    char text[256];
};

struct fault_names names_of_faults(fault_set faults);

/* Makes the lines afresh. */
void outline_arrange(struct outline *outline, const struct monitor *monitor);

/* The change takes effect at the next outline_arrange(). */
void outline_set_open(struct outline *outline, const char *label, bool is_open);

void outline_free(struct outline *outline);

#endif
