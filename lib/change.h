/* add, put, update and remove, for any kind of key.
 *
 * Each searches without a lock and then locks the chain at the version that it searched, starting
 * again if that has gone. Outcomes that change the number of entries are counted under the lock. */
#ifndef TALLY_LIB_CHANGE_H
#define TALLY_LIB_CHANGE_H

#include "chain.h"
#include "entry.h"
#include "lookup.h"
#include "resize.h"
#include "traces.h"

/* ---- Steps ---- */

/* Waits for the lock while the chain stays at `version`. False if it does not, and also
 * after a long wait, which has to be reported with no lock held. */
bool tally_wait_for_chain(struct call call, struct bucket *head, bucket_version version);

static ALWAYS_INLINE bool place_lock(struct call call, const struct place *place)
{
    race_checker_publish(call.table);
    if (UNLIKELY(!bucket_try_lock(place->head, place->version)) &&
        !tally_wait_for_chain(call, place->head, place->version))
        return false;
    race_checker_observe(call.table);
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

static ALWAYS_INLINE tally_status ensure_array(tally_table *table)
{
    return LIKELY(table_array(table) != &tally_no_array) ? TALLY_OK
                                                         : tally_table_first_array(table, 1);
}

/* All that a new entry needs, so that inserting it cannot fail. */
struct insertion {
    struct vacancy vacancy;
    struct record *record; /* the insertion's own copy of a string key, or NULL */
    size_t bytes;
};

/* BY_PAYLOAD means that the entry comes whole from another table, record included. */
static ALWAYS_INLINE tally_status insertion_secure(struct call call, const struct key *key,
                                                   const struct place *place, size_t owned_bytes,
                                                   struct insertion *insertion)
{
    struct budget *budget = table_budget(call.table);
    const bool copies_key = key->rule == BY_BYTES;
    insertion->bytes = owned_bytes + (copies_key ? record_bytes(key->length) : 0);
    if (UNLIKELY(!budget_take_entry(budget, insertion->bytes)))
        return TALLY_FULL;
    insertion->record = copies_key ? record_new(key->data, key->length) : NULL;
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

static ALWAYS_INLINE void insertion_cancel(struct call call, const struct place *place,
                                           const struct insertion *insertion)
{
    chain_cancel(place->array, place->head, &insertion->vacancy);
    if (insertion->record)
        record_free(insertion->record);
    budget_return_entry(table_budget(call.table), insertion->bytes);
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
    race_checker_publish(call.table);
    chain_fill(place->head, &insertion->vacancy, key->hash, key->word, payload);
    call_count(call, outcome, 1);
    count_literals(call, insertion->bytes);
    bucket_unlock_changed(place->head, place->version);
    if (table_is_traced(call.table))
        tally_trace_insert(call, key->word, key->hash);
    if (UNLIKELY(insertion->vacancy.new_link != NO_LINK)) {
        tally_trace_spill(call, key->hash, insertion->vacancy.depth);
        tally_resize_after_spill(call.table, place->array, place->head, insertion->vacancy.depth);
    }
}

/* For a locked chain without the key. Unlocks it, whatever the result. */
static ALWAYS_INLINE tally_status try_insert_and_unlock(struct call call, const struct key *key,
                                                        const struct place *place, uint64_t value,
                                                        size_t owned_bytes, enum counter outcome)
{
    struct insertion insertion;
    const tally_status status = insertion_secure(call, key, place, owned_bytes, &insertion);
    if (LIKELY(status == TALLY_OK))
        insert_and_unlock(call, key, place, &insertion, value, outcome);
    else
        bucket_unlock(place->head, place->version);
    return status;
}

static ALWAYS_INLINE struct departure remove_and_unlock(struct call call, const struct key *key,
                                                        const struct place *place, uint64_t value,
                                                        enum counter outcome)
{
    entry_leaving(call, outcome);
    const bool sparse =
        chain_remove(place->array, place->head, place->version, place->bucket, place->index);
    if (table_is_traced(call.table))
        tally_trace_erase(call, key->hash);
    const struct departure departure = entry_left(call, key->kind, place->payload, value);
    if (UNLIKELY(sparse))
        tally_resize_after_drain(call.table, place->array, place->head);
    return departure;
}

/* ---- Calls ---- */

/* The call may have finished a resize, and so retired an array. */
static ALWAYS_INLINE void write_end(void)
{
    call_end();
    retire_pace();
}

static ALWAYS_INLINE tally_status call_fail(struct call call, enum counter outcome,
                                            tally_status status)
{
    call_count(call, outcome, 1);
    if (status == TALLY_NO_MEMORY)
        tally_retire_hurry();
    write_end();
    return status;
}

static ALWAYS_INLINE tally_status change_add(tally_table *table, const struct key *key,
                                             uint64_t value, uint64_t *existing, const char *name)
{
    const struct call call = call_begin(table, WRITES, name);
    tally_status status = ensure_array(table);
    if (UNLIKELY(status != TALLY_OK))
        return call_fail(call, ADD_FAILED, status);

    struct place place;
    size_t bytes = 0;
    do {
        if (find(table, key, &place)) {
            set_if_wanted(existing, found_value(table, key, &place));
            call_count(call, ADD_PRESENT, 1);
            write_end();
            return TALLY_EXISTS;
        }
        if (bytes == 0)
            bytes = value_bytes(table, value);
    } while (!place_lock(call, &place));

    status = try_insert_and_unlock(call, key, &place, value, bytes, ADD_ADDED);
    if (UNLIKELY(status != TALLY_OK))
        return call_fail(call, ADD_FAILED, status);
    write_end();
    return TALLY_OK;
}

static ALWAYS_INLINE tally_status change_put(tally_table *table, const struct key *key,
                                             uint64_t value, uint64_t *previous, const char *name)
{
    const struct call call = call_begin(table, WRITES, name);
    tally_status status = ensure_array(table);
    if (UNLIKELY(status != TALLY_OK))
        return call_fail(call, PUT_FAILED, status);

    const size_t bytes = value_bytes(table, value);
    struct place place;
    uint64_t old;
    size_t old_bytes;
    for (;;) {
        if (!find(table, key, &place)) {
            if (!place_lock(call, &place))
                continue;
            status = try_insert_and_unlock(call, key, &place, value, bytes, PUT_ADDED);
            if (UNLIKELY(status != TALLY_OK))
                return call_fail(call, PUT_FAILED, status);
            write_end();
            return TALLY_OK;
        }
        /* The old value is weighed before the lock is taken, and must still be there after. */
        const uint64_t weighed = found_value(table, key, &place);
        old_bytes = value_bytes(table, weighed);
        if (!place_lock(call, &place))
            continue;
        old = locked_value(key, &place);
        if (LIKELY(old == weighed || !table->policy->size))
            break;
        bucket_unlock(place.head, place.version);
    }

    if (bytes <= old_bytes) {
        budget_return_bytes(table_budget(table), old_bytes - bytes);
    } else if (!budget_take_bytes(table_budget(table), bytes - old_bytes)) {
        bucket_unlock(place.head, place.version);
        return call_fail(call, PUT_FAILED, TALLY_FULL);
    }
    overwrite_and_unlock(key, &place, value);
    count_literals(call, bytes - old_bytes);
    call_count(call, PUT_REPLACED, 1);
    write_end();
    set_if_wanted(previous, old);
    if (old != value)
        value_retire(table, old, old_bytes);
    return TALLY_EXISTS;
}

/* The shut gate sends any call that the function makes to the slow path, which refuses writes. */
static ALWAYS_INLINE tally_action run_update(const tally_table *table, tally_update_fn *function,
                                             bool found, uint64_t *value, void *context,
                                             const char *name)
{
    const uint32_t gate = tally_self.gate;
    tally_self.gate = GATE_UPDATING;
    const tally_action action = function(found, value, context);
    tally_self.gate = gate;
    if (UNLIKELY((unsigned)action > TALLY_REMOVE))
        tally_misuse(name, "the update function returned something other than a tally_action");
    race_checker_publish(table);
    return action;
}

/* What an update function stores can be weighed only once the chain is unlocked. */
static ALWAYS_INLINE void count_late_bytes(struct call call, uint64_t change)
{
    count_literals(call, change);
    if (change != 0)
        budget_force_bytes(table_budget(call.table), change);
}

static ALWAYS_INLINE tally_status update_absent(struct call call, const struct key *key,
                                                const struct place *place,
                                                tally_update_fn *function, void *context,
                                                const char *name)
{
    struct insertion insertion;
    const tally_status status = insertion_secure(call, key, place, 0, &insertion);
    if (UNLIKELY(status != TALLY_OK)) {
        bucket_unlock(place->head, place->version);
        return call_fail(call, UPDATE_FAILED, status);
    }
    uint64_t value = 0;
    if (run_update(call.table, function, false, &value, context, name) == TALLY_STORE) {
        insert_and_unlock(call, key, place, &insertion, value, UPDATE_ADDED);
        count_late_bytes(call, value_bytes(call.table, value));
    } else {
        insertion_cancel(call, place, &insertion);
        bucket_unlock(place->head, place->version);
        call_count(call, UPDATE_ABSENT, 1);
    }
    write_end();
    return TALLY_OK;
}

static ALWAYS_INLINE void update_present(struct call call, const struct key *key,
                                         const struct place *place, tally_update_fn *function,
                                         void *context, const char *name)
{
    const uint64_t old = locked_value(key, place);
    uint64_t value = old;
    const tally_action action = run_update(call.table, function, true, &value, context, name);
    if (action == TALLY_REMOVE) {
        const struct departure departure = remove_and_unlock(call, key, place, old, UPDATE_REMOVED);
        write_end();
        entry_retire(call.table, key->kind, departure, RELEASED);
    } else if (action == TALLY_STORE && value != old) {
        overwrite_and_unlock(key, place, value);
        call_count(call, UPDATE_REPLACED, 1);
        const size_t old_bytes = value_bytes(call.table, old);
        count_late_bytes(call, value_bytes(call.table, value) - old_bytes);
        write_end();
        value_retire(call.table, old, old_bytes);
    } else {
        bucket_unlock(place->head, place->version);
        call_count(call, action == TALLY_STORE ? UPDATE_REPLACED : UPDATE_PRESENT, 1);
        write_end();
    }
}

static ALWAYS_INLINE tally_status change_update(tally_table *table, const struct key *key,
                                                tally_update_fn *function, void *context,
                                                const char *name)
{
    const struct call call = call_begin(table, WRITES, name);
    const tally_status status = ensure_array(table);
    if (UNLIKELY(status != TALLY_OK))
        return call_fail(call, UPDATE_FAILED, status);

    struct place place;
    bool found;
    do
        found = find(table, key, &place);
    while (!place_lock(call, &place));
    if (!found)
        return update_absent(call, key, &place, function, context, name);
    update_present(call, key, &place, function, context, name);
    return TALLY_EXISTS;
}

struct removal {
    enum fate fate;
    bool sweeping;        /* part of a walk, so not counted as a call on a key */
    const uint64_t *only; /* if not NULL, the entry stays unless it has this value */
};

static ALWAYS_INLINE bool change_remove(tally_table *table, const struct key *key,
                                        struct removal removal, uint64_t *previous,
                                        const char *name)
{
    const struct call call = call_begin(table, WRITES, name);
    struct place place;
    while (find(table, key, &place)) {
        if (!place_lock(call, &place))
            continue;
        const uint64_t value = locked_value(key, &place);
        if (removal.only && value != *removal.only) {
            bucket_unlock(place.head, place.version);
            break;
        }
        const struct departure departure =
            remove_and_unlock(call, key, &place, value, removal.sweeping ? SWEPT : REMOVE_REMOVED);
        write_end();
        set_if_wanted(previous, value);
        entry_retire(table, key->kind, departure, removal.fate);
        return true;
    }
    if (!removal.sweeping)
        call_count(call, REMOVE_ABSENT, 1);
    write_end();
    return false;
}

#endif
