/* The processes that tally-top follows: those named on the command line, and their children. This
 * module adds and removes targets as they start, exec and end. */
#ifndef TALLY_TOP_FOLLOWED_H
#define TALLY_TOP_FOLLOWED_H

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

struct followed {
    struct targets targets;
    /* Whether to follow all descendants. A change takes effect at the next refresh. */
    bool follows_children;
    struct member *members;
    size_t member_count;
};

/* Complains and returns false if the process cannot be opened. Adding it again has no effect. */
bool followed_add(struct followed *followed, pid_t pid);

/* Looks for new children, execs and exits, and prints no errors. A process that has ended keeps its
 * targets, unless it is a child and MOST_ENDED_CHILDREN others with targets have ended since. */
void followed_refresh(struct followed *followed);

/* Whether the member is running and the user would expect to see its tables, but it cannot be read
 * or has no tally. */
bool followed_misses(const struct followed *followed, const struct member *member);

/* Complains of each member for which followed_misses() is true, and of each named process that
 * ended before tally was found in it. Returns false if there is any. */
bool followed_explain(const struct followed *followed);

/* The number of running children that have tally and are not followed. */
size_t followed_unfollowed(const struct followed *followed);

void followed_free(struct followed *followed);

#endif
