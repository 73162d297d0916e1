#include "storage/chain.h"

/* ---- Adding ---- */

tally_status tally_chain_extend(struct array *array, struct bucket *head, struct vacancy *vacancy)
{
    *vacancy = (struct vacancy){.last = head};
    for (struct bucket *overflow; (overflow = array_follow(array, vacancy->last)); vacancy->depth++)
        vacancy->last = overflow;

    const size_t index =
        vacancy->last == head ? OVERFLOW_SLOTS : slots_first(tags_free(bucket_tags(vacancy->last)));
    if (index < OVERFLOW_SLOTS) {
        vacancy->bucket = vacancy->last;
        vacancy->index = index;
        return TALLY_OK;
    }
    const tally_status status =
        tally_overflow_take(&array->overflow, array_index(array, head), &vacancy->new_overflow);
    if (status == TALLY_OK) {
        vacancy->bucket = overflow_at(&array->overflow, vacancy->new_overflow);
        vacancy->depth++;
    }
    return status;
}

/* The filter comes first, so that every search can reach the entry from the moment any can. */
void tally_chain_fill_overflow(struct bucket *head, const struct vacancy *vacancy, uint8_t tag,
                               uint64_t word, uint64_t payload)
{
    bucket_set_tags(head, bucket_tags(head) | filter_bit(tag));
    SYNC_POINT(AFTER_FILTER_SET);
    bucket_fill(vacancy->bucket, vacancy->index, tag, word, payload);
    if (vacancy->new_overflow != NO_OVERFLOW) {
        bucket_set_next(vacancy->last, vacancy->new_overflow);
        SYNC_POINT(AFTER_OVERFLOW_ATTACHED);
    }
}

/* ---- Removing ---- */

struct bucket *tally_chain_last(const struct array *array, struct bucket *head)
{
    struct bucket *last = head;
    for (struct bucket *overflow; (overflow = array_follow(array, last));)
        last = overflow;
    return last;
}

static void rebuild_filter(const struct array *array, struct bucket *head)
{
    uint64_t filter = 0;
    for (const struct bucket *overflow = head; (overflow = array_follow(array, overflow));) {
        const uint64_t tags = bucket_tags(overflow);
        for (slot_set used = tags_used(tags); used; used = slots_rest(used))
            filter |= filter_bit(tags_at(tags, slots_first(used)));
    }
    bucket_set_tags(head, (bucket_tags(head) & ~FILTER_BITS) | filter);
}

/* Fills a hole with an entry of the last overflow bucket, so that churn cannot leave chains strung
 * out.
 *
 *   remover                          a reader looking for the entry that is pulled
 *   advance the version              (one that had matched the hole's old tag starts again)
 *                                    passes the hole, still empty
 *   fill the hole
 *   advance the version
 *   vacate the original              finds nothing in the last overflow bucket, but the version has
 * changed */
static bucket_version pull_forward(struct bucket *head, bucket_version version, struct bucket *hole,
                                   size_t hole_index, struct bucket *last)
{
    const uint64_t tags = bucket_tags(last);
    const size_t index = slots_first(tags_used(tags));
    const struct slot *slot = &last->slots[index];
    version = bucket_advance(head, version);
    bucket_fill(hole, hole_index, tags_at(tags, index), slot_word(slot), slot_payload(slot));
    version = bucket_advance(head, version);
    bucket_vacate(last, index);
    return version;
}

bool tally_chain_remove_overflowed(struct array *array, struct bucket *head, bucket_version version,
                                   struct bucket *bucket, size_t index)
{
    struct bucket *before_last = head;
    struct bucket *last = array_follow(array, head);
    for (struct bucket *overflow; (overflow = array_follow(array, last)); last = overflow)
        before_last = last;

    bucket_vacate(bucket, index);
    if (bucket != last)
        version = pull_forward(head, version, bucket, index, last);

    const uint32_t emptied = bucket_tags(last) == 0 ? bucket_next(before_last) : NO_OVERFLOW;
    if (emptied != NO_OVERFLOW) {
        bucket_set_next(before_last, NO_OVERFLOW);
        SYNC_POINT(AFTER_OVERFLOW_DETACHED);
    }
    rebuild_filter(array, head);
    bucket_unlock_changed(head, version);
    if (emptied == NO_OVERFLOW)
        return false;
    const uint32_t left =
        tally_overflow_give_back(&array->overflow, array_index(array, head), emptied);
    return (left & (left - 1)) == 0;
}

void tally_chain_discard(struct array *array, struct bucket *head)
{
    for (uint32_t overflow = bucket_next(head), next; overflow != NO_OVERFLOW; overflow = next) {
        next = bucket_next(overflow_at(&array->overflow, overflow));
        tally_overflow_give_back(&array->overflow, array_index(array, head), overflow);
    }
    bucket_reset(head);
}

/* ---- Reading ---- */

/* One version of a chain can show an entry twice: where it is being pulled to, and in the last
 * overflow bucket. Returns the length without the second. */
static size_t drop_duplicate(struct entry *entries, size_t length)
{
    for (size_t late = length - OVERFLOW_SLOTS; late < length; late++) {
        for (size_t early = 0; early < late; early++) {
            if (entries[early].word == entries[late].word &&
                entries[early].payload == entries[late].payload) {
                entries[late] = entries[length - 1];
                return length - 1;
            }
        }
    }
    return length;
}

static ALWAYS_INLINE struct entry entry_in(const struct slot *slot)
{
    const uint64_t word = slot_word(slot);
    const uint64_t payload = slot_payload(slot);
    return (struct entry){word, payload, payload};
}

/* Copies every slot and keeps those in use, since a loop over only those would be mispredicted. */
static ALWAYS_INLINE size_t copy_all(const struct bucket *bucket, uint64_t tags, size_t slots,
                                     struct entry *out)
{
    size_t count = 0;
#pragma GCC unroll 7
    for (size_t i = 0; i < slots; i++) {
        out[count] = entry_in(&bucket->slots[i]);
        count += tags_at(tags, i) != 0;
    }
    return count;
}

/* Returns `seen` with the bucket's entries added. */
static size_t copy_some(const struct bucket *bucket, uint64_t tags, size_t seen, size_t skip,
                        struct entry *out, size_t room)
{
    for (slot_set used = tags_used(tags); used; used = slots_rest(used), seen++) {
        if (seen - skip < room)
            out[seen - skip] = entry_in(&bucket->slots[slots_first(used)]);
    }
    return seen;
}

/* False if the chain changed meanwhile. */
static bool try_read(const struct array *array, const struct bucket *head, size_t skip,
                     struct entry *out, size_t room, size_t *length)
{
    const bucket_version version = bucket_read_version(head);
    size_t seen = 0;
    for (const struct bucket *bucket = head;;) {
        const uint64_t tags = bucket_tags(bucket);
        SYNC_POINT(AFTER_TAGS_READ);
        if (room == 0)
            seen += slots_count(tags_used(tags));
        else if (skip > 0 || seen + HEAD_SLOTS > room)
            seen = copy_some(bucket, tags, seen, skip, out, room);
        else if (bucket == head)
            seen = copy_all(bucket, tags, HEAD_SLOTS, out);
        else
            seen += copy_all(bucket, tags, OVERFLOW_SLOTS, out + seen);
        const uint32_t next = bucket_next(bucket);
        SYNC_POINT(AFTER_NEXT_READ);
        /* Whoever began a pull at this version still holds the lock, or the version has gone. */
        const uint32_t state = bucket_state(head);
        if ((state | STATE_LOCKED) != version)
            return false;
        if (next == NO_OVERFLOW) {
            const bool whole = skip == 0 && seen <= room;
            const bool may_repeat = (state & STATE_LOCKED) && seen > HEAD_SLOTS;
            *length = whole && may_repeat ? drop_duplicate(out, seen) : seen;
            return true;
        }
        bucket = overflow_at(&array->overflow, next);
    }
}

size_t tally_chain_read(const struct array *array, const struct bucket *head, size_t skip,
                        struct entry *out, size_t room)
{
    size_t length;
    while (!try_read(array, head, skip, out, room, &length)) {
        if (bucket_is_moved(head))
            return CHAIN_MOVED;
    }
    return length;
}
