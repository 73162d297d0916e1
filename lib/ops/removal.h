/* Taking an entry out of its chain, and what follows: its accounts, and freeing what it owned. */
#ifndef TALLY_LIB_OPS_REMOVAL_H
#define TALLY_LIB_OPS_REMOVAL_H

#include "ops/call.h"
#include "ops/search.h"
#include "table/retiring.h"
#include "table/write_statistics.h"

/* What has left a table, and has yet to be retired. Zeros stand for nothing. */
struct departure {
    bool has_value;
    uint64_t value;
    size_t value_bytes;
    struct record *record; /* or NULL */
};

/* Who has an entry's parts once it has left. */
enum fate {
    RELEASED, /* nobody */
    STOLEN,   /* the caller has the value */
    MOVED,    /* another table has both the value and the record */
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
        tally_note_literals(call.table, call.line, change);
    }
}

/* Removes the entry at a place whose chain is locked, counts the outcome, and unlocks the chain. It
 * leaves a copy of the slot in the place, and may start a shrink. */
struct departure tally_remove_at(struct call call, struct place *place, enum tally_counter outcome);

/* The two halves of that, for tally_clear(). The first returns the hint of tally_chain_remove(). */
bool tally_unlink_at(struct call call, const struct place *place, enum tally_counter outcome);
struct departure tally_entry_left(struct call call, struct entry entry);

/* Best called after call_end(), where it may pause or wait. */
static ALWAYS_INLINE void departure_retire(tally_table *table, const struct departure *departure,
                                           enum fate fate)
{
    const struct policy *policy = table->policy;
    if (fate == RELEASED && departure->has_value && policy->release)
        tally_table_retire(
            table, (struct retired){policy->release, as_pointer(departure->value), policy->context},
            departure->value_bytes);
    if (fate != MOVED && departure->record)
        tally_table_retire(table, record_retirement(departure->record), departure->record->bytes);
}

#endif
