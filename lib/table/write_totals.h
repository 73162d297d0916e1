/* A table's write statistics, summed over all threads. */
#ifndef TALLY_LIB_TABLE_WRITE_TOTALS_H
#define TALLY_LIB_TABLE_WRITE_TOTALS_H

#include "table/table.h"

enum { DEEP_HASHES = 4 };

struct write_totals {
    uint64_t ones, zeros, checksum, headroom;
    uint64_t collisions, refusals;
    uint64_t deep_hashes[DEEP_HASHES];
    unsigned deep_count;
    uint64_t stripes; /* that belong to threads */
};

struct write_totals tally_write_totals(const tally_table *table);

#endif
