/* What goes with an entry as it enters and leaves a table: its bytes, its limits and its owner. */
#ifndef TALLY_LIB_ENTRY_H
#define TALLY_LIB_ENTRY_H

#include "call.h"
#include "record.h"
#include "retire.h"

/* The bytes that a value owns. It may call the program, so no lock may be held. */
static ALWAYS_INLINE size_t value_bytes(struct call call, uint64_t value)
{
    const struct policy *policy = call.table->policy;
    return !call.quick && policy->size ? policy->size(as_pointer(value), policy->context) : 0;
}

static inline size_t key_bytes(tally_kind kind, uint64_t payload)
{
    const struct record *record = as_pointer(payload);
    return kind == TALLY_STR ? record_bytes(record->length) : 0;
}

/* `change` wraps, so it may be a negated amount. */
static ALWAYS_INLINE void count_literals(struct call call, uint64_t change)
{
    if (change != 0)
        call_count(call, LITERAL_BYTES, change);
}

/* Under the lock, before the entry goes: so a count above 0 means that an entry can be found, and
 * whoever finds this one gone also finds room for it. */
static ALWAYS_INLINE void entry_leaving(struct call call, enum counter outcome)
{
    call_count(call, outcome, 1);
    budget_return_entry(call_budget(call), 0);
}

/* An entry that has left its chain. */
struct departure {
    uint64_t payload, value;
    size_t value_bytes;
};

/* Settles the entry's accounts. Call it unlocked, in the read section that removed the entry. */
static ALWAYS_INLINE struct departure entry_left(struct call call, tally_kind kind,
                                                 uint64_t payload, uint64_t value)
{
    const struct departure departure = {payload, value, value_bytes(call, value)};
    const size_t bytes = key_bytes(kind, payload) + departure.value_bytes;
    count_literals(call, -bytes);
    budget_return_bytes(call_budget(call), bytes);
    return departure;
}

static ALWAYS_INLINE void value_retire(const tally_table *table, uint64_t value, size_t bytes)
{
    const struct policy *policy = table->policy;
    if (policy->release)
        tally_retire((struct retired){policy->release, as_pointer(value), policy->context, bytes});
}

/* Who has an entry's parts once it has left. */
enum fate {
    RELEASED, /* nobody */
    STOLEN,   /* the caller has the value */
    MOVED,    /* another table has both the value and the record */
};

/* Best called after call_end(), where it may pause or wait. */
static ALWAYS_INLINE void entry_retire(const tally_table *table, tally_kind kind,
                                       struct departure departure, enum fate fate)
{
    if (fate == RELEASED)
        value_retire(table, departure.value, departure.value_bytes);
    if (fate != MOVED && kind == TALLY_STR) {
        struct record *record = as_pointer(departure.payload);
        tally_retire(
            (struct retired){record->is_cell ? tally_release_cell : tally_release_with_free, record,
                             NULL, record_bytes(record->length)});
    }
}

#endif
