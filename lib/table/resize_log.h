/* Who spent how long on a tracked table's resize.
 *
 * The resize and the profile each hold a reference to the log, since either may be the first to go.
 * Every `began` is from tally_pause_clock(), and a call does nothing if it is 0. The time since
 * also goes to the thread's tally_resize_time. */
#ifndef TALLY_LIB_TABLE_RESIZE_LOG_H
#define TALLY_LIB_TABLE_RESIZE_LOG_H

#include "table/profile.h"

/* The part of a resize that belongs here. All zeros to begin with. */
struct resize_notes {
    struct resize_log *log; /* NULL if the table is untracked or short of memory */
    _Atomic uint64_t entries;
};

struct resize_plan {
    tally_cause cause;
    uint64_t from_buckets, to_buckets, chunks;
};

/* Room for threads that start during the resize. Any more than that share the last place. */
enum { LATE_WORKERS = 4, MOST_WORKERS = 256 };

struct resize_worker {
    _Atomic uint64_t thread; /* its number plus 1, or 0 while the place is free */
    _Atomic uint64_t start, end;
    _Atomic uint64_t phases[TALLY_PHASES];
    _Atomic uint64_t chunks, entries;
};

struct resize_log {
    struct resize_plan plan;
    uint64_t began;
    _Atomic uint64_t switched, readers_gone, ended;
    _Atomic uint32_t references;
    uint32_t places;
    struct resize_worker workers[];
};

static inline size_t resize_log_bytes(uint64_t places)
{
    return sizeof(struct resize_log) + places * sizeof(struct resize_worker);
}

/* Before the resize is published. */
void tally_note_allocated(struct resize_notes *notes, const tally_table *table,
                          struct resize_plan plan, uint64_t began);

/* In a read section. */
void tally_note_moved(struct resize_notes *notes, uint64_t entries, bool whole_chunk,
                      uint64_t began);
void tally_note_pages_released(struct resize_notes *notes, uint64_t began);
void tally_note_switched(struct resize_notes *notes, const tally_table *table);

/* Around freeing the old array, when the table may be gone. The second gives up the log. */
void tally_note_readers_gone(struct resize_notes *notes);
void tally_note_freed(struct resize_notes *notes);

/* Accepts NULL. */
void tally_resize_log_release(struct resize_log *log);

/* Fills in the counts of resizes and the recent ones. */
void tally_resize_logs_read(struct profile *profile, uint64_t now, tally_snapshot *out);

#endif
