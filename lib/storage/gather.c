#include "storage/gather.h"

/* As many overflow buckets as fit in the output, however full the heads are. */
enum { MOST_OVERFLOW = (GATHERED_ENTRIES - GATHERED_CHAINS * HEAD_SLOTS) / OVERFLOW_SLOTS };

/* Appends an overflow bucket's number, and takes it back if it is none. Returns the new length. */
static ALWAYS_INLINE size_t enqueue(uint32_t *queue, size_t length, uint32_t overflow)
{
    queue[length] = overflow;
    return length + (overflow != NO_OVERFLOW);
}

_Static_assert(HEAD_SLOTS * sizeof(struct entry) <= UINT8_MAX, "an offset fits in a byte");

/* Byte i sums the sizes of those of slots 0 to i that are in use, which is where the next goes. */
static ALWAYS_INLINE uint64_t offsets_of(const struct bucket *bucket)
{
    const uint64_t used = tags_used_bytes(bucket_tags(bucket));
    SYNC_POINT(AFTER_TAGS_READ);
    return used * (EVERY_TAG * sizeof(struct entry));
}

/* Returns the end of what it kept. */
static ALWAYS_INLINE struct entry *copy_slots(const struct bucket *bucket, enum width width,
                                              size_t slots, uint64_t offsets, struct entry *out)
{
    bucket_copy(bucket, width, 0, out);
#pragma GCC unroll 6
    for (size_t i = 1; i < slots; i++)
        bucket_copy(bucket, width, i, (void *)((char *)out + tags_at(offsets, i - 1)));
    return (void *)((char *)out + tags_at(offsets, slots - 1));
}

/* Nothing is believed until the last loop. An overflow bucket that has left its chain by the time
 * it is read still holds the number of an overflow bucket or of none, so following it is harmless.
 * All the tags come first, so that the addresses of the copies are known early. */
static ALWAYS_INLINE bool gather(const struct array *array, enum width width,
                                 const struct head_set *set, struct entry *out, size_t *count)
{
    const size_t chains = set->count;
    const struct bucket *buckets[GATHERED_CHAINS + MOST_OVERFLOW];
    uint64_t offsets[GATHERED_CHAINS + MOST_OVERFLOW];
    uint32_t states[GATHERED_CHAINS];
    uint32_t queue[MOST_OVERFLOW + 1];
    size_t queued = 0;
    for (size_t i = 0; i < chains; i++) {
        const struct bucket *head = buckets[i] = array_at(array, set->indexes[i]);
        states[i] = bucket_read_state(head);
        offsets[i] = offsets_of(head);
        queued = enqueue(queue, queued, bucket_next(head));
        SYNC_POINT(AFTER_NEXT_READ);
    }
    for (size_t i = 0; i < queued; i++) {
        if (UNLIKELY(queued > MOST_OVERFLOW))
            return false;
        const struct bucket *overflow = buckets[chains + i] =
            overflow_at(&array->overflow, queue[i]);
        offsets[chains + i] = offsets_of(overflow);
        queued = enqueue(queue, queued, bucket_next(overflow));
        SYNC_POINT(AFTER_NEXT_READ);
    }
    struct entry *end = out;
    for (size_t i = 0; i < chains; i++)
        end = copy_slots(buckets[i], width, HEAD_SLOTS, offsets[i], end);
    for (size_t i = chains; i < chains + queued; i++)
        end = copy_slots(buckets[i], width, OVERFLOW_SLOTS, offsets[i], end);
    for (size_t i = 0; i < chains; i++) {
        if (UNLIKELY(!bucket_was_left_alone(buckets[i], states[i])))
            return false;
    }
    *count = (size_t)(end - out);
    return true;
}

bool tally_gather(const struct array *array, const struct head_set *set,
                  struct entry out[GATHERED_ENTRIES], size_t *count)
{
    return array->width == WIDE ? gather(array, WIDE, set, out, count)
                                : gather(array, NARROW, set, out, count);
}

void tally_gather_prefetch(const struct array *array, const struct head_set *set,
                           uint32_t near_flips, uint32_t far_flips)
{
    uint32_t queue[GATHERED_CHAINS];
    size_t queued = 0;
    for (size_t i = 0; i < set->count; i++) {
        const struct bucket *near = array_at(array, set->indexes[i] ^ near_flips);
        bucket_prefetch(array_at(array, set->indexes[i] ^ far_flips), array->width);
        queued = enqueue(queue, queued, bucket_next(near));
    }
    for (size_t i = 0; i < queued; i++)
        overflow_prefetch(overflow_at(&array->overflow, queue[i]), array->width);
}
