/* The steps that writes are made of, between locking a chain and unlocking it. Outcomes that change
 * the number of entries are counted under the lock. */
#ifndef TALLY_LIB_OPS_WRITE_STEPS_H
#define TALLY_LIB_OPS_WRITE_STEPS_H

#include "ops/call.h"
#include "ops/chain_lock.h"
#include "ops/lookup.h"
#include "rcu/retire.h"
#include "resize/compaction.h"
#include "resize/resize.h"
#include "resize/room.h"
#include "storage/chain.h"
#include "table/troubles.h"
#include "table/write_statistics.h"

/* The bytes that a value owns. It may call the program, so no lock may be held. */
static ALWAYS_INLINE size_t value_bytes(struct call call, uint64_t value)
{
    const struct policy *policy = call.table->policy;
    return !call.fast && policy->size ? policy->size(as_pointer(value), policy->context) : 0;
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
    uint64_t value;
    struct record *record; /* or NULL */
    size_t value_bytes;
};

/* Settles the entry's accounts. Call it unlocked, in the read section that removed the entry. */
static ALWAYS_INLINE struct departure entry_left(struct call call, tally_kind kind,
                                                 const struct entry *entry)
{
    const struct departure departure = {entry->payload, entry_record(kind, entry),
                                        value_bytes(call, entry->payload)};
    const size_t bytes = entry_record_bytes(kind, entry) + departure.value_bytes;
    if (departure.record)
        call_count(call, RECORDS, UINT64_MAX);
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
static ALWAYS_INLINE void entry_retire(tally_table *table, struct departure departure,
                                       enum fate fate)
{
    if (fate == RELEASED)
        value_retire(table, departure.value, departure.value_bytes);
    if (fate != MOVED && departure.record)
        tally_table_retire(table, record_retirement(departure.record), departure.record->bytes);
}

/* What changes whenever an entry is stored to, unless that is to give it the value that it had. */
static ALWAYS_INLINE uint64_t stamp_of(tally_kind kind, uint64_t payload)
{
    return kind == TALLY_MAP_KIND ? map_sequence(as_pointer(payload)) : payload;
}

/* Overwriting leaves the version alone, so the payload must be read again under the lock, unless it
 * is a map's record. */
static ALWAYS_INLINE uint64_t locked_value(const struct key *key, const struct place *place)
{
    return key->kind == TALLY_MAP_KIND ? place->payload
                                       : slot_payload(place_slot(place, key->kind));
}

static ALWAYS_INLINE void overwrite_and_unlock(struct call call, const struct key *key,
                                               const struct place *place, uint64_t value)
{
    if (key->kind == TALLY_MAP_KIND)
        map_write(call.table->policy->map, as_pointer(place->payload), as_pointer(value));
    else
        slot_set_payload(place_slot(place, key->kind), value);
    SYNC_POINT(AFTER_OVERWRITE);
    bucket_unlock_written(place->head, place->version);
}

/* The record that a key brings with it from another table, or NULL. */
static ALWAYS_INLINE struct record *key_record(const struct key *key)
{
    if (key->kind == TALLY_MAP_KIND && key->rule == BY_PAYLOAD)
        return as_pointer(as_bits(key->data));
    return key->rule == BY_TAIL ? tail_record(key->tail) : NULL;
}

static ALWAYS_INLINE bool key_needs_record(const struct key *key)
{
    return key->rule == BY_BYTES || (key->kind == TALLY_MAP_KIND && key->rule == BY_MATCH);
}

/* The bytes of the record that the key's entry has, or will have. */
static ALWAYS_INLINE size_t key_bytes(const struct key *key)
{
    if (key_needs_record(key))
        return key->kind == TALLY_STR ? long_key_bytes(key->length) : key->length;
    return key_record(key) ? key_record(key)->bytes : 0;
}

/* A sum that stops at SIZE_MAX, since `size` may return anything. */
static ALWAYS_INLINE size_t add_bytes(size_t a, size_t b)
{
    return a + b < a ? SIZE_MAX : a + b;
}

/* All that a new entry needs, so that inserting it cannot fail. */
struct insertion {
    struct vacancy vacancy;
    struct record *record; /* a new one, not yet filled in, or NULL */
    size_t bytes;
};

static ALWAYS_INLINE tally_status insertion_secure(struct call call, const struct key *key,
                                                   const struct place *place, size_t bytes,
                                                   struct insertion *insertion)
{
    struct budget *budget = call_budget(call);
    insertion->bytes = bytes;
    if (UNLIKELY(!budget_take_entry(budget, bytes)))
        return TALLY_FULL;
    if (budget_limits_bytes(budget) && !tally_room_admits(call.table, place->array, place->head)) {
        budget_return_entry(budget, bytes);
        return TALLY_FULL;
    }
    insertion->record = key_needs_record(key) ? tally_record_new(key_bytes(key)) : NULL;
    if (insertion->record && insertion->record->is_cell)
        compaction_note_cell(call.table);
    const tally_status status = key_needs_record(key) && !insertion->record
                                    ? TALLY_NO_MEMORY
                                    : chain_secure(place->array, place->head, &insertion->vacancy);
    if (UNLIKELY(status != TALLY_OK)) {
        if (insertion->record)
            record_free(insertion->record);
        budget_return_entry(budget, insertion->bytes);
    }
    return status;
}

static ALWAYS_INLINE void insertion_cancel(struct call call, const struct place *place,
                                           const struct insertion *insertion)
{
    chain_cancel(place->array, place->head, &insertion->vacancy);
    if (insertion->record)
        record_free(insertion->record);
    budget_return_entry(call_budget(call), insertion->bytes);
}

/* Fills in the record, if there is one. */
static ALWAYS_INLINE struct entry entry_make(struct call call, const struct key *key,
                                             struct record *record, uint64_t value)
{
    if (!record)
        return (struct entry){key->word, value, {key->tail.rest, key->tail.length}};
    if (key->kind == TALLY_MAP_KIND) {
        map_fill(call.table->policy->map, (void *)record, (uint32_t)table_draw(call.table),
                 key->data, as_pointer(value));
        return (struct entry){key->word, as_bits(record), {0, 0}};
    }
    long_key_write(record, key->data, key->length);
    return (struct entry){key->word, value, {as_bits(record), LONG_KEY}};
}

static ALWAYS_INLINE void insert_and_unlock(struct call call, const struct key *key,
                                            const struct place *place,
                                            const struct insertion *insertion, uint64_t value,
                                            enum counter outcome)
{
    const struct entry entry = entry_make(call, key, insertion->record, value);
    call_publish(call);
    chain_fill(place->head, width_of(key->kind), &insertion->vacancy, key->hash, entry);
    call_count(call, outcome, 1);
    if (entry_record(key->kind, &entry))
        call_count(call, RECORDS, 1);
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
    const struct entry entry = {key->word, value,
                                width_of(key->kind) == WIDE
                                    ? bucket_tail(place->bucket, place->index)
                                    : (struct tail){0, 0}};
    const bool sparse = entry_remove(call, place, outcome);
    if (call_note_is_due(call))
        tally_note_erase(call.table, call.line, key->hash);
    const struct departure departure = entry_left(call, key->kind, &entry);
    if (UNLIKELY(sparse))
        tally_resize_after_drain(call.table, place->array, place->head);
    return departure;
}

#endif
