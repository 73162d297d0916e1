/* The list of unfinished resizes, from which the helper takes up those that writers have left. */
#ifndef TALLY_LIB_RESIZE_PENDING_H
#define TALLY_LIB_RESIZE_PENDING_H

#include "rcu/helper.h"
#include "table/table.h"

/* The part of a resize that belongs here. Its owner sets the first three, and zeroes the rest. */
struct pending {
    tally_table *table;
    const _Atomic uint32_t *claims; /* advances as threads take up its chunks */
    /* In the child of a fork: whether no thread vanished with a chunk or a lock of it. */
    bool (*is_unattended)(const struct pending *pending);

    /* Under the list's lock. */
    struct cds_list_head node;
    uint64_t listed_at, next_look;
    uint32_t claims_seen;
    bool is_listed, is_neglected;
};

/* Both in a read section. */
void tally_pending_add(struct pending *pending);
void tally_pending_remove(struct pending *pending);

/* Keeps the helper from the table from now on. True if it may still be there, in a read section. */
bool tally_pending_close(tally_table *table);

/* The body of a job. `advance` does one chunk in a read section, and says if more may be done. */
uint64_t tally_pending_run(enum job_occasion occasion, bool (*advance)(tally_table *table));

#endif
