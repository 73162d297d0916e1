/* The steps that writes are made of, between locking a chain and unlocking it. Outcomes that change
 * the number of entries are counted under the lock. */
#ifndef TALLY_LIB_STEPS_H
#define TALLY_LIB_STEPS_H

#include "chain.h"
#include "entry.h"
#include "lookup.h"
#include "resize.h"
#include "traces.h"

/* Waits for the lock while the chain stays at `version`. False if it does not, and also
 * after a long wait, which has to be reported with no lock held. */
bool tally_wait_for_chain(struct call call, struct bucket *head, bucket_version version);

static ALWAYS_INLINE bool place_lock(struct call call, const struct place *place)
{
    call_publish(call);
    if (UNLIKELY(!bucket_try_lock(place->head, place->version)) &&
        (call.quick || place->array == &tally_no_array ||
         !tally_wait_for_chain(call, place->head, place->version)))
        return false;
    call_observe(call);
    return true;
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
    PAUSE(AFTER_OVERWRITE);
    bucket_unlock_written(place->head, place->version);
}

/* All that a new entry needs, so that inserting it cannot fail. */
struct insertion {
    struct vacancy vacancy;
    struct record *record; /* the insertion's own copy of a string key, or NULL */
    size_t bytes;
};

static ALWAYS_INLINE tally_status insertion_secure(struct call call, const struct key *key,
                                                   const struct place *place, size_t owned_bytes,
                                                   struct insertion *insertion)
{
    struct budget *budget = call_budget(call);
    const bool copies_key = key->rule == BY_BYTES;
    insertion->bytes = owned_bytes + (copies_key ? record_bytes(key->length) : 0);
    if (UNLIKELY(!budget_take_entry(budget, insertion->bytes)))
        return TALLY_FULL;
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
    if (table_is_traced(call.table))
        tally_trace_insert(call.table, call.line, key->word, key->hash);
    if (UNLIKELY(insertion->vacancy.new_link != NO_LINK)) {
        tally_trace_spill(call.table, call.line, key->hash, insertion->vacancy.depth);
        tally_resize_after_spill(call.table, place->array, place->head, insertion->vacancy.depth);
    }
}

static ALWAYS_INLINE struct departure remove_and_unlock(struct call call, const struct key *key,
                                                        const struct place *place, uint64_t value,
                                                        enum counter outcome)
{
    entry_leaving(call, outcome);
    const bool sparse =
        chain_remove(place->array, place->head, place->version, place->bucket, place->index);
    if (table_is_traced(call.table))
        tally_trace_erase(call.table, call.line, key->hash);
    const struct departure departure = entry_left(call, key->kind, place->payload, value);
    if (UNLIKELY(sparse))
        tally_resize_after_drain(call.table, place->array, place->head);
    return departure;
}

#endif
