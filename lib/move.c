#include "move.h"

#include "chain.h"

/* Heads are read in order, but their links are scattered, so they are fetched this far ahead. */
enum { LINK_LEAD = 16 };

struct move tally_move_plan(struct array *from, struct array *to, uint64_t seed)
{
    uint64_t divisor = from->size;
    for (uint64_t other = to->size; other != 0;) {
        const uint64_t remainder = divisor % other;
        divisor = other;
        other = remainder;
    }
    return (struct move){from, to, seed, divisor, from->size / divisor, to->size / divisor, false};
}

/* A mover holds several locks, so it only spins. If the holder is not running, or is in a slow
 * update function, the group is left for later. */
static bool lock_briefly(struct bucket *head)
{
    for (unsigned round = 0; !bucket_try_lock(head, bucket_read_version(head)); round++) {
        if (round == SPIN_ROUNDS)
            return false;
        tally_back_off(round);
    }
    return true;
}

static void unlock_heads(const struct array *array, uint64_t first, uint64_t end)
{
    for (uint64_t i = first; i < end; i++)
        bucket_unlock(array_at(array, i), bucket_state(array_at(array, i)));
}

static bool lock_heads(const struct array *array, uint64_t first, uint64_t end)
{
    for (uint64_t i = first; i < end; i++) {
        if (!lock_briefly(array_at(array, i))) {
            unlock_heads(array, first, i);
            return false;
        }
    }
    return true;
}

static bool copy_chain(const struct move *move, const struct bucket *head, uint64_t *copied)
{
    for (const struct bucket *bucket = head; bucket; bucket = array_follow(move->from, bucket)) {
        for (slot_set used = tags_used(bucket_tags(bucket)); used; used = slots_rest(used)) {
            const struct slot *slot = &bucket->slots[slots_first(used)];
            const uint64_t word = slot_word(slot);
            const uint64_t hash = hash_mix(word, move->seed);
            struct bucket *target = array_head(move->to, hash);
            struct vacancy vacancy;
            if (chain_secure(move->to, target, &vacancy) != TALLY_OK)
                return false;
            chain_fill(target, &vacancy, hash, word, slot_payload(slot));
            ++*copied;
        }
    }
    return true;
}

static tally_status move_group(const struct move *move, uint64_t group, uint64_t *moved)
{
    const uint64_t first = group * move->from_heads;
    const uint64_t end = first + move->from_heads;
    const uint64_t first_target = group * move->to_heads;
    if (bucket_is_moved(array_at(move->from, first)))
        return TALLY_OK;
    /* Before locking, since the first touch of a huge page is slow. */
    if (!move->to_is_reset)
        tally_array_reset(move->to, first_target, move->to_heads);
    if (!lock_heads(move->from, first, end))
        return TALLY_BUSY;
    PAUSE(AFTER_GROUP_LOCKED);

    uint64_t copied = 0;
    for (uint64_t i = first; i < end; i++) {
        array_prefetch_link(move->from, i + LINK_LEAD);
        if (!copy_chain(move, array_at(move->from, i), &copied)) {
            unlock_heads(move->from, first, end);
            for (uint64_t target = 0; target < move->to_heads; target++)
                tally_chain_discard(move->to, array_at(move->to, first_target + target));
            return TALLY_NO_MEMORY;
        }
    }
    PAUSE(AFTER_GROUP_COPIED);

    /* Release: whoever sees a mark sees the whole of the new group. */
    for (uint64_t i = first; i < end; i++) {
        bucket_set_state(array_at(move->from, i), STATE_MOVED);
        PAUSE(AFTER_MOVED_MARK);
    }
    *moved += copied;
    return TALLY_OK;
}

tally_status tally_move_groups(const struct move *move, uint64_t first, uint64_t end,
                               uint64_t *moved)
{
    tally_status status = TALLY_OK;
    for (uint64_t group = first; group < end && status == TALLY_OK; group++)
        status = move_group(move, group, moved);
    return status;
}
