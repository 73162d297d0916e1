/* Who spent how long on a tracked table's resize.
 *
 * The resize and the profile each hold a reference to the log, since either may be the first to go.
 * Every `began` is from tally_pause_clock(), and a call does nothing if it is 0. The time since
 * also goes to the thread's tally_resize_share. */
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
void tally_resize_logs_read(struct profile *profile, tally_snapshot *out);

#endif
