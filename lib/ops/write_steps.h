/* The steps that writes are made of, between locking a chain and unlocking it. Outcomes that change
 * the number of entries are counted under the lock. */
#ifndef TALLY_LIB_OPS_WRITE_STEPS_H
#define TALLY_LIB_OPS_WRITE_STEPS_H

#include "ops/call.h"
#include "ops/chain_lock.h"
#include "ops/lookup.h"
#include "rcu/retire.h"
#include "resize/resize.h"
#include "resize/room.h"
#include "storage/chain.h"
#include "storage/record.h"
#include "table/troubles.h"
#include "table/write_statistics.h"

/* The bytes that a value owns. It may call the program, so no lock may be held. */
static ALWAYS_INLINE size_t value_bytes(struct call call, uint64_t value)
{
    const struct policy *policy = call.table->policy;
    return !call.fast && policy->size ? policy->size(as_pointer(value), policy->context) : 0;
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
    if (change != 0 && !call.fast)
        tally_note_literals(call.table, call.line, change);
}

static ALWAYS_INLINE bool call_note_is_due(struct call call)
{
    return call.fast ? line_note_is_due(call.line) : note_is_due(call.table, call.line);
}

/* Removes an entry and unlocks its chain, with the result of chain_remove(). It is counted before
 * it goes, so that a count above 0 means that an entry can be found. Its place under max_entries is
 * given back after, so that no other key has the place while this one can still be found. */
static ALWAYS_INLINE bool entry_remove(struct call call, const struct place *place,
                                       enum counter outcome)
{
    call_count(call, outcome, 1);
    SYNC_POINT(AFTER_REMOVAL_COUNTED);
    const bool sparse =
        chain_remove(place->array, place->head, place->version, place->bucket, place->index);
    budget_return_entry(call_budget(call), 0);
    return sparse;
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

static ALWAYS_INLINE void value_retire(tally_table *table, uint64_t value, size_t bytes)
{
    const struct policy *policy = table->policy;
    if (policy->release)
        tally_table_retire(
            table, (struct retired){policy->release, as_pointer(value), policy->context}, bytes);
}

/* Who has an entry's parts once it has left. */
enum fate {
    RELEASED, /* nobody */
    STOLEN,   /* the caller has the value */
    MOVED,    /* another table has both the value and the record */
};

/* Best called after call_end(), where it may pause or wait. */
static ALWAYS_INLINE void entry_retire(tally_table *table, tally_kind kind,
                                       struct departure departure, enum fate fate)
{
    if (fate == RELEASED)
        value_retire(table, departure.value, departure.value_bytes);
    if (fate != MOVED && kind == TALLY_STR) {
        struct record *record = as_pointer(departure.payload);
        tally_table_retire(
            table,
            record->is_cell ? (struct retired){tally_release_cell, record, RELEASE_DOES_NOT_TOUCH}
                            : (struct retired){tally_release_with_free, record, NULL},
            record_bytes(record->length));
    }
}

/* Overwriting leaves the version alone, so the payload must be read again under the lock. */
static ALWAYS_INLINE uint64_t locked_value(const struct key *key, const struct place *place)
{
    return payload_value(key->kind, slot_payload(place_slot(place)));
}

static ALWAYS_INLINE void overwrite_and_unlock(const struct key *key, const struct place *place,
                                               uint64_t value)
{
    if (key->kind == TALLY_STR)
        record_set_value(as_pointer(place->payload), value);
    else
        slot_set_payload(place_slot(place), value);
    SYNC_POINT(AFTER_OVERWRITE);
    bucket_unlock_written(place->head, place->version);
}

/* The bytes of the copy of the key that an insertion makes. */
static ALWAYS_INLINE size_t copy_bytes(const struct key *key)
{
    return key->rule == BY_BYTES ? record_bytes(key->length) : 0;
}

/* A sum that stops at SIZE_MAX, since `size` may return anything. */
static ALWAYS_INLINE size_t add_bytes(size_t a, size_t b)
{
    return a + b < a ? SIZE_MAX : a + b;
}

/* All that a new entry needs, so that inserting it cannot fail. */
struct insertion {
    struct vacancy vacancy;
    struct record *record; /* the insertion's own copy of a string key, or NULL */
    size_t bytes;
};

static ALWAYS_INLINE tally_status insertion_secure(struct call call, const struct key *key,
                                                   const struct place *place, size_t bytes,
                                                   struct insertion *insertion)
{
    struct budget *budget = call_budget(call);
    const bool copies_key = key->rule == BY_BYTES;
    insertion->bytes = bytes;
    if (UNLIKELY(!budget_take_entry(budget, bytes)))
        return TALLY_FULL;
    if (budget_limits_bytes(budget) && !tally_room_admits(call.table, place->array, place->head)) {
        budget_return_entry(budget, bytes);
        return TALLY_FULL;
    }
    insertion->record = copies_key ? record_new(key->data, key->length, place->array->size) : NULL;
    const tally_status status = copies_key && !insertion->record
                                    ? TALLY_NO_MEMORY
                                    : chain_secure(place->array, place->head, &insertion->vacancy);
    if (UNLIKELY(status != TALLY_OK)) {
        if (insertion->record)
            record_free(insertion->record);
        budget_return_entry(budget, insertion->bytes);
    }
    return status;
}

static ALWAYS_INLINE void insertion_cancel(struct call call, const struct key *key,
                                           const struct place *place,
                                           const struct insertion *insertion)
{
    chain_cancel(place->array, place->head, &insertion->vacancy);
    if (key->rule == BY_BYTES)
        record_free(insertion->record);
    budget_return_entry(call_budget(call), insertion->bytes);
}

static ALWAYS_INLINE void insert_and_unlock(struct call call, const struct key *key,
                                            const struct place *place,
                                            const struct insertion *insertion, uint64_t value,
                                            enum counter outcome)
{
    uint64_t payload = value;
    if (key->rule == BY_BYTES) {
        record_set_value(insertion->record, value);
        payload = as_bits(insertion->record);
    }
    call_publish(call);
    chain_fill(place->head, &insertion->vacancy, key->hash, key->word, payload);
    call_count(call, outcome, 1);
    count_literals(call, insertion->bytes);
    bucket_unlock_changed(place->head, place->version);
    if (call_note_is_due(call))
        tally_note_insert(call.table, call.line, key->word, key->hash);
    if (UNLIKELY(insertion->vacancy.new_overflow != NO_OVERFLOW)) {
        tally_note_overflow(call.table, call.line, key->hash, insertion->vacancy.depth);
        tally_resize_after_spill(call.table, place->array, place->head, insertion->vacancy.depth);
    }
}

static ALWAYS_INLINE struct departure remove_and_unlock(struct call call, const struct key *key,
                                                        const struct place *place, uint64_t value,
                                                        enum counter outcome)
{
    const bool sparse = entry_remove(call, place, outcome);
    if (call_note_is_due(call))
        tally_note_erase(call.table, call.line, key->hash);
    const struct departure departure = entry_left(call, key->kind, place->payload, value);
    if (UNLIKELY(sparse))
        tally_resize_after_drain(call.table, place->array, place->head);
    return departure;
}

#endif
