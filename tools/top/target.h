/* Finding tally in a process or a core. */
#ifndef TALLY_TOP_TARGET_H
#define TALLY_TOP_TARGET_H

#include "image.h"

#include "inspect/beacon.h"

/* An id is never reused, so unlike a pointer to a target it is safe to keep while targets come and
 * go. */
typedef uint64_t target_id;
enum { NO_TARGET };

/* A target is one copy of the library in an image. A process has several if its plugins each link
 * their own. */
struct target {
    target_id id;
    struct image *image;
    unsigned copy;        /* which of the image's copies this is, from 1 */
    struct beacon beacon; /* copied unchanged, so its pointers are addresses in the image */
};

struct targets {
    struct target *items; /* by id, so those of one image lie together */
    size_t count;
    target_id latest_id;
};

enum search_result { HAS_TALLY, HAS_NO_TALLY, IS_UNREADABLE };

/* Adds every readable copy of tally in the image, and takes ownership of the image. Complains
 * unless it returns HAS_TALLY. */
enum search_result targets_add(struct targets *targets, struct image *image);

/* NULL if there is no such target. */
const struct target *targets_find(const struct targets *targets, target_id id);

/* Given the first target of an image, removes all of that image's targets and closes it. Ignores
 * NO_TARGET. */
void targets_remove(struct targets *targets, target_id first);

void targets_free(struct targets *targets);

/* False once the process has ended or has called exec. */
bool target_is_alive(const struct target *target);

#endif
