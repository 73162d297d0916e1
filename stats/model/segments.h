/* The executable segments of the program and its libraries, which pprof needs to name addresses. */
#ifndef TALLY_STATS_MODEL_SEGMENTS_H
#define TALLY_STATS_MODEL_SEGMENTS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct segment {
    uint64_t start, limit, file_offset;
    char *path;
    char build_id[2 * 32 + 1]; /* in hexadecimal; empty without one */
};

struct segments {
    struct segment *items; /* the program's own come first */
    size_t count;
};

/* False for lack of memory. Either way, free them afterwards. */
bool tally_segments_find(struct segments *segments);
void tally_segments_free(struct segments *segments);

#endif
