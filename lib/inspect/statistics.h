/* Filling tally_statistics from a table. */
#ifndef TALLY_LIB_INSPECT_STATISTICS_H
#define TALLY_LIB_INSPECT_STATISTICS_H

#include "model/diagnosis.h"
#include "storage/chain.h"

#include <tally/statistics.h>

/* An observer is whoever takes statistics or a snapshot: a thread of the table's own process, or
 * tally-top.
 *
 * tally-top copies a table's header, and all the small things that it points to, into a replica
 * that the code in this folder reads like any table (tools/top/replica.c). Only buckets are too
 * many to copy. So that code must reach buckets, the clock and the process's secret only through
 * this. */
struct observer {
    uint64_t now;
    const struct secret *checksum_secret;

    /* As tally_chain_first_words(). */
    size_t (*read_chain)(const struct array *array, uint64_t index, uint64_t *out, size_t room);

    /* Hints that the first chain will be read soon, and the second later. Either may not exist. */
    void (*look_ahead)(const struct array *array, uint64_t soon, uint64_t later);

    enum prospect prospect; /* whether the process is exiting */
};

/* For the calling thread's observer. The report at exit sets it to GETS_NO_MORE. */
extern INTERNAL THREAD_LOCAL enum prospect tally_own_prospect;

/* An observer in this process, at this moment. */
struct observer tally_own_observer(void);

/* Reads the chain that has this hash, in *array or, if it has moved, in a successor. */
static inline size_t observe_chain(const struct observer *observer, const struct array **array,
                                   uint64_t hash, uint64_t *out, size_t room)
{
    size_t length;
    while ((length = observer->read_chain(*array, tally_part(hash, (*array)->size), out, room)) ==
           CHAIN_MOVED)
        *array = array_successor(*array);
    return length;
}

/* How many of a table's chains to examine. */
enum chain_effort { NO_CHAINS, SOME_CHAINS, ALL_CHAINS };

/* *out must be all zeros, and so must *previous if there was none. */
tally_status tally_statistics_fill(const struct observer *observer, const tally_table *table,
                                   const tally_statistics *previous, enum chain_effort effort,
                                   tally_statistics *out);

#endif
