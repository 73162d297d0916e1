/* One resize, from allocating the new array to retiring the old.
 *
 * The groups of resize/rehash.h are dealt out in chunks, in order, to whichever threads come to
 * help. A chunk that cannot be moved now is given back for a later try. The thread that completes
 * the last chunk switches the table over.
 *
 * The survey before a shrink is shared out in the same way, as a resize with no new array whose
 * chunks only read. So no call surveys a large array alone, and the helper finishes the rest. */
#ifndef TALLY_LIB_RESIZE_MIGRATION_H
#define TALLY_LIB_RESIZE_MIGRATION_H

#include "rcu/retire.h"
#include "resize/pending.h"
#include "resize/rehash.h"
#include "table/resize_log.h"
#include "table/table.h"

struct resize {
    struct batch_of_one retirement; /* first, as tally_retire_block() needs */
    struct rehash rehash;           /* of a survey: no `to`, and a group for each head */
    tally_table *table;
    uint64_t deposit; /* see tally_plan_deposit() */
    uint64_t chunk_groups;
    uint32_t chunks;
    struct resize_notes notes;
    struct pending pending;

    _Atomic uint32_t claims;    /* the first chunk that has never been claimed */
    _Atomic uint32_t watermark; /* the first chunk that is not done */
    _Atomic int32_t given_back; /* chunks below `claims` that are waiting again */
    _Atomic uint32_t factor;    /* of a survey: the least that any chunk has allowed */
    _Atomic uint8_t states[];
};

enum progress {
    NOTHING_DUE,
    STUCK,   /* all that is left is in other threads' hands */
    STARVED, /* of memory for overflow buckets */
    ADVANCED,
    FINISHED,
};

static inline struct resize *array_resize(const struct array *array)
{
    return atomic_load_explicit(&array->resize, memory_order_acquire);
}

/* With the resize lock held, which the resize then keeps. Publishes a resize whose first chunk is
 * the caller's, to be moved with tally_migration_begin(). */
tally_status tally_migration_prepare(tally_table *table, uint64_t size, tally_cause cause,
                                     struct resize **out);
enum progress tally_migration_begin(struct resize *resize);

/* With the resize lock held, which it gives up or passes to the survey. Does the first chunk. */
enum progress tally_migration_survey(tally_table *table);

/* Moves one chunk of the table's running resize. */
enum progress tally_migration_help(const tally_table *table);

/* Frees the array of a table that nobody uses, with its unfinished resize and any other arrays. */
void tally_migration_free_arrays(struct array *array);

/* For a table that is being freed: keeps the helper from it from now on. True if the helper may
 * still be there, in a read section. */
bool tally_migration_close(tally_table *table);

#endif
