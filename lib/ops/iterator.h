/* Shows a walk's entries to the program, for loops, each, scan and remove_if.
 *
 * A walk goes in steps, and each step copies many entries in one read section. The copies are shown
 * as they are until the thread writes to the table, is due to be throttled or begins another walk,
 * or until a grace period has to wait for a reader. From then on the iterator is *checking*: before
 * each further entry of the step it closes and reopens the section, and looks the entry up again.
 * The copies still decide which entries are visited, so each is visited once. A write to the entry
 * that was shown last, which is the commonest kind, does not start checking.
 *
 * A pointer that was copied in an earlier section may dangle, so an entry with an object or a
 * record is looked up by its hash alone. That cannot tell apart *twins*, which are entries with the
 * same hash. So when checking begins, the twins are shown first, while the section in which they
 * were copied is still open. */
#ifndef TALLY_LIB_OPS_ITERATOR_H
#define TALLY_LIB_OPS_ITERATOR_H

#include "ops/keys.h"
#include "ops/search.h"
#include "ops/walk.h"

struct iterator {
    const tally_table *table;
    tally_status status;   /* as tally_walk_step() returns it */
    bool has_lost_entries; /* for lack of memory, some that the cursor has passed are not shown */
    bool is_checking;
    uint64_t stamp;   /* thread_stamp() before the step was taken */
    size_t next, end; /* the step's copies that are still to come, apart from twins */
    size_t next_twin; /* those run from here to the last copy */
    struct unpacker unpacker;
    struct place place;                  /* of the entry that was last looked up */
    uint64_t candidate[MOST_SLOT_WORDS]; /* its slot, if it was sought by its hash alone */
    struct walk_step step;
};

#define NO_ENTRY ((struct entry){NULL, 0})

/* Many walks stop at their first entry, so a walk begins with a small step and doubles it. While it
 * is checking, small steps are faster. */
enum { FIRST_CHAINS = 4, MOST_CHAINS = 64 };

static inline size_t more_chains(const struct iterator *iterator, size_t chains)
{
    return min_u64(2 * chains, iterator->is_checking ? SCANNED_CHAINS : MOST_CHAINS);
}

/* Opens a read section and takes a step of up to so many chains. tally_iterator_end() must follow.
 */
void tally_iterator_begin(struct iterator *iterator, const tally_table *table, tally_cursor *cursor,
                          size_t chains);

/* The same, for a step of just the objects that have this hash of the program's. */
void tally_iterator_begin_at(struct iterator *iterator, const tally_table *table, uint64_t word);

/* Closes the section. It does not touch the table, which the program may have freed during its last
 * visit. */
void tally_iterator_end(struct iterator *iterator);

/* Changes at each of the events that make an iterator begin checking. */
static ALWAYS_INLINE uint64_t thread_stamp(void)
{
    return __atomic_load_n(tally_thread.epoch, __ATOMIC_RELAXED) + tally_thread.changes;
}

/* Whether the copies from `next` to `end` may be shown as they are. */
static ALWAYS_INLINE bool iterator_copies_are_current(const struct iterator *iterator)
{
    return LIKELY(!iterator->is_checking && iterator->stamp == thread_stamp());
}

/* The next entry, looked up again. NO_ENTRY at the end of the step. */
struct entry tally_iterator_check_next(struct iterator *iterator);

/* The entry is good until the next call. False at the end of the step. */
static ALWAYS_INLINE bool iterator_next(struct iterator *iterator, struct entry *entry)
{
    if (!iterator_copies_are_current(iterator)) {
        *entry = tally_iterator_check_next(iterator);
        return entry->words != NULL;
    }
    if (iterator->next == iterator->end)
        return false;
    *entry = copies_at(&iterator->step.copies, iterator->next++);
    return true;
}

/* Calls the program's function on an entry, and returns its answer. */
typedef bool visit_fn(struct iterator *iterator, struct entry entry, void *visitor);

/* Visits the entries of a step, and ends the step. Returns TALLY_OK if `visit` stops the walk by
 * returning false, and otherwise the step's own status. */
static ALWAYS_INLINE tally_status iterator_show(struct iterator *iterator, visit_fn *visit,
                                                void *visitor)
{
    bool goes_on = true;
    for (struct entry entry; goes_on && iterator_next(iterator, &entry);)
        goes_on = visit(iterator, entry, visitor);
    tally_iterator_end(iterator);
    return goes_on ? iterator->status : TALLY_OK;
}

/* A call of scan, or without a cursor, of each. */
static ALWAYS_INLINE tally_status iterate(const tally_table *table, tally_cursor *cursor,
                                          visit_fn *visit, void *visitor, const char *caller)
{
    thread_admit(READS, caller);
    tally_cursor place = cursor ? *cursor : (tally_cursor){{0}};
    struct iterator iterator;
    tally_status status;
    size_t chains = cursor ? SCANNED_CHAINS : FIRST_CHAINS;
    do {
        tally_iterator_begin(&iterator, table, &place, chains);
        status = iterator_show(&iterator, visit, visitor);
        chains = more_chains(&iterator, chains);
    } while (!cursor && status == TALLY_MORE);
    if (cursor && !iterator.has_lost_entries)
        *cursor = status == TALLY_OK ? tally_cursor_rewound(place) : place;
    return status;
}

#endif
