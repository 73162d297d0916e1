/* Memory that an entry owns outside its slot: a long string key, or a map's key and value. */
#ifndef TALLY_LIB_STORAGE_RECORD_H
#define TALLY_LIB_STORAGE_RECORD_H

#include "base/compiler.h"
#include "storage/slabs.h"

#include <stdlib.h>

struct record {
    unsigned bytes : 31;  /* of the whole */
    unsigned is_cell : 1; /* from slabs.h, not malloc */
    char key[];
};

/* Slabs cost address space in megabytes, so only a large table uses them, and only if it can. */
enum { SLABS_FROM_HEADS = 2048 };

/* For a table of so many heads. NULL for lack of memory. */
static inline struct record *record_new(size_t bytes, uint64_t heads)
{
    struct record *cell =
        heads >= SLABS_FROM_HEADS && bytes <= LARGEST_FITTED_CELL ? tally_cell_new(bytes) : NULL;
    struct record *record = cell ? cell : malloc(bytes);
    if (record)
        *record = (struct record){.bytes = bytes & INT32_MAX, .is_cell = cell != NULL};
    return record;
}

static inline void record_free(struct record *record)
{
    if (record->is_cell)
        tally_cell_free(record);
    else
        free(record);
}

#endif
