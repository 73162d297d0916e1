/* The processes that were named, and their children, as they start, exec and end. It keeps the
 * targets in step with them. */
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
    struct complaint complaint; /* unless that is HAS_TALLY */
    uint64_t next_search;
    target_id target; /* its first, or NO_TARGET. A child has none unless it is followed. */
};

struct family {
    struct targets targets;
    bool follows_children; /* and theirs in turn. A change takes effect at the next refresh. */
    struct member *members;
    size_t member_count;
};

/* Complains and returns false if the process cannot be opened. A repeat adds nothing. */
bool family_add(struct family *family, pid_t pid);

/* Complains of nothing. A process that has ended keeps its targets, unless it is a child and
 * several more have ended since. */
void family_refresh(struct family *family);

/* Whether it is running, and the user would expect tables of it that cannot be shown. */
bool family_misses(const struct family *family, const struct member *member);

/* Complains of each such member, and returns false if there is one. */
bool family_explain(const struct family *family);

/* Running children that have tally and are not followed. */
size_t family_unfollowed(const struct family *family);

void family_free(struct family *family);

#endif
