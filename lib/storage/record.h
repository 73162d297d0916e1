/* Memory that an entry owns outside its slot: a long string key, or a map's large entry. A record
 * is aligned to 8, and may be moved: see resize/compaction.h. */
#ifndef TALLY_LIB_STORAGE_RECORD_H
#define TALLY_LIB_STORAGE_RECORD_H

#include "base/compiler.h"
#include "rcu/backlog.h"
#include "storage/slabs.h"

#include <stdlib.h>
#include <string.h>

struct record {
    unsigned bytes : 31;  /* including this header */
    unsigned is_cell : 1; /* it is from slabs.h, not from malloc */
    char key[];
};

/* NULL for lack of memory. */
struct record *tally_record_new(size_t bytes);

static inline void record_free(struct record *record)
{
    if (record->is_cell)
        tally_cell_free(record, record->bytes);
    else
        free(record);
}

/* A release function. The context holds the record's size, so that it need not read the record. */
void tally_record_release_cell(void *record, void *context);

/* What to retire in order to free it later. */
static inline struct retired record_retirement(struct record *record)
{
    return record->is_cell ? (struct retired){tally_record_release_cell, record,
                                              as_pointer(RELEASE_DOES_NOT_TOUCH | record->bytes)}
                           : (struct retired){tally_release_with_free, record, NULL};
}

#endif
