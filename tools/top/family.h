/* A family, in tally-top, is the processes named on the command line and their children. (It has
 * nothing to do with a family of tables.) This module adds and removes targets as those processes
 * start, exec and end. */
#ifndef TALLY_TOP_FAMILY_H
#define TALLY_TOP_FAMILY_H

#include "messages.h"
#include "proc.h"
#include "target.h"

struct member {
    pid_t pid;
    bool is_named; /* on the command line, rather than found as a child */
    struct proc_identity identity;
    uint64_t changed_at; /* when it was first seen, or was seen to exec or end */

    /* From the last search for tally in it. */
    enum search_result result;
    struct complaint complaint; /* the reason, if `result` is not HAS_TALLY */
    uint64_t next_search;
    /* The first copy of tally in the process, or NO_TARGET. A child has none unless it is
     * followed. */
    target_id target;
};

struct family {
    struct targets targets;
    /* Whether to follow all descendants. A change takes effect at the next refresh. */
    bool follows_children;
    struct member *members;
    size_t member_count;
};

/* Complains and returns false if the process cannot be opened. Adding it again has no effect. */
bool family_add(struct family *family, pid_t pid);

/* Looks for new children, execs and exits, and prints no errors. A process that has ended keeps its
 * targets, unless it is a child and MOST_ENDED_CHILDREN others with targets have ended since. */
void family_refresh(struct family *family);

/* Whether the member is running and the user would expect to see its tables, but it cannot be read
 * or has no tally. */
bool family_misses(const struct family *family, const struct member *member);

/* Complains of each member for which family_misses() is true, and of each named process that ended
 * before tally was found in it. Returns false if there is any. */
bool family_explain(const struct family *family);

/* The number of running children that have tally and are not followed. */
size_t family_unfollowed(const struct family *family);

void family_free(struct family *family);

#endif
