/* add, put, increment, update and remove, for any kind of key.
 *
 * An attempt searches without a lock and then locks the chain at the version that it searched. If
 * that version has gone, it has done nothing and the call starts again: see write_calls.h. */
#ifndef TALLY_LIB_OPS_WRITE_H
#define TALLY_LIB_OPS_WRITE_H

#include "ops/sweep_watch.h"
#include "ops/write_steps.h"

/* What an attempt returns if it did nothing. No attempt can otherwise be busy. */
#define START_AGAIN TALLY_BUSY

/* The call may have finished a resize, and so retired an array. */
static ALWAYS_INLINE tally_status write_end(struct call call, tally_status status)
{
    call_end(call);
    settle_if_due();
    return status;
}

static ALWAYS_INLINE tally_status attempt_end(struct call call, tally_status status)
{
    call_end(call);
    return status;
}

/* For a write that could not store an entry of `bytes`, and holds no lock. */
static ALWAYS_INLINE tally_status write_fail(struct call call, enum counter outcome,
                                             tally_status status, size_t bytes)
{
    if (!call.fast && status == TALLY_FULL) {
        status = tally_room_after_refusal(call.table, bytes);
        if (status == START_AGAIN)
            return attempt_end(call, status);
        if (status == TALLY_FULL)
            tally_note_refusal(call.table, call.line);
    }
    call_count(call, outcome, 1);
    if (status == TALLY_NO_MEMORY)
        tally_retire_hurry();
    return write_end(call, status);
}

/* For a call that may insert and could not lock its chain. That is how an empty table, whose one
 * chain is locked for ever, comes to get its first array. */
static ALWAYS_INLINE tally_status insertion_refused(struct call call, const struct place *place,
                                                    enum counter failure, size_t bytes)
{
    const tally_status status = !call.fast && place->array == &tally_no_array
                                    ? tally_table_first_array(call.table, 1)
                                    : TALLY_OK;
    return status == TALLY_OK ? attempt_end(call, START_AGAIN)
                              : write_fail(call, failure, status, bytes);
}

/* ---- add and put ---- */

static ALWAYS_INLINE tally_status store_absent(struct call call, const struct key *key,
                                               const struct place *place, uint64_t value,
                                               enum counter success, enum counter failure)
{
    const size_t bytes = add_bytes(key_bytes(key), value_bytes(call, value));
    if (!place_lock(call, place))
        return insertion_refused(call, place, failure, bytes);
    struct insertion insertion;
    const tally_status status = insertion_secure(call, key, place, bytes, &insertion);
    if (UNLIKELY(status != TALLY_OK)) {
        bucket_unlock(place->head, place->version);
        return write_fail(call, failure, status, bytes);
    }
    insert_and_unlock(call, key, place, &insertion, value, success);
    return write_end(call, TALLY_OK);
}

static ALWAYS_INLINE tally_status attempt_add(enum mode mode, tally_table *table, struct key key,
                                              uint64_t value, void *existing)
{
    struct call call;
    struct place place;
    const enum search_result result = attempt_begin(mode, table, &key, MAY_WRITE, &call, &place);
    if (UNLIKELY(result == RETRY))
        return START_AGAIN;
    if (result == ABSENT)
        return store_absent(call, &key, &place, value, ADD_ADDED, ADD_FAILED);
    give_value(call, key.kind, place.payload, existing);
    call_count(call, ADD_PRESENT, 1);
    return attempt_end(call, TALLY_EXISTS);
}

static ALWAYS_INLINE tally_status attempt_put(enum mode mode, tally_table *table, struct key key,
                                              uint64_t value, void *previous)
{
    struct call call;
    struct place place;
    const enum search_result result = attempt_begin(mode, table, &key, WILL_WRITE, &call, &place);
    if (UNLIKELY(result == RETRY))
        return START_AGAIN;
    if (result == ABSENT)
        return store_absent(call, &key, &place, value, PUT_ADDED, PUT_FAILED);

    /* The old value is weighed before the lock is taken, and must still be there after. */
    const uint64_t weighed = place.payload;
    const size_t old_bytes = value_bytes(call, weighed);
    const size_t bytes = value_bytes(call, value);
    if (!place_lock(call, &place))
        return attempt_end(call, START_AGAIN);
    const uint64_t old = locked_value(&key, &place);
    if (!call.fast && old != weighed && table->policy->size) {
        bucket_unlock(place.head, place.version);
        return attempt_end(call, START_AGAIN);
    }
    if (bytes <= old_bytes) {
        budget_return_bytes(call_budget(call), old_bytes - bytes);
    } else if (!budget_take_bytes(call_budget(call), bytes - old_bytes)) {
        bucket_unlock(place.head, place.version);
        return write_fail(call, PUT_FAILED, TALLY_FULL, add_bytes(key_bytes(&key), bytes));
    }
    give_value(call, key.kind, old, previous);
    overwrite_and_unlock(call, &key, &place, value);
    count_literals(call, bytes - old_bytes);
    call_count(call, PUT_REPLACED, 1);
    call_end(call);

    if (old != value)
        value_retire(table, old, old_bytes);
    return TALLY_EXISTS;
}

/* ---- increment, which counts as an update ---- */

static ALWAYS_INLINE tally_status attempt_increment(enum mode mode, tally_table *table,
                                                    struct key key, uint64_t amount,
                                                    uint64_t *result)
{
    if (UNLIKELY(table->policy->release) || (mode == SLOW_PATH && table->policy->size))
        tally_misuse(key.caller,
                     "the table has a release or size function, so its values are pointers");
    struct call call;
    struct place place;
    const enum search_result found = attempt_begin(mode, table, &key, WILL_WRITE, &call, &place);
    if (UNLIKELY(found == RETRY))
        return START_AGAIN;
    if (found == ABSENT) {
        const tally_status status =
            store_absent(call, &key, &place, amount, UPDATE_ADDED, UPDATE_FAILED);
        if (status == TALLY_OK)
            set_if_wanted(result, amount);
        return status;
    }
    if (!place_lock(call, &place))
        return attempt_end(call, START_AGAIN);
    const uint64_t value = locked_value(&key, &place) + amount;
    overwrite_and_unlock(call, &key, &place, value);
    call_count(call, UPDATE_REPLACED, 1);
    set_if_wanted(result, value);
    return attempt_end(call, TALLY_EXISTS);
}

/* ---- update ---- */

struct updater {
    tally_update_fn *function;
    void *context;
    /* For a map, in place of `function`, with the buffer in which it is shown the value. */
    tally_action (*map_function)(bool found, void *value, void *context);
    void *buffer;
};

/* *value comes in as the entry's payload, and goes out as what to store. */
static ALWAYS_INLINE tally_action ask_updater(struct call call, struct updater updater, bool found,
                                              uint64_t *value)
{
    if (!updater.buffer)
        return updater.function(found, value, updater.context);
    const struct map_layout layout = call.table->policy->map;
    const struct map_record *record = as_pointer(*value);
    if (found)
        map_read_as(layout, record, map_sequence(record), updater.buffer);
    else
        memset(updater.buffer, 0, layout.value_words * sizeof(uint64_t));
    *value = as_bits(updater.buffer);
    return updater.map_function(found, updater.buffer, updater.context);
}

/* RUNNING_UPDATE sends any call that the function makes to the slow path, which refuses writes. */
static ALWAYS_INLINE tally_action run_update(struct call call, const struct key *key,
                                             struct place *place, struct updater updater,
                                             bool found, uint64_t *value)
{
    const uint32_t fast_number = tally_self.fast_number;
    tally_self.fast_number = RUNNING_UPDATE;
    const tally_action action = ask_updater(call, updater, found, value);
    tally_self.fast_number = fast_number;
    if (UNLIKELY((unsigned)action > TALLY_REMOVE))
        tally_misuse(key->caller,
                     "the update function returned something other than a tally_action");
    call_publish(call);
    if (action == TALLY_STORE && key->kind != TALLY_MAP_KIND) /* which leaves a trace anyway */
        place->version = sweep_note_store(call.table, place->version);
    return action;
}

/* What an update function stores can be weighed only once the chain is unlocked. */
static ALWAYS_INLINE void count_late_bytes(struct call call, uint64_t change)
{
    count_literals(call, change);
    if (change != 0)
        budget_force_bytes(call_budget(call), change);
}

static ALWAYS_INLINE tally_status update_absent(struct call call, const struct key *key,
                                                struct place *place, struct updater updater)
{
    struct insertion insertion;
    const tally_status status = insertion_secure(call, key, place, key_bytes(key), &insertion);
    if (UNLIKELY(status != TALLY_OK)) {
        bucket_unlock(place->head, place->version);
        return write_fail(call, UPDATE_FAILED, status, key_bytes(key));
    }
    uint64_t value = 0;
    if (run_update(call, key, place, updater, false, &value) == TALLY_STORE) {
        insert_and_unlock(call, key, place, &insertion, value, UPDATE_ADDED);
        count_late_bytes(call, value_bytes(call, value));
    } else {
        insertion_cancel(call, place, &insertion);
        bucket_unlock(place->head, place->version);
        call_count(call, UPDATE_ABSENT, 1);
    }
    return write_end(call, TALLY_OK);
}

static ALWAYS_INLINE tally_status update_present(struct call call, const struct key *key,
                                                 struct place *place, struct updater updater)
{
    const uint64_t old = locked_value(key, place);
    uint64_t value = old;
    const tally_action action = run_update(call, key, place, updater, true, &value);
    if (LIKELY(action == TALLY_STORE && value != old)) {
        overwrite_and_unlock(call, key, place, value);
        call_count(call, UPDATE_REPLACED, 1);
        const size_t old_bytes = value_bytes(call, old);
        count_late_bytes(call, value_bytes(call, value) - old_bytes);
        call_end(call);
        if (key->kind != TALLY_MAP_KIND)
            value_retire(call.table, old, old_bytes);
    } else if (action == TALLY_REMOVE) {
        const struct departure departure = remove_and_unlock(call, key, place, old, UPDATE_REMOVED);
        write_end(call, TALLY_EXISTS);
        entry_retire(call.table, departure, RELEASED);
    } else {
        bucket_unlock(place->head, place->version);
        call_count(call, action == TALLY_STORE ? UPDATE_REPLACED : UPDATE_PRESENT, 1);
        call_end(call);
    }
    settle_if_due(); /* the function may have called tally_defer() */
    return TALLY_EXISTS;
}

static ALWAYS_INLINE tally_status attempt_update(enum mode mode, tally_table *table, struct key key,
                                                 struct updater updater)
{
    struct call call;
    struct place place;
    const enum search_result result = attempt_begin(mode, table, &key, WILL_WRITE, &call, &place);
    if (UNLIKELY(result == RETRY))
        return START_AGAIN;
    if (!place_lock(call, &place))
        return insertion_refused(call, &place, UPDATE_FAILED, key_bytes(&key));
    return result == FOUND ? update_present(call, &key, &place, updater)
                           : update_absent(call, &key, &place, updater);
}

/* ---- remove ---- */

struct removal {
    enum fate fate;
    const uint64_t *only; /* if not NULL, the entry stays unless it has this stamp_of() */
    /* For a sweep, which is not counted as a call on a key: the chain before `pick` was asked. */
    const struct chain_mark *mark;
};

/* What a removal returns if the entry has the value, but its mark does not hold. */
#define ASK_AGAIN TALLY_MORE

/* TALLY_EXISTS if it removed the key. */
static ALWAYS_INLINE tally_status attempt_remove(enum mode mode, tally_table *table, struct key key,
                                                 struct removal removal, void *previous)
{
    struct call call;
    struct place place;
    const enum search_result result = attempt_begin(mode, table, &key, MAY_WRITE, &call, &place);
    if (UNLIKELY(result == RETRY))
        return START_AGAIN;
    if (result == FOUND) {
        if (!place_lock(call, &place))
            return attempt_end(call, START_AGAIN);
        const uint64_t value = locked_value(&key, &place);
        const bool wanted = !removal.only || stamp_of(key.kind, value) == *removal.only;
        if (wanted && removal.mark &&
            !sweep_mark_holds(table, *removal.mark,
                              (struct chain_mark){place.head, place.version})) {
            bucket_unlock(place.head, place.version);
            return attempt_end(call, ASK_AGAIN);
        }
        if (wanted) {
            const struct departure departure = remove_and_unlock(
                call, &key, &place, value, removal.mark ? BULK_REMOVED : REMOVE_REMOVED);
            give_value(call, key.kind, value, previous);
            write_end(call, TALLY_EXISTS);
            entry_retire(table, departure, removal.fate);
            return TALLY_EXISTS;
        }
        bucket_unlock(place.head, place.version);
    }
    if (!removal.mark)
        call_count(call, REMOVE_ABSENT, 1);
    return attempt_end(call, TALLY_OK);
}

#endif
