/* One resize, from allocating the new array to retiring the old.
 *
 * The groups of resize/rehash.h are dealt out in chunks, in order, to whichever threads come to
 * help. A chunk that cannot be moved now is given back for a later try. The thread that completes
 * the last chunk points the table at the new array.
 *
 * The survey before a shrink is shared out in the same way, as a resize with no new array whose
 * chunks only read. So no one call has to survey a large array.
 *
 * The "resize lock" is the table's `resizing` flag. The thread that starts a resize takes it, and
 * the one that ends the resize releases it. */
#ifndef TALLY_LIB_RESIZE_MIGRATION_H
#define TALLY_LIB_RESIZE_MIGRATION_H

#include "rcu/retire.h"
#include "resize/background.h"
#include "resize/rehash.h"
#include "table/resize_log.h"
#include "table/table.h"

struct resize {
    struct bundle_of_one retirement; /* first, as tally_retire_block() needs */
    struct rehash rehash;            /* of a survey: no `to`, and a group for each head */
    tally_table *table;
    uint64_t chunk_groups;
    uint32_t chunks;
    struct resize_notes notes;

    /* For the helper: see resize.c. Once the resize is published, under tally_background_lock(). */
    struct work_item work;
    uint64_t began;      /* a barrier finishes only older resizes; 0 counts as oldest */
    uint64_t last_check; /* when the helper last compared `claims` with `claims_seen` */
    uint32_t claims_seen;
    bool is_neglected; /* writers are claiming few chunks, so the helper takes over */

    _Atomic uint32_t claims;    /* the first chunk that has never been claimed */
    _Atomic uint32_t watermark; /* the first chunk that is not done */
    _Atomic int32_t given_back; /* chunks below `claims` that are waiting again */
    _Atomic uint32_t factor;  /* of a survey: the most that every chunk so far lets it shrink by */
    _Atomic uint8_t states[]; /* an enum chunk_state for each chunk */
};

/* The resizes that needed more work after their first chunk. */
extern INTERNAL struct worklist tally_unfinished_resizes;

static inline struct resize *array_resize(const struct array *array)
{
    return atomic_load_explicit(&array->resize, memory_order_acquire);
}

/* With the resize lock held. Publishes a resize whose first chunk the caller must then move with
 * tally_migration_begin(). If this fails, the caller still has the lock. */
tally_status tally_migration_prepare(tally_table *table, uint64_t size, tally_cause cause,
                                     struct resize **out);
enum progress tally_migration_begin(struct resize *resize);

/* With the resize lock held, which passes to the survey. Starts one, and does its first chunk. */
enum progress tally_migration_survey(tally_table *table);

/* Moves one chunk of the table's running resize. */
enum progress tally_migration_help(const tally_table *table);

/* Frees the array of a table that nobody uses, with its unfinished resize and any other arrays. */
void tally_migration_free_arrays(struct array *array);

#endif
