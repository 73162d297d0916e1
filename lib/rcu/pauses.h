/* Recording a pause: in a histogram, and by calling the function given to tally_on_pause(). */
#ifndef TALLY_LIB_RCU_PAUSES_H
#define TALLY_LIB_RCU_PAUSES_H

#include <stdatomic.h>
#include <tally/tracking.h>

typedef _Atomic uint64_t pause_buckets[TALLY_HISTOGRAM_BUCKETS];

/* A tally_histogram that threads add to at once. All zeros is empty. */
struct pause_histogram {
    _Atomic uint64_t count, sum, max;
    _Atomic uint64_t inverted_min;       /* ~min, so that it starts at 0 and only rises */
    _Atomic(_Atomic uint64_t *) buckets; /* a pause_buckets, or NULL to do without */
};

void tally_pause_histogram_read(const struct pause_histogram *live, tally_histogram *out);

/* NULL stops it. */
void tally_pause_listen(double seconds, tally_pause_fn *function, void *context);
bool tally_pause_has_listener(void);

/* It may call the program, so no lock may be held. The histogram may be NULL, and so may the table
 * and its name, which are only passed on. */
void tally_pause_record(struct pause_histogram *histogram, tally_pause_kind kind,
                        const tally_table *table, const char *name, uint64_t nanoseconds);

#endif
