/* Finding tally in a process or a core. */
#ifndef TALLY_TOP_TARGET_H
#define TALLY_TOP_TARGET_H

#include "image.h"

#include "inspect/beacon.h"

/* Never used twice, so it is safe to keep while targets come and go, as a pointer is not. */
typedef uint64_t target_id;
enum { NO_TARGET };

/* One copy of the library. A process has several if its plugins each link their own. */
struct target {
    target_id id;
    struct image *image;
    unsigned copy;        /* from 1 */
    struct beacon beacon; /* as it is there, so its pointers are that process's */
};

struct targets {
    struct target *items; /* by id, so those of one image lie together */
    size_t count;
    target_id latest_id;
};

enum search_result { HAS_TALLY, HAS_NO_TALLY, IS_UNREADABLE };

/* Adds every copy of tally in the image that can be read, and takes the image. Complains unless it
 * returns HAS_TALLY. */
enum search_result targets_add(struct targets *targets, struct image *image);

/* NULL if there is no such target. */
const struct target *targets_find(const struct targets *targets, target_id id);

/* Given the first target of an image, removes them all and closes it. Ignores NO_TARGET. */
void targets_remove(struct targets *targets, target_id first);

void targets_free(struct targets *targets);

/* False once the process has ended or has become another program. */
bool target_is_alive(const struct target *target);

#endif
