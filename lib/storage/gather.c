#include "storage/gather.h"

#include "storage/entry.h"

/* On x86-64 two words take one load, which reads each whole and is ordered like any other. */
static ALWAYS_INLINE void copy_slot(uint64_t *to, const uint64_t *slot, size_t words)
{
#if TALLY_X86
    if (words == 1) {
        slot_copy_out(to, slot, 1);
        return;
    }
    const tally_tags pair = tally_tags_of((const void *)slot);
    memcpy(to, &pair, sizeof pair);
    slot_copy_out(to + 2, slot + 2, words - 2);
#else
    slot_copy_out(to, slot, words);
#endif
}

enum { GROUP_SLOTS = 6 };

/* For a set of up to 7 slots: byte i of the result is how many of the first i are in it.
 * The first multiplication gives each bit a byte of its own, and the second sums them. */
static ALWAYS_INLINE uint64_t running_totals(unsigned set)
{
    const uint64_t bytes = UINT64_C(0x0101010101010101);
    return (set * UINT64_C(0x0002040810204081) & bytes) * (bytes << 8);
}

/* Appends the slots that are in use, and returns the new count. There must be room for all. */
static ALWAYS_INLINE size_t copy_bucket(struct bucket bucket, size_t slots, size_t words,
                                        struct copies to, bool is_wide)
{
    const bool with_tags = words == STRING_SHAPE.words;
    const unsigned used = slots_in_use(bucket.header);
    TALLY_SYNC_POINT(AFTER_TAGS_READ);
    if (is_wide) {
        for (unsigned left = used; left; left &= left - 1, to.count++) {
            const size_t slot = tally_first_slot(left);
            slot_copy_out(to.words + to.count * to.width, bucket.slots + slot * words, to.width);
            to.tags[to.count] = (uint8_t)tag_at(bucket.header, slot);
        }
        return to.count;
    }
    const size_t group = min_u64(slots, GROUP_SLOTS);
#pragma GCC unroll 2
    for (size_t first = 0; first < slots; first += group) {
        uint64_t *out = to.words + to.count * words;
        uint64_t before = running_totals(used >> first & ((1U << group) - 1));
        uint64_t offsets = before * words;
#pragma GCC unroll 6
        for (size_t i = first; i < first + group; i++, offsets >>= 8) {
            copy_slot(out + (uint8_t)offsets, bucket.slots + i * words, words);
            if (with_tags)
                to.tags[to.count + (uint8_t)(before >> 8 * (i - first))] =
                    (uint8_t)tag_at(bucket.header, i);
        }
        to.count += (uint8_t)(before >> 8 * group);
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
    /* Unlocked at both ends, so no entry was on its way from one slot to another. */
    if (UNLIKELY(head_state(head.header) != (state | TALLY_LIVE)))
        return false;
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
    struct copies to = {copies->words, copies->tags, is_wide ? copies->width : words, copies->count,
                        copies->room};
    size_t taken = 0;
    for (; taken < count; taken++) {
        if (far_flips != 0) {
            fetch_chain(array, indexes[taken] ^ far_flips, words);
            array_prefetch_overflow(array, indexes[taken] ^ near_flips);
        }
        if (!gather_chain(array, indexes[taken], words, &to, is_wide))
            break;
    }
    copies->count = to.count;
    return taken;
}

size_t tally_gather(const struct array *array, const uint32_t *indexes, size_t count,
                    uint32_t near_flips, uint32_t far_flips, struct copies *copies)
{
    const size_t words = array->shape.words;
    if (words == 1)
        return gather(array, indexes, count, near_flips, far_flips, copies, 1, false);
    if (words == 2)
        return gather(array, indexes, count, near_flips, far_flips, copies, 2, false);
    if (words == 3)
        return gather(array, indexes, count, near_flips, far_flips, copies, 3, false);
    return gather(array, indexes, count, near_flips, far_flips, copies, words, true);
}
