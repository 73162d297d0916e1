/* Dating events that may be too frequent for each to read even the coarse clock. While events are
 * rare every one does. While the clock stands still between looks, ever more are skipped. */
#ifndef TALLY_LIB_BASE_PACE_H
#define TALLY_LIB_BASE_PACE_H

#include "base/wait.h"

/* So this many go undated, at most, when a burst ends. */
enum { MOST_SKIPPED = 63 };

/* One thread's. All zeros to begin with. */
struct pace {
    uint32_t seen; /* the low half of the time at the last look */
    uint8_t skips; /* events between that look and the next */
    int8_t left;   /* of those, still to come */
};

/* Counts an event, and says whether it is to look. */
static inline bool pace_is_due(struct pace *pace)
{
    return --pace->left < 0;
}

/* Returns the coarse time. */
static inline uint64_t pace_look(struct pace *pace)
{
    const uint64_t now = tally_coarse_now();
    pace->skips =
        (uint32_t)now == pace->seen ? (uint8_t)min_u64(2U * pace->skips + 1, MOST_SKIPPED) : 0;
    pace->left = (int8_t)pace->skips;
    pace->seen = (uint32_t)now;
    return now;
}

#endif
