/* Finding tally in a process or a core. */
#ifndef TALLY_TOP_TARGET_H
#define TALLY_TOP_TARGET_H

#include "image.h"

#include "inspect/beacon.h"

/* One copy of the library. A process has several if its plugins each link their own. */
struct target {
    struct image *image;
    unsigned copy;        /* from 1 */
    struct beacon beacon; /* as it is there, so its pointers are that process's */
};

struct targets {
    struct target *items; /* those of one image lie together */
    size_t count;
};

/* Adds every copy of tally in the image, and takes the image. Complains and returns false if there
 * is none, or any that cannot be read. An image of a process that is there already adds nothing. */
bool targets_add(struct targets *targets, struct image *image);

void targets_free(struct targets *targets);

/* False once the process has ended or has become another program. */
bool target_is_alive(const struct target *target);

#endif
