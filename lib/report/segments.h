/* The executable segments of the program and its libraries, which pprof needs to name addresses. */
#ifndef TALLY_LIB_REPORT_SEGMENTS_H
#define TALLY_LIB_REPORT_SEGMENTS_H

#include "format/source.h"

struct segments {
    struct segment *items; /* the program's own come first */
    size_t count;
};

/* False for lack of memory. Either way, free them afterwards. */
bool tally_segments_find(struct segments *segments);
void tally_segments_free(struct segments *segments);

#endif
