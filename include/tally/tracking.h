/* Tracked tables, and being told of pauses.
 *
 * Every named table is tracked, and so is a random sample of the rest, and any that reaches 1 MiB
 * or runs into trouble. A tracked table also keeps its last ten seconds, recent resizes and pause
 * histograms, and is in the report on all tables.
 *
 * The functions set here run with no lock held, on several threads at once, and may make any call
 * but tally_barrier(). One that has just been replaced may still be running on another thread. */
#ifndef TALLY_TRACKING_H
#define TALLY_TRACKING_H

#include <tally/snapshot.h>

/* Samples one unnamed table in `rate` from now on: 1024 at first, and none for 0. Another thread
 * takes up a new rate within its next 64 tables. */
TALLY_API void tally_set_sample_rate(uint32_t rate);

/* While this many samples are alive, 2^20 at first, further ones are counted as dropped. */
TALLY_API void tally_set_sample_limit(size_t limit);

/* The snapshot lasts until the function returns. */
typedef bool tally_snapshot_visit_fn(const tally_snapshot *snapshot, void *context);
typedef void tally_end_fn(const tally_snapshot *snapshot, void *context);

/* Visits the tables that are tracked when the call begins, oldest first, until `visit` returns
 * false. Any thread may make and free tables meanwhile. Returns TALLY_OK, TALLY_INVALID or
 * TALLY_NO_MEMORY. */
TALLY_API tally_status tally_each_tracked(unsigned flags, tally_snapshot_visit_fn *visit,
                                          void *context);

/* Has tally_free() call `function` with each tracked table's last snapshot. NULL stops that. */
TALLY_API void tally_on_end(tally_end_fn *function, void *context);

typedef enum tally_pause_kind {
    TALLY_PAUSE_RESIZE,      /* a call's work on a resize */
    TALLY_PAUSE_LOCK,        /* a writer's wait for a chain, if it outlasts the first spins */
    TALLY_PAUSE_THROTTLE,    /* a wait for a full backlog to be released */
    TALLY_PAUSE_GRACE_PERIOD /* a wait for readers, told by the thread that saw it end */
} tally_pause_kind;

typedef struct tally_pause {
    tally_pause_kind kind;
    double seconds;
    const tally_table *table; /* NULL for the last two kinds */
    const char *name;         /* the table's, or NULL */
} tally_pause;

typedef void tally_pause_fn(const tally_pause *pause, void *context);

/* Has a thread that pauses for `seconds` or more, on any table, call `function` as the pause ends.
 * That may be inside a read section, so keep it short. Pauses of the function's own calls are not
 * passed to it. NULL stops it. Returns TALLY_OK, or TALLY_INVALID unless `seconds` >= 0. */
TALLY_API tally_status tally_on_pause(double seconds, tally_pause_fn *function, void *context);

#endif
