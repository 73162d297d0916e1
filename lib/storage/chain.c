#include "storage/chain.h"

#include <string.h>

/* ---- Adding ---- */

tally_status tally_chain_reserve(struct array *array, uint64_t index, uint64_t hash,
                                 enum taker taker, struct vacancy *vacancy)
{
    struct bucket last = array_bucket(array, index);
    const unsigned free_slots = tally_free_slots(last.header);
    if (free_slots) {
        *vacancy =
            (struct vacancy){last, .index = tally_choose_slot(free_slots, hash, array->shape)};
        return TALLY_OK;
    }
    unsigned depth = 0;
    for (struct bucket overflow; (overflow = array_follow(array, last)).header; depth++)
        last = overflow;
    const size_t first_free = tally_first_slot(~slots_in_use(last.header));
    if (first_free < OVERFLOW_SLOTS) {
        *vacancy = (struct vacancy){last, first_free, .depth = depth};
        return TALLY_OK;
    }
    uint32_t number;
    const tally_status status = tally_overflow_take(&array->overflow, index, taker, &number);
    if (status == TALLY_OK)
        *vacancy = (struct vacancy){overflow_at(&array->overflow, number), 0, depth + 1, number,
                                    last.next};
    return status;
}

/* The filter bit is set first. Otherwise a walk could meet the entry while lookups still stopped at
 * the head. */
void tally_chain_occupy(struct tally_head *head, const struct vacancy *vacancy, uint64_t hash,
                        unsigned tag)
{
    if (vacancy->depth > 0) {
        tally_change_state(head, tally_filter_bit(hash) & ~head_state(head));
        TALLY_SYNC_POINT(AFTER_FILTER_SET);
    }
    bucket_occupy(vacancy->bucket, vacancy->index, tag);
    if (vacancy->new_overflow != NO_OVERFLOW) {
        TALLY_PUBLISH(vacancy->link, vacancy->new_overflow);
        TALLY_SYNC_POINT(AFTER_OVERFLOW_ATTACHED);
    }
}

/* ---- Removing ---- */

struct bucket tally_chain_last(const struct array *array, uint64_t index)
{
    struct bucket last = array_bucket(array, index);
    for (struct bucket overflow; (overflow = array_follow(array, last)).header;)
        last = overflow;
    return last;
}

/* The filter bits that the entries of the overflow buckets need. */
static uint32_t filter_of(const struct array *array, uint64_t index, uint64_t seed)
{
    uint32_t filter = 0;
    for (struct bucket overflow = array_bucket(array, index);
         filter != TALLY_FILTER && (overflow = array_follow(array, overflow)).header;) {
        for (unsigned used = slots_in_use(overflow.header); used; used &= used - 1) {
            const uint64_t word = TALLY_LOAD(array_slot(array, overflow, tally_first_slot(used)));
            filter |= tally_filter_bit(tally_mix(word, seed));
        }
    }
    return filter;
}

/* Fills a hole with an entry of the last bucket, so that only that bucket has free slots.
 *
 *   remover                     a reader looking for the entry that is pulled
 *   advance the version         (one that had matched the hole's old tag starts again)
 *                               passes the hole, still empty
 *   fill the hole
 *   advance the version
 *   vacate the original         finds nothing in the last bucket, but the version has changed */
static void pull_forward(const struct array *array, struct tally_head *head, struct bucket hole,
                         size_t hole_slot, struct bucket last)
{
    const size_t slot = tally_first_slot(slots_in_use(last.header));
    head_advance_version(head);
    slot_copy(array_slot(array, hole, hole_slot), array_slot(array, last, slot),
              array->shape.words);
    bucket_occupy(hole, hole_slot, tag_at(last.header, slot));
    head_advance_version(head);
    bucket_vacate(last, slot);
}

bool tally_chain_remove(struct array *array, uint64_t index, uint64_t seed, struct bucket bucket,
                        size_t slot)
{
    struct tally_head *head = array_head(array, index);
    const uint32_t old_filter = head_state(head) & TALLY_FILTER;
    const bool empties_bucket = slots_in_use(bucket.header) == 1U << slot;
    bucket_vacate(bucket, slot);
    if (old_filter == 0) {
        head_unlock_written(head, TALLY_VERSION);
        return empties_bucket;
    }
    struct bucket before_last = array_bucket(array, index);
    struct bucket last = array_follow(array, before_last);
    for (struct bucket overflow; (overflow = array_follow(array, last)).header; last = overflow)
        before_last = last;
    if (bucket.header != last.header)
        pull_forward(array, head, bucket, slot, last);

    const uint32_t emptied = slots_in_use(last.header) ? NO_OVERFLOW : TALLY_LOAD(before_last.next);
    if (emptied != NO_OVERFLOW) {
        TALLY_PUBLISH(before_last.next, NO_OVERFLOW);
        TALLY_SYNC_POINT(AFTER_OVERFLOW_DETACHED);
    }
    head_unlock_written(head, TALLY_VERSION + filter_of(array, index, seed) - old_filter);
    if (emptied == NO_OVERFLOW)
        return false;
    const uint32_t left = tally_overflow_give_back(&array->overflow, index, emptied);
    return (left & (left - 1)) == 0;
}

void tally_chain_discard(struct array *array, uint64_t index)
{
    for (uint32_t overflow = TALLY_LOAD(&array->next[index]), next; overflow != NO_OVERFLOW;
         overflow = next) {
        next = TALLY_LOAD(overflow_at(&array->overflow, overflow).next);
        tally_overflow_give_back(&array->overflow, index, overflow);
    }
    bucket_reset(array_bucket(array, index));
}

/* ---- Reading ---- */

/* One version of a chain can show an entry twice: where it is being pulled to, and in the last
 * overflow bucket. Returns the length without the second. */
static size_t drop_duplicate(const struct copies *copies, size_t length)
{
    const size_t width = copies->width, bytes = width * sizeof *copies->words;
    uint64_t *words = copies->words + copies->count * width;
    uint8_t *tags = copies->tags + copies->count;
    for (size_t late = length - min_u64(length, OVERFLOW_SLOTS); late < length; late++) {
        for (size_t early = 0; early < late; early++) {
            if (tags[early] == tags[late] &&
                memcmp(words + early * width, words + late * width, bytes) == 0) {
                memmove(words + late * width, words + (length - 1) * width, bytes);
                tags[late] = tags[length - 1];
                return length - 1;
            }
        }
    }
    return length;
}

static bool is_selected(struct selection selection, uint64_t word)
{
    if (!selection.range)
        return true;
    const uint64_t hash = tally_mix(word, selection.seed);
    return hash >= selection.range->first && hash <= selection.range->last;
}

/* Copies a bucket's selected entries, and returns `seen` plus their number. A tag that is 0 when it
 * is read again belongs to an entry whose remove has yet to advance the version, and is skipped. */
static size_t copy_selected(const struct array *array, struct bucket bucket, size_t seen,
                            struct selection selection, const struct copies *copies)
{
    unsigned used = slots_in_use(bucket.header);
    TALLY_SYNC_POINT(AFTER_TAGS_READ);
    if (copies->room == 0)
        return seen + slots_count(used);
    for (; used; used &= used - 1) {
        const uint64_t *slot = array_slot(array, bucket, tally_first_slot(used));
        const unsigned tag = tag_at(bucket.header, tally_first_slot(used));
        if (tag == 0 || !is_selected(selection, TALLY_LOAD(slot)))
            continue;
        const size_t at = copies->count + seen - selection.skip;
        if (seen++ >= selection.skip && at < copies->room) {
            slot_copy_out(copies->words + at * copies->width, slot, copies->width);
            copies->tags[at] = (uint8_t)tag;
        }
    }
    return seen;
}

/* False if the chain changed meanwhile. */
static bool try_read(const struct array *array, uint64_t index, struct selection selection,
                     const struct copies *copies, size_t *length)
{
    const struct tally_head *head = array_head(array, index);
    const uint32_t state = head_begin_reading(head);
    size_t seen = 0;
    for (struct bucket bucket = array_bucket(array, index);;) {
        seen = copy_selected(array, bucket, seen, selection, copies);
        const uint32_t next = state & TALLY_FILTER ? TALLY_LOAD(bucket.next) : NO_OVERFLOW;
        TALLY_SYNC_POINT(AFTER_NEXT_READ);
        const uint32_t now = head_state(head);
        if (!state_is_unchanged(now, state))
            return false;
        if (next == NO_OVERFLOW) {
            const bool whole = selection.skip == 0 && copies->count + seen <= copies->room;
            /* A writer that began to pull an entry forward at this version still has the lock. */
            const bool may_repeat = (now & TALLY_LOCKED) && bucket.header != head;
            *length = whole && may_repeat && seen > 1 ? drop_duplicate(copies, seen) : seen;
            return true;
        }
        bucket = overflow_at(&array->overflow, next);
    }
}

size_t tally_chain_read(const struct array *array, uint64_t index, struct selection selection,
                        const struct copies *copies)
{
    size_t length;
    while (!try_read(array, index, selection, copies, &length)) {
        if (head_is_moved(array_head(array, index)))
            return CHAIN_MOVED;
    }
    return length;
}

size_t tally_chain_first_words(const struct array *array, uint64_t index, uint64_t *words,
                               size_t room)
{
    uint8_t tags[MOST_FIRST_WORDS];
    ASSERT(room <= MOST_FIRST_WORDS);
    return tally_chain_read(array, index, (struct selection){0},
                            &(struct copies){words, tags, .width = 1, .room = room});
}

size_t tally_chain_words(const struct array *array, uint64_t index)
{
    if (!(head_state(array_head(array, index)) & TALLY_FILTER))
        return slots_count(slots_in_use(array_head(array, index)));
    uint64_t words[MOST_FIRST_WORDS];
    const size_t length = tally_chain_first_words(array, index, words, MOST_FIRST_WORDS);
    size_t different = 0;
    for (size_t i = 0; length != CHAIN_MOVED && i < min_u64(length, MOST_FIRST_WORDS); i++) {
        size_t first = 0;
        while (words[first] != words[i])
            first++;
        different += first == i;
    }
    return different;
}

/* ---- Gathering: the fast way to read chains, for walks ----
 *
 * A branch on whether a slot is in use is unpredictable, and a misprediction costs as much as
 * copying a whole head. So small slots are all copied, each to the place that the next entry should
 * have. The copy of an unused slot is then overwritten by the following one. */

/* On x86-64 two words take one load, which reads each whole and is ordered like any other. */
static ALWAYS_INLINE void copy_slot(uint64_t *to, const uint64_t *slot, size_t words)
{
    size_t copied = 0;
#if TALLY_X86
    for (; copied + 2 <= words; copied += 2) {
        const tally_tags pair = tally_tags_of((const void *)(slot + copied));
        memcpy(to + copied, &pair, sizeof pair);
    }
#endif
    slot_copy_out(to + copied, slot + copied, words - copied);
}

/* A head is copied in halves. Only slots of STRING_WORDS or more may be strings, which need their
 * tags. */
enum { HALF_SLOTS = 6, STRING_WORDS = 3 };

/* For a set of up to 7 slots: byte i of the result is how many of the first i are in it.
 * The first multiplication gives each bit a byte of its own, and the second sums them. */
static ALWAYS_INLINE uint64_t running_totals(unsigned set)
{
    const uint64_t bytes = UINT64_C(0x0101010101010101);
    return (set * UINT64_C(0x0002040810204081) & bytes) * (bytes << 8);
}

/* Appends the slots that are in use, and returns the new count. There must be room for all the
 * slots. Wide ones, of over four words, are worth a branch each. */
static ALWAYS_INLINE size_t copy_bucket(struct bucket bucket, size_t slots, size_t words,
                                        struct copies to, bool is_wide)
{
    const bool with_tags = words >= STRING_WORDS;
    const unsigned used = slots_in_use(bucket.header);
    TALLY_SYNC_POINT(AFTER_TAGS_READ);
    if (is_wide) {
        for (unsigned left = used; left; left &= left - 1, to.count++) {
            const size_t slot = tally_first_slot(left);
            copy_slot(to.words + to.count * to.width, bucket.slots + slot * words, to.width);
            to.tags[to.count] = (uint8_t)tag_at(bucket.header, slot);
        }
        return to.count;
    }
    const size_t run = min_u64(slots, HALF_SLOTS);
#pragma GCC unroll 2
    for (size_t first = 0; first < slots; first += run) {
        uint64_t *out = to.words + to.count * words;
        uint64_t before = running_totals(used >> first & ((1U << run) - 1));
        uint64_t offsets = before * words;
#pragma GCC unroll 6
        for (size_t i = first; i < first + run; i++, offsets >>= 8) {
            copy_slot(out + (uint8_t)offsets, bucket.slots + i * words, words);
            if (with_tags)
                to.tags[to.count + (uint8_t)(before >> 8 * (i - first))] =
                    (uint8_t)tag_at(bucket.header, i);
        }
        to.count += (uint8_t)(before >> 8 * run);
    }
    return to.count;
}

/* An overflow bucket that has left its chain by the time it is read still holds the number of an
 * overflow bucket or of none, so following it is harmless. */
static ALWAYS_INLINE bool gather_chain(const struct array *array, uint64_t index, size_t words,
                                       struct copies *copies, bool is_wide)
{
    struct copies to = *copies;
    const struct bucket head = {array_head(array, index),
                                array->slots + index * TALLY_HEAD_SLOTS * words,
                                array->next + index};
    const uint32_t state = head_begin_reading(head.header);
    /* The head of a table with no array is always locked, and has no slots to copy. */
    if (UNLIKELY((state & TALLY_LOCKED) || to.count + TALLY_HEAD_SLOTS > to.room))
        return false;
    to.count = copy_bucket(head, TALLY_HEAD_SLOTS, words, to, is_wide);
    for (struct bucket bucket = head;
         (state & TALLY_FILTER) && (bucket = array_follow(array, bucket)).header;) {
        TALLY_SYNC_POINT(AFTER_NEXT_READ);
        if (UNLIKELY(to.count + OVERFLOW_SLOTS > to.room))
            return false;
        to.count = copy_bucket(bucket, OVERFLOW_SLOTS, words, to, is_wide);
    }
    /* Unlocked both before and after, so no entry was being pulled forward or rewritten. */
    if (UNLIKELY(head_state(head.header) != (state | TALLY_LIVE)))
        return false;
    copies->longest_chain = max_u64(copies->longest_chain, to.count - copies->count);
    copies->count = to.count;
    return true;
}

static ALWAYS_INLINE void fetch_chain(const struct array *array, uint64_t index, size_t words)
{
    const uint64_t *slots = array->slots + index * TALLY_HEAD_SLOTS * words;
    tally_fetch(array_head(array, index), false);
    tally_fetch(array->next + index, false);
    tally_fetch_all(slots, (unsigned)words);
}

static ALWAYS_INLINE size_t gather(const struct array *array, const uint32_t *indexes, size_t count,
                                   uint32_t near_flips, uint32_t far_flips, struct copies *copies,
                                   size_t words, bool is_wide)
{
    struct copies to = {copies->words, copies->tags, is_wide ? copies->width : words,
                        copies->count, copies->room, copies->longest_chain};
    size_t taken = 0;
    for (; taken < count; taken++) {
        if (far_flips != 0) {
            fetch_chain(array, indexes[taken] ^ far_flips, words);
            array_prefetch_overflow(array, indexes[taken] ^ near_flips);
        }
        if (!gather_chain(array, indexes[taken], words, &to, is_wide))
            break;
    }
    *copies = to;
    return taken;
}

size_t tally_chain_gather(const struct array *array, const uint32_t *indexes, size_t count,
                          uint32_t near_flips, uint32_t far_flips, struct copies *copies)
{
    const size_t words = array->shape.words;
    if (words == 1)
        return gather(array, indexes, count, near_flips, far_flips, copies, 1, false);
    if (words == 2)
        return gather(array, indexes, count, near_flips, far_flips, copies, 2, false);
    if (words == 3)
        return gather(array, indexes, count, near_flips, far_flips, copies, 3, false);
    if (words == 4)
        return gather(array, indexes, count, near_flips, far_flips, copies, 4, false);
    return gather(array, indexes, count, near_flips, far_flips, copies, words, true);
}
