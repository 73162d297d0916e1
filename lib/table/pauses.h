/* Timing pauses, for histograms and for the program's function. */
#ifndef TALLY_LIB_TABLE_PAUSES_H
#define TALLY_LIB_TABLE_PAUSES_H

#include <stdatomic.h>
#include <tally/tracking.h>

/* A tally_histogram that threads add to at once. All zeros is empty. */
struct pause_histogram {
    _Atomic uint64_t count, sum, max, inverted_min;
    _Atomic(_Atomic uint64_t *) buckets; /* allocated on first use */
};

void tally_pause_histogram_read(const struct pause_histogram *live, tally_histogram *out);

extern struct pause_histogram tally_throttling, tally_grace_periods;

/* The time; or 0, without reading the clock, if nobody wants this table's pauses timed. */
uint64_t tally_pause_clock(const tally_table *table);

/* Records a pause, unless `began` is 0. It may call the program, so no lock may be held. `table` is
 * NULL for the kinds that belong to the process. */
void tally_pause_end(tally_pause_kind kind, const tally_table *table, uint64_t began);

/* Nanoseconds of resizing that the thread has done in its current call. */
extern _Thread_local uint64_t tally_resize_share;

/* Records that as one pause, on the same terms. */
void tally_pause_end_share(const tally_table *table);

#endif
