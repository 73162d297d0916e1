#include "resize/rehash.h"

#include "storage/chain.h"
#include "storage/entry.h"

/* How many heads ahead of the copying their overflow buckets are fetched. */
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
        head_unlock(array_head(array, i));
}

/* A mover holds several locks, so it must not sleep for one. It spins briefly, and then gives up.
 */
static ALWAYS_INLINE bool lock_heads(const struct array *array, uint64_t first, uint64_t end)
{
    for (uint64_t i = first; i < end; i++) {
        if (UNLIKELY(!head_lock_briefly(array_head(array, i)))) {
            unlock_heads(array, first, i);
            return false;
        }
    }
    return true;
}

/* This also unlocks the head. The release pairs with any load of the state: a thread that sees
 * STATE_MOVED sees the whole of the new group. */
static ALWAYS_INLINE void mark_moved(struct tally_head *head)
{
    const bool is_awaited = head_state(head) & TALLY_AWAITED;
    TALLY_PUBLISH(&head->state, STATE_MOVED);
    if (UNLIKELY(is_awaited))
        head_wake(head);
    TALLY_SYNC_POINT(AFTER_MOVED_MARK);
}

static OUT_OF_LINE bool copy_to_overflow(struct array *to, uint64_t index, uint64_t hash,
                                         const uint64_t *slot, unsigned tag)
{
    struct vacancy vacancy;
    if (tally_chain_reserve(to, index, hash, FOR_MOVER, &vacancy) != TALLY_OK)
        return false;
    slot_copy(array_slot(to, vacancy.bucket, vacancy.index), slot, to->shape.words);
    tally_chain_occupy(array_head(to, index), &vacancy, hash, tag);
    return true;
}

/* The new array's fields, passed by value so that they stay in registers across atomic stores. */
struct target {
    struct array *array;
    uint64_t *slots;
    uint64_t size, seed;
    struct tally_shape shape;
};

/* While a new head is being filled, its version field is a bitmap of the slots in use. That is
 * quicker to read back than tags which have just been stored, and any number will do as a first
 * version. False for lack of an overflow bucket. */
static ALWAYS_INLINE bool copy_entry(struct target to, const uint64_t *slot, unsigned tag)
{
    const uint64_t hash = tally_mix(TALLY_LOAD(slot), to.seed);
    const uint64_t index = tally_part(hash, to.size);
    struct tally_head *head = array_head(to.array, index);
    const uint32_t state = head_state(head);
    const unsigned free_slots = ~(state / TALLY_VERSION) & TALLY_ALL_SLOTS;
    if (UNLIKELY(!free_slots))
        return copy_to_overflow(to.array, index, hash, slot, tag);
    const size_t chosen = tally_choose_slot(free_slots, hash, to.shape);
    TALLY_PUBLISH(&head->state, state | (uint32_t)TALLY_VERSION << chosen);
    slot_copy(to.slots + (index * TALLY_HEAD_SLOTS + chosen) * to.shape.words, slot,
              to.shape.words);
    tally_set_tag(head, chosen, tag);
    return true;
}

static ALWAYS_INLINE bool copy_chain(const struct array *from, uint64_t index, struct target to,
                                     uint64_t *copied)
{
    for (struct bucket bucket = array_bucket(from, index); bucket.header;
         bucket = array_follow(from, bucket)) {
        for (unsigned used = slots_in_use(bucket.header); used; used &= used - 1, ++*copied) {
            const size_t slot = tally_first_slot(used);
            if (!copy_entry(to, bucket.slots + slot * to.shape.words, tag_at(bucket.header, slot)))
                return false;
        }
    }
    return true;
}

static ALWAYS_INLINE enum progress rehash_group(const struct rehash *rehash, struct target to,
                                                uint64_t group, uint64_t *moved)
{
    const struct array *from = rehash->from;
    const uint64_t first = group * rehash->from_heads, end = first + rehash->from_heads;
    const uint64_t first_target = group * rehash->to_heads;
    const uint64_t end_target = first_target + rehash->to_heads;
    if (head_is_moved(array_head(from, first)))
        return ADVANCED;
    /* Touch the new heads and slots before locking, since a fault on a huge page is slow. */
    for (uint64_t i = first_target; !rehash->to_is_reset && i < end_target; i++) {
        bucket_reset(array_bucket(to.array, i));
        TALLY_PUBLISH(array_bucket(to.array, i).slots, 0);
    }
    if (!lock_heads(from, first, end))
        return BLOCKED;
    TALLY_SYNC_POINT(AFTER_GROUP_LOCKED);

    uint64_t copied = 0;
    for (uint64_t i = first; i < end; i++) {
        array_prefetch_overflow(from, i + LEAD);
        if (UNLIKELY(!copy_chain(from, i, to, &copied))) {
            unlock_heads(from, first, end);
            for (uint64_t target = first_target; target < end_target; target++)
                tally_chain_discard(to.array, target);
            return OUT_OF_MEMORY;
        }
    }
    TALLY_SYNC_POINT(AFTER_GROUP_COPIED);
    for (uint64_t i = first; i < end; i++)
        mark_moved(array_head(from, i));
    *moved += copied;
    return ADVANCED;
}

static ALWAYS_INLINE enum progress rehash_groups(const struct rehash *rehash,
                                                 struct tally_shape shape, uint64_t first,
                                                 uint64_t end, uint64_t *moved)
{
    const struct target to = {rehash->to, rehash->to->slots, rehash->to->size, rehash->seed, shape};
    enum progress progress = ADVANCED;
    for (uint64_t group = first; group < end && progress == ADVANCED; group++)
        progress = rehash_group(rehash, to, group, moved);
    return progress;
}

/* The copying is compiled apart for the commonest sizes of slot. */
enum progress tally_rehash_groups(const struct rehash *rehash, uint64_t first, uint64_t end,
                                  uint64_t *moved)
{
    const struct tally_shape shape = rehash->from->shape;
    return shape.words == 1   ? rehash_groups(rehash, WORD_SHAPE, first, end, moved)
           : shape.words == 2 ? rehash_groups(rehash, PAIR_SHAPE, first, end, moved)
           : shape.words == 3 ? rehash_groups(rehash, STRING_SHAPE, first, end, moved)
                              : rehash_groups(rehash, shape, first, end, moved);
}
