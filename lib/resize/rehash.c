#include "resize/rehash.h"

#include "storage/chain.h"

/* How many heads ahead of the copying their overflow buckets are fetched. Heads are fetched twice
 * as far. */
enum { LEAD = 8 };

struct rehash tally_rehash_plan(struct array *from, struct array *to, uint64_t seed)
{
    ASSERT(from->size > 0 && to->size > 0);
    uint64_t divisor = from->size;
    for (uint64_t other = to->size; other != 0;) {
        const uint64_t remainder = divisor % other;
        divisor = other;
        other = remainder;
    }
    return (struct rehash){from, to, seed, divisor, from->size / divisor, to->size / divisor,
                           false};
}

static void unlock_heads(const struct array *array, uint64_t first, uint64_t end)
{
    for (uint64_t i = first; i < end; i++)
        bucket_unlock(array_at(array, i), bucket_state(array_at(array, i)));
}

/* A mover holds several locks, so it only spins, and failing that leaves the group for later. */
static bool lock_heads(const struct array *array, uint64_t first, uint64_t end)
{
    for (uint64_t i = first; i < end; i++) {
        if (!chain_lock_briefly(array_at(array, i))) {
            unlock_heads(array, first, i);
            return false;
        }
    }
    return true;
}

/* A new head fills from slot 0 up. Its version counts the slots, which is quicker than searching
 * its tags, and no reader has seen an earlier one. */
static ALWAYS_INLINE tally_status copy_entry(struct array *to, enum width width, uint64_t seed,
                                             const struct bucket *bucket, size_t index)
{
    const struct entry entry = bucket_entry(bucket, width, index);
    const uint64_t hash = hash_mix(entry.word, seed);
    struct bucket *target = array_head_of_width(to, hash, width);
    const uint32_t state = bucket_state(target);
    if (LIKELY(state / STATE_VERSION < HEAD_SLOTS)) {
        bucket_set_state(target, state + STATE_VERSION);
        bucket_fill(target, width, state / STATE_VERSION, tag_of(hash), &entry);
        return TALLY_OK;
    }
    struct vacancy vacancy;
    const tally_status status = tally_chain_extend(to, target, FOR_MOVER, &vacancy);
    if (status == TALLY_OK)
        chain_fill(target, width, &vacancy, hash, entry);
    return status;
}

static ALWAYS_INLINE tally_status copy_chain(const struct rehash *rehash, enum width width,
                                             const struct bucket *head, uint64_t *copied)
{
    for (const struct bucket *bucket = head; bucket; bucket = array_follow(rehash->from, bucket)) {
        for (slot_set used = tags_used(bucket_tags(bucket)); used; used = slots_rest(used)) {
            const tally_status status =
                copy_entry(rehash->to, width, rehash->seed, bucket, slots_first(used));
            if (status != TALLY_OK)
                return status;
            ++*copied;
        }
    }
    return TALLY_OK;
}

static ALWAYS_INLINE tally_status rehash_group(const struct rehash *rehash, enum width width,
                                               uint64_t group, uint64_t *moved)
{
    const uint64_t first = group * rehash->from_heads;
    const uint64_t end = first + rehash->from_heads;
    const uint64_t first_target = group * rehash->to_heads;
    if (bucket_is_moved(array_at(rehash->from, first)))
        return TALLY_OK;
    /* Before locking, since the first touch of a huge page is slow. */
    for (uint64_t i = first_target; !rehash->to_is_reset && i < first_target + rehash->to_heads;
         i++) {
        bucket_prefetch(array_at(rehash->to, min_u64(i + 2 * LEAD, rehash->to->size - 1)), width);
        bucket_reset(array_at(rehash->to, i));
    }
    if (!lock_heads(rehash->from, first, end))
        return TALLY_BUSY;
    SYNC_POINT(AFTER_GROUP_LOCKED);

    uint64_t copied = 0;
    for (uint64_t i = first; i < end; i++) {
        bucket_prefetch(array_at(rehash->from, min_u64(i + 2 * LEAD, rehash->from->size - 1)),
                        width);
        array_prefetch_overflow(rehash->from, i + LEAD);
        const tally_status status = copy_chain(rehash, width, array_at(rehash->from, i), &copied);
        if (status != TALLY_OK) {
            unlock_heads(rehash->from, first, end);
            for (uint64_t target = 0; target < rehash->to_heads; target++)
                tally_chain_discard(rehash->to, array_at(rehash->to, first_target + target));
            return status;
        }
    }
    SYNC_POINT(AFTER_GROUP_COPIED);

    /* Release: whoever sees a mark sees the whole of the new group. */
    for (uint64_t i = first; i < end; i++) {
        bucket_set_state(array_at(rehash->from, i), STATE_MOVED);
        unpark_all(array_at(rehash->from, i));
        SYNC_POINT(AFTER_MOVED_MARK);
    }
    *moved += copied;
    return TALLY_OK;
}

tally_status tally_rehash_groups(const struct rehash *rehash, uint64_t first, uint64_t end,
                                 uint64_t *moved)
{
    tally_status status = TALLY_OK;
    for (uint64_t group = first; group < end && status == TALLY_OK; group++)
        status = rehash->from->width == WIDE ? rehash_group(rehash, WIDE, group, moved)
                                             : rehash_group(rehash, NARROW, group, moved);
    return status;
}
