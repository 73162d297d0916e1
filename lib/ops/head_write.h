/* The usual write: to a key that fits in its slot, in a chain's head.
 *
 * It takes the steps of write.h's fast attempts. If one would need a call under the lock, it gives
 * up before it locks, and it leaves any later calls to one at the end. So it saves few registers,
 * and restoring them takes few loads. docs/design.md says why those count. */
#ifndef TALLY_LIB_OPS_HEAD_WRITE_H
#define TALLY_LIB_OPS_HEAD_WRITE_H

#include "ops/write.h"

enum write_kind { ADD, PUT, INCREMENT, REMOVE };

/* Whether the slot holds all of it, so that finding it follows no pointer and calls nothing. */
static ALWAYS_INLINE bool key_fits_slot(const struct key *key)
{
    return key->kind == TALLY_U64 || key->rule == BY_TAIL;
}

/* What an attempt here returns if it did nothing, because the write is one for the general fast
 * path. It never has a sweep's mark, and so never returns ASK_AGAIN, which is the same status. */
#define PAST_HEAD TALLY_MORE

/* What a write may still have to do once it has unlocked. */
enum leftovers { NOTES_INSERT = 1, NOTES_ERASE = 2, RETIRES_OLD = 4 };

/* Wakes any sleepers, does the `leftovers`, and ends the call. */
void tally_head_write_finish(tally_table *table, struct counter_line *line, struct bucket *head,
                             uint64_t word, uint64_t old, unsigned leftovers);

static ALWAYS_INLINE void head_write_end(struct call call, const struct key *key,
                                         const struct place *place, uint64_t old,
                                         unsigned leftovers)
{
    if (UNLIKELY(leftovers != 0) || anyone_is_parked()) {
        tally_head_write_finish(call.table, call.line, place->head, key->word, old, leftovers);
    } else {
        SYNC_POINT(AFTER_UNLOCK);
        call_end(call);
    }
}

/* The slot is chosen before the lock, whose version proves that it is still free. */
static ALWAYS_INLINE tally_status head_insert(struct call call, const struct key *key,
                                              const struct place *place, uint64_t value,
                                              uint64_t *stored, enum counter outcome)
{
    const slot_set free_slots = bucket_match(place->head, FREE_PATTERN);
    if (UNLIKELY(!free_slots))
        return attempt_end(call, PAST_HEAD);
    if (!place_lock(call, place))
        return attempt_end(call, START_AGAIN);
    const struct entry entry = entry_make(call, key, NULL, value);
    bucket_fill(place->head, width_of(key->kind), slots_first(free_slots), tag_of(key->hash),
                &entry);
    call_count(call, outcome, 1);
    bucket_publish(place->head, version_after(place->version));
    if (outcome == UPDATE_ADDED)
        set_if_wanted(stored, value);
    head_write_end(call, key, place, 0, line_note_is_due(call.line) ? NOTES_INSERT : 0);
    settle_if_due();
    return TALLY_OK;
}

static ALWAYS_INLINE void head_overwrite(struct call call, const struct key *key,
                                         const struct place *place, uint64_t value,
                                         enum counter outcome)
{
    slot_set_payload(place_slot(place, key->kind), value);
    SYNC_POINT(AFTER_OVERWRITE);
    bucket_publish(place->head, place->version);
    call_count(call, outcome, 1);
}

/* *previous is set before any other thread can see the new value, of which it may be a field. */
static ALWAYS_INLINE tally_status head_put(struct call call, const struct key *key,
                                           const struct place *place, uint64_t value,
                                           uint64_t *previous)
{
    if (!place_lock(call, place))
        return attempt_end(call, START_AGAIN);
    const uint64_t old = locked_value(key, place);
    set_if_wanted(previous, old);
    head_overwrite(call, key, place, value, PUT_REPLACED);
    head_write_end(call, key, place, old,
                   UNLIKELY(call.table->policy->release) && old != value ? RETIRES_OLD : 0);
    return TALLY_EXISTS;
}

static ALWAYS_INLINE tally_status head_increment(struct call call, const struct key *key,
                                                 const struct place *place, uint64_t amount,
                                                 uint64_t *result)
{
    if (!place_lock(call, place))
        return attempt_end(call, START_AGAIN);
    const uint64_t value = locked_value(key, place) + amount;
    head_overwrite(call, key, place, value, UPDATE_REPLACED);
    set_if_wanted(result, value);
    head_write_end(call, key, place, 0, 0);
    return TALLY_EXISTS;
}

/* To pull an entry forward, or to empty a chain, which may start a shrink, is past it. */
static ALWAYS_INLINE tally_status head_remove(struct call call, const struct key *key,
                                              const struct place *place, uint64_t *previous)
{
    if (UNLIKELY(bucket_next(place->head) != NO_OVERFLOW ||
                 tags_without(bucket_tags(place->head), place->index) == 0))
        return attempt_end(call, PAST_HEAD);
    if (!place_lock(call, place))
        return attempt_end(call, START_AGAIN);
    const uint64_t old = locked_value(key, place);
    call_count(call, REMOVE_REMOVED, 1);
    SYNC_POINT(AFTER_REMOVAL_COUNTED);
    bucket_vacate(place->head, place->index);
    bucket_publish(place->head, version_after(place->version));
    set_if_wanted(previous, old);
    head_write_end(call, key, place, old,
                   (line_note_is_due(call.line) ? NOTES_ERASE : 0) |
                       (call.table->policy->release ? RETIRES_OLD : 0));
    settle_if_due();
    return TALLY_EXISTS;
}

/* `operand` is the value or the amount, and `out` is as for the public call. */
static ALWAYS_INLINE tally_status attempt_in_head(enum write_kind kind, tally_table *table,
                                                  struct key key, uint64_t operand, uint64_t *out)
{
    struct call call;
    struct place place;
    const enum intent intent = kind == PUT || kind == INCREMENT ? WILL_WRITE : MAY_WRITE;
    const enum search_result result = attempt_begin(HEAD_ONLY, table, &key, intent, &call, &place);
    if (UNLIKELY(result == RETRY))
        return START_AGAIN;
    if (kind == INCREMENT && UNLIKELY(table->policy->release)) /* misuse */
        return attempt_end(call, START_AGAIN);
    if (UNLIKELY(result == GO_ON))
        return attempt_end(call, PAST_HEAD);
    if (result == ABSENT && kind == REMOVE) {
        call_count(call, REMOVE_ABSENT, 1);
        return attempt_end(call, TALLY_OK);
    }
    if (result == ABSENT)
        return head_insert(call, &key, &place, operand, out,
                           kind == ADD   ? ADD_ADDED
                           : kind == PUT ? PUT_ADDED
                                         : UPDATE_ADDED);
    if (kind == ADD) {
        set_if_wanted(out, place.payload);
        call_count(call, ADD_PRESENT, 1);
        return attempt_end(call, TALLY_EXISTS);
    }
    return kind == PUT         ? head_put(call, &key, &place, operand, out)
           : kind == INCREMENT ? head_increment(call, &key, &place, operand, out)
                               : head_remove(call, &key, &place, out);
}

#endif
