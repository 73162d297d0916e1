/* The usual write: to a key that fits in its slot, in a chain's head.
 *
 * It takes the steps of write.h's fast attempts, in their order, but gives up before it locks on
 * anything that needs a call in the middle, and leaves the rest to one call at the end. So it saves
 * few registers, and restoring them takes few loads. docs/design.md says why those count. */
#ifndef TALLY_LIB_OPS_HEAD_WRITE_H
#define TALLY_LIB_OPS_HEAD_WRITE_H

#include "ops/write.h"

enum write_kind { ADD, PUT, INCREMENT, REMOVE };

/* Whether the slot holds all of it, so that finding it follows no pointer and calls nothing. */
static ALWAYS_INLINE bool key_fits_slot(const struct key *key)
{
    return key->kind == TALLY_U64 || key->rule == BY_TAIL;
}

/* What an attempt returns if it did nothing, because the write is one for the general fast path. */
#define PAST_HEAD TALLY_MORE

/* Wakes any sleepers, notes an add or a remove if that is due, ends the call, and retires `old` if
 * `outcome` says that it has left. */
void tally_head_write_finish(tally_table *table, struct counter_line *line, struct bucket *head,
                             uint64_t word, uint64_t old, enum counter outcome);

static ALWAYS_INLINE void head_write_end(struct call call, const struct key *key,
                                         const struct place *place, uint64_t old, bool more_to_do,
                                         enum counter outcome)
{
    if (anyone_is_parked() || UNLIKELY(more_to_do)) {
        tally_head_write_finish(call.table, call.line, place->head, key->word, old, outcome);
    } else {
        SYNC_POINT(AFTER_UNLOCK);
        call_end(call);
    }
}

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
    bucket_publish(place->head, place->version + STATE_VERSION);
    if (outcome == UPDATE_ADDED)
        set_if_wanted(stored, value);
    head_write_end(call, key, place, 0, line_note_is_due(call.line), outcome);
    settle_if_due();
    return TALLY_OK;
}

static ALWAYS_INLINE tally_status head_overwrite(struct call call, const struct key *key,
                                                 const struct place *place, enum write_kind kind,
                                                 uint64_t operand, uint64_t *out)
{
    if (!place_lock(call, place))
        return attempt_end(call, START_AGAIN);
    const uint64_t old = locked_value(key, place);
    const uint64_t value = kind == PUT ? operand : old + operand;
    slot_set_payload(place_slot(place, key->kind), value);
    SYNC_POINT(AFTER_OVERWRITE);
    bucket_publish(place->head, place->version);
    set_if_wanted(out, kind == PUT ? old : value);
    const enum counter outcome = kind == PUT ? PUT_REPLACED : UPDATE_REPLACED;
    call_count(call, outcome, 1);
    if (kind == PUT && UNLIKELY(call.table->policy->release) && old != value)
        head_write_end(call, key, place, old, true, outcome);
    else
        head_write_end(call, key, place, 0, false, UPDATE_REPLACED);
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
    bucket_publish(place->head, place->version + STATE_VERSION);
    set_if_wanted(previous, old);
    head_write_end(call, key, place, old,
                   line_note_is_due(call.line) || call.table->policy->release, REMOVE_REMOVED);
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
    return kind == REMOVE ? head_remove(call, &key, &place, out)
                          : head_overwrite(call, &key, &place, kind, operand, out);
}

#endif
