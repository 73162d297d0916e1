#include "storage/chain.h"

/* ---- Adding ---- */

tally_status tally_chain_extend(struct array *array, struct bucket *head, enum taker taker,
                                struct vacancy *vacancy)
{
    ASSERT(!tags_free(bucket_tags(head)));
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
    const tally_status status = tally_overflow_take(&array->overflow, array_index(array, head),
                                                    taker, &vacancy->new_overflow);
    if (status == TALLY_OK) {
        vacancy->bucket = overflow_at(&array->overflow, vacancy->new_overflow);
        vacancy->depth++;
    }
    return status;
}

/* The filter comes first, so that every search can reach the entry from the moment any can. */
void tally_chain_fill_overflow(struct bucket *head, enum width width, const struct vacancy *vacancy,
                               uint8_t tag, const struct entry *entry)
{
    bucket_set_tags(head, bucket_tags(head) | filter_bit(tag));
    SYNC_POINT(AFTER_FILTER_SET);
    bucket_fill(vacancy->bucket, width, vacancy->index, tag, entry);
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

/* Fills a hole with an entry of the last bucket, so that churn cannot leave chains strung out.
 *
 *   remover                     a reader looking for the entry that is pulled
 *   advance the version         (one that had matched the hole's old tag starts again)
 *                               passes the hole, still empty
 *   fill the hole
 *   advance the version
 *   vacate the original         finds nothing in the last bucket, but the version has changed */
static bucket_version pull_forward(struct bucket *head, enum width width, bucket_version version,
                                   struct bucket *hole, size_t hole_index, struct bucket *last)
{
    const uint64_t tags = bucket_tags(last);
    ASSERT(tags != 0);
    const size_t index = slots_first(tags_used(tags));
    struct entry entry;
    bucket_copy(last, width, index, &entry);
    version = bucket_advance(head, version);
    bucket_fill(hole, width, hole_index, tags_at(tags, index), &entry);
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
        version = pull_forward(head, array->width, version, bucket, index, last);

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

static bool are_alike(const struct entry *a, const struct entry *b, enum width width)
{
    return a->word == b->word && a->payload == b->payload &&
           (width == NARROW || tails_are_equal(a->tail, b->tail));
}

/* One version of a chain can show an entry twice: where it is being pulled to, and in the last
 * overflow bucket. Returns the length without the second. */
static size_t drop_duplicate(struct entry *entries, size_t length, enum width width)
{
    for (size_t late = length - min_u64(length, OVERFLOW_SLOTS); late < length; late++) {
        for (size_t early = 0; early < late; early++) {
            if (are_alike(&entries[early], &entries[late], width)) {
                entries[late] = entries[length - 1];
                return length - 1;
            }
        }
    }
    return length;
}

/* Which entries of a chain to copy, and where to. */
struct selection {
    const struct hash_range *range; /* NULL for any */
    uint64_t seed;
    size_t skip, room;
    struct entry *out;
};

static bool is_in_range(const struct selection *selection, uint64_t word)
{
    if (!selection->range)
        return true;
    const uint64_t hash = hash_mix(word, selection->seed);
    return hash >= selection->range->first && hash <= selection->range->last;
}

/* Returns `seen` with the bucket's entries added. */
static size_t copy_selected(const struct bucket *bucket, enum width width, uint64_t tags,
                            size_t seen, const struct selection *selection)
{
    for (slot_set used = tags_used(tags); used; used = slots_rest(used)) {
        const size_t index = slots_first(used);
        if (!is_in_range(selection, slot_word(bucket_slot(bucket, width, index))))
            continue;
        if (seen - selection->skip < selection->room)
            bucket_copy(bucket, width, index, &selection->out[seen - selection->skip]);
        seen++;
    }
    return seen;
}

/* False if the chain changed meanwhile. */
static bool try_read(const struct array *array, const struct bucket *head,
                     const struct selection *selection, size_t *length)
{
    const bucket_version version = bucket_read_version(head);
    size_t seen = 0;
    for (const struct bucket *bucket = head;;) {
        const uint64_t tags = bucket_tags(bucket);
        SYNC_POINT(AFTER_TAGS_READ);
        seen = selection->out ? copy_selected(bucket, array->width, tags, seen, selection)
                              : seen + slots_count(tags_used(tags));
        const uint32_t next = bucket_next(bucket);
        SYNC_POINT(AFTER_NEXT_READ);
        /* Whoever began a pull at this version still holds the lock, or the version has gone. */
        const uint32_t state = bucket_state(head);
        if ((state | STATE_LOCKED) != version)
            return false;
        if (next == NO_OVERFLOW) {
            const bool whole = selection->out && selection->skip == 0 && seen <= selection->room;
            const bool may_repeat = (state & STATE_LOCKED) && bucket != head;
            *length =
                whole && may_repeat ? drop_duplicate(selection->out, seen, array->width) : seen;
            return true;
        }
        bucket = overflow_at(&array->overflow, next);
    }
}

static size_t read_selected(const struct array *array, const struct bucket *head,
                            const struct selection *selection)
{
    size_t length;
    while (!try_read(array, head, selection, &length)) {
        if (bucket_is_moved(head))
            return CHAIN_MOVED;
    }
    return length;
}

size_t tally_chain_read(const struct array *array, const struct bucket *head, size_t skip,
                        struct entry *out, size_t room)
{
    return read_selected(array, head, &(struct selection){.skip = skip, .room = room, .out = out});
}

size_t tally_chain_read_range(const struct array *array, const struct bucket *head, uint64_t seed,
                              struct hash_range range, struct entry *out, size_t room)
{
    return read_selected(array, head, &(struct selection){&range, seed, 0, room, out});
}

size_t tally_chain_words(const struct array *array, const struct bucket *head)
{
    enum { EXAMINED = 64 };
    if (bucket_next(head) == NO_OVERFLOW)
        return slots_count(tags_used(bucket_tags(head)));
    struct entry entries[EXAMINED];
    const size_t length = tally_chain_read(array, head, 0, entries, EXAMINED);
    size_t words = 0;
    for (size_t i = 0; length != CHAIN_MOVED && i < min_u64(length, EXAMINED); i++) {
        size_t first = 0;
        while (entries[first].word != entries[i].word)
            first++;
        words += first == i;
    }
    return words;
}
