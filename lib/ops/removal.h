/* Taking an entry out of its chain, updating the counts and limits, and retiring what it owned. */
#ifndef TALLY_LIB_OPS_REMOVAL_H
#define TALLY_LIB_OPS_REMOVAL_H

#include "ops/call.h"
#include "ops/search.h"
#include "table/retiring.h"
#include "table/write_statistics.h"

/* The value and the record of an entry that was removed or replaced, which have yet to be retired.
 * All zeros means that there is nothing to retire. */
struct removed_parts {
    bool has_value;
    uint64_t value;
    size_t value_bytes;
    struct record *record; /* or NULL */
};

/* Who owns those from now on. */
enum new_owner {
    NOBODY_OWNS,      /* nobody: both are retired */
    CALLER_OWNS,      /* the caller has the value */
    OTHER_TABLE_OWNS, /* another table has both the value and the record */
};

/* The bytes that a value owns. It may call the program, so no lock may be held. */
static inline size_t value_bytes(const tally_table *table, uint64_t value)
{
    const struct policy *policy = table->policy;
    return policy->size ? policy->size(as_pointer(value), policy->context) : 0;
}

/* `change` wraps, so it may be a negated amount. */
static inline void count_literals(struct call call, uint64_t change)
{
    if (change != 0) {
        call_count(call, TALLY_COUNT_LITERAL_BYTES, change);
        tally_note_literals(call.table, call.stripe, change);
    }
}

/* Removes the entry at a place whose chain is locked, counts the outcome, and unlocks the chain. It
 * leaves a copy of the slot in the place, and may start a shrink. */
struct removed_parts tally_remove_at(struct call call, struct place *place,
                                     enum tally_counter outcome);

/* The two halves of that, for tally_clear(). The first returns the hint of tally_chain_remove(). */
bool tally_unlink_at(struct call call, const struct place *place, enum tally_counter outcome);
struct removed_parts tally_entry_left(struct call call, struct entry entry);

/* Retires the parts that have no new owner. Call it after call_end() if possible: only outside a
 * read section can it slow down a writer that retires too fast. */
static ALWAYS_INLINE void retire_parts(tally_table *table, const struct removed_parts *parts,
                                       enum new_owner owner)
{
    const struct policy *policy = table->policy;
    if (owner == NOBODY_OWNS && parts->has_value && policy->release)
        tally_table_retire(
            table, (struct retired){policy->release, as_pointer(parts->value), policy->context},
            parts->value_bytes);
    if (owner != OTHER_TABLE_OWNS && parts->record)
        tally_table_retire(table, record_retirement(parts->record), parts->record->bytes);
}

#endif
