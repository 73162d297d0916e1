/* Moving chains from one array to its successor.
 *
 * Both arrays keep hashes in order, so if g divides both sizes, each g-th of the old array maps
 * onto one g-th of the new and onto nothing else. Such a piece is a group. Its old chains are
 * locked together; its new ones are built with no lock, since nobody can reach them yet; and only
 * then are the old ones marked moved. So a group that cannot be finished is simply unlocked. */
#ifndef TALLY_LIB_RESIZE_REHASH_H
#define TALLY_LIB_RESIZE_REHASH_H

#include "storage/array.h"

/* What came of a try at moving a resize along. */
enum progress {
    NOTHING_DUE,   /* no resize is running, and none was started */
    BLOCKED,       /* other threads hold the chunks that are left, or a chain's lock */
    OUT_OF_MEMORY, /* for overflow buckets */
    ADVANCED,
    FINISHED, /* the resize lock has just been released, so another resize may be due */
};

struct rehash {
    struct array *from, *to;
    uint64_t seed;
    uint64_t groups;
    uint64_t from_heads, to_heads; /* in each group */
    bool to_is_reset;              /* otherwise each group resets its own new heads */
};

struct rehash tally_rehash_plan(struct array *from, struct array *to, uint64_t seed);

/* Moves those groups of a range that are not moved yet, and adds their entries to *moved. Returns
 * ADVANCED if it moved them all, or else stops with BLOCKED or OUT_OF_MEMORY. */
enum progress tally_rehash_groups(const struct rehash *rehash, uint64_t first, uint64_t end,
                                  uint64_t *moved);

#endif
