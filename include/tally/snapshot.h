/* Every figure that a report shows, as plain structs. docs/statistics.md defines each.
 *
 * tally_snapshot and tally_process_snapshot may gain fields at their ends. The layout of the other
 * structs here changes only with the soname. Times are in seconds, except that histograms hold
 * nanoseconds. */
#ifndef TALLY_SNAPSHOT_H
#define TALLY_SNAPSHOT_H

#include <tally/histogram.h>
#include <tally/statistics.h>

/* ---- How calls ended ---- */

typedef enum tally_operation {
    TALLY_OP_GET, /* with acquire and each key of get_many */
    TALLY_OP_ADD,
    TALLY_OP_PUT,
    TALLY_OP_UPDATE,
    TALLY_OP_REMOVE, /* with steal */
    TALLY_OPERATIONS
} tally_operation;

typedef enum tally_outcome {
    TALLY_HIT_HEAD, /* the first three are for lookups, the rest for writes */
    TALLY_HIT_LINK,
    TALLY_MISSED,
    TALLY_ADDED,
    TALLY_PRESENT,
    TALLY_REPLACED,
    TALLY_REMOVED,
    TALLY_ABSENT,
    TALLY_FAILED,
    TALLY_OUTCOMES
} tally_outcome;

typedef struct tally_outcomes {
    uint64_t counts[TALLY_OPERATIONS][TALLY_OUTCOMES];
} tally_outcomes;

TALLY_API void tally_outcomes_merge(tally_outcomes *outcomes, const tally_outcomes *other);
TALLY_API uint64_t tally_outcomes_calls(const tally_outcomes *outcomes, tally_operation operation);

/* Of the operation's calls; 0 if there were none. */
TALLY_API double tally_outcomes_percent(const tally_outcomes *outcomes, tally_operation operation,
                                        tally_outcome outcome);

/* ---- Resizes ---- */

#define TALLY_RECENT_RESIZES 4
#define TALLY_LISTED_WORKERS 8

typedef enum tally_cause { TALLY_GROWTH, TALLY_SHRINKAGE, TALLY_RESERVATION } tally_cause;

typedef enum tally_phase {
    TALLY_PHASE_ALLOCATE,
    TALLY_PHASE_MOVE,
    TALLY_PHASE_WAIT, /* for readers to leave the old array */
    TALLY_PHASE_RELEASE,
    TALLY_PHASES
} tally_phase;

typedef struct tally_worker {
    uint64_t thread;             /* the library's number for it, from 0 */
    double start, end;           /* of its work, since the resize began */
    double phases[TALLY_PHASES]; /* 0 for a phase that it had no part in */
    uint64_t chunks, entries;    /* that it moved */
} tally_worker;

typedef struct tally_resize {
    tally_cause cause;
    bool finished; /* the old array has been released */
    uint64_t from_buckets, to_buckets;
    uint64_t chunks, entries; /* moved so far */
    double start;             /* the table's age when it began */
    double total;
    double other; /* `total` less the slowest worker's time in each phase; never negative */
    tally_number_seq phases[TALLY_PHASES]; /* a sample for each worker that took part */
    uint64_t worker_count;
    tally_worker workers[TALLY_LISTED_WORKERS]; /* the first to arrive */
} tally_resize;

/* ---- Diagnosis ---- */

#define TALLY_MOST_FINDINGS 6

typedef enum tally_fault {
    TALLY_WEAK_HASH,
    TALLY_OVERSIZED,
    TALLY_THRASHING,
    TALLY_CONTENDED_KEY,
    TALLY_AT_LIMIT,
    TALLY_THROTTLED,
    TALLY_STALLED_READER, /* this and the next belong to the process */
    TALLY_BLOCKED_RELEASE
} tally_fault;

typedef struct tally_finding {
    tally_fault fault;
    char evidence[252], remedy[192]; /* plain sentences */
} tally_finding;

typedef struct tally_diagnosis {
    uint32_t count;
    tally_finding findings[TALLY_MOST_FINDINGS];
} tally_diagnosis;

/* ---- The last ten seconds ---- */

/* An untracked table keeps no history. It has only the first three, and for its whole life. */
typedef struct tally_recent {
    double seconds; /* that these cover: 8 to 10, or less if tracking began later */
    uint64_t adds, removes;
    uint64_t writes;   /* calls other than lookups, at least */
    uint64_t refusals; /* new keys that a limit turned away for good */
    uint64_t collisions;
    uint64_t reversals; /* resizes in the other direction from the one before */
    uint64_t entries_moved;

    /* Times, summed over writers. */
    double active;               /* that those who waited were at work, waits included */
    double lock_wait;            /* for chains */
    double long_lock_wait;       /* the part of that in calls that waited for 250 ms or more */
    double hot_lock_wait;        /* and the part, in other calls, on a few hot chains */
    double throttled;            /* waiting for what they retired to be freed */
    double throttled_by_readers; /* the part of that for readers; the rest was for releases */
} tally_recent;

/* ---- One table ---- */

#define TALLY_STACK_DEPTH 32

/* Why a table is tracked. Only a sample stands for others besides itself. */
typedef enum tally_reason {
    TALLY_UNTRACKED,
    TALLY_NAMED,
    TALLY_SAMPLED,
    TALLY_LARGE,
    TALLY_TROUBLED /* writers waited, were refused or made a very long chain, or it thrashed */
} tally_reason;

typedef struct tally_snapshot {
    tally_statistics statistics;  /* with the rates of `recent` */
    uint64_t statistics_room[15]; /* what tally_statistics gains comes out of this */

    char name[TALLY_MAX_NAME_LENGTH + 1]; /* each of the three may be empty */
    char function[127], file[256];
    int line;
    tally_kind kind;
    tally_reason reason;
    bool tracked, resizing;
    bool ended;      /* the table has been freed, and this is how it was just before */
    uint64_t tables; /* 1, or how many freed tables this sums the counters of */
    uint64_t weight; /* how many tables those stand for */

    uint64_t max_entries, max_bytes; /* 0 for no limit */
    uint64_t capacity;               /* entries that fit before the table grows */
    uint64_t reserved;               /* entries that `capacity` or tally_reserve() keeps room for */
    uint64_t peak_entries;           /* an upper bound, since tracking began */
    uint64_t longest_bucket, total_probe_length, max_probe_length;
    /* Where slots hold the program's hash: from a sample of chains, entries that repeat a hash. */
    uint64_t hashes_examined, hashes_repeated, most_alike;
    uint64_t collisions;     /* times that a writer found its chain locked or changed */
    uint64_t hot_collisions; /* about how many of the recent ones were on a few hot chains */
    tally_recent recent;
    tally_outcomes outcomes;
    tally_diagnosis diagnosis;

    /* The rest is 0 unless the table is tracked. */
    uint64_t stuck_bits, checksum, max_reserve;
    uint64_t growths, shrinkages, reservations, entries_moved;
    uint64_t resize_count;
    tally_resize resizes[TALLY_RECENT_RESIZES]; /* newest first */
    tally_histogram resize_pauses, lock_waits;
    double lock_wait, throttled;        /* as in `recent`, but in all */
    uint64_t stack_depth;               /* 0 if tracking began after the table was made */
    uintptr_t stack[TALLY_STACK_DEPTH]; /* return addresses at creation, innermost first */
} tally_snapshot;

/* Flags for snapshots and reports. */
enum {
    TALLY_EXACT = 1,    /* walk every bucket, even of a table with more than 4096 */
    TALLY_DETAILED = 2, /* in text, show every table, and each recent resize with its workers */
    TALLY_ENDED = 4     /* with all tracked tables, also those freed, summed by name or origin */
};

/* Fills *out for any table, holding up no other call. Returns TALLY_OK, TALLY_INVALID, or
 * TALLY_BUSY as tally_statistics_get() does. */
#define tally_snapshot_get(table, flags, out) \
    tally_snapshot_get_sized(table, flags, out, sizeof(tally_snapshot))
TALLY_API tally_status tally_snapshot_get_sized(const tally_table *table, unsigned flags,
                                                tally_snapshot *out, size_t size);

/* ---- What belongs to no one table ---- */

/* The thread that has held up freeing for longest in some way. All zeros if none is doing so. */
typedef struct tally_stall {
    double seconds;
    uint64_t thread_id;   /* the kernel's, as top and gdb show it */
    char thread_name[16]; /* may be empty */
} tally_stall;

typedef struct tally_process_snapshot {
    uint64_t tracked_tables, sample_rate, dropped_samples;
    uint64_t backlog_items, backlog_bytes; /* retired, and waiting to be freed */
    double backlog_age;                    /* of the oldest item, at most */
    double grace_period_age;               /* of the one that is running, or 0 */
    tally_stall reader;  /* in a read section that a grace period is waiting for */
    tally_stall release; /* in one call of a release function or a deferred one */
    tally_histogram throttling, grace_periods;
    tally_diagnosis diagnosis;
    uint64_t spare_bytes; /* that the allocator of long keys holds, and no table counts */
    /* The latest of each kind that reached 250 ms in the last ten seconds, over or not. */
    tally_stall recent_reader, recent_release;
} tally_process_snapshot;

#define tally_process_snapshot_get(out) \
    tally_process_snapshot_get_sized(out, sizeof(tally_process_snapshot))
TALLY_API void tally_process_snapshot_get_sized(tally_process_snapshot *out, size_t size);

#endif
