/* Adding to, removing from and reading one chain. What an entry means is not known here. */
#ifndef TALLY_LIB_STORAGE_CHAIN_H
#define TALLY_LIB_STORAGE_CHAIN_H

#include "storage/array.h"

/* False if the holder is not running or is in a slow update function, or if the chain has moved. */
static inline bool chain_lock_briefly(struct bucket *head)
{
    for (unsigned round = 0; !bucket_try_lock(head, bucket_read_version(head)); round++) {
        if (round == SPIN_ROUNDS)
            return false;
        tally_back_off(round);
    }
    return true;
}

/* ---- Under the chain's lock ---- */

/* A slot that an entry can go into without fail. */
struct vacancy {
    struct bucket *bucket;
    size_t index;
    uint32_t new_overflow; /* the number of `bucket`, if it has yet to be attached */
    struct bucket *last;   /* what it is to be attached to */
    unsigned depth;        /* overflow buckets that a search follows to reach `bucket` */
};

tally_status tally_chain_extend(struct array *array, struct bucket *head, enum taker taker,
                                struct vacancy *vacancy);
void tally_chain_fill_overflow(struct bucket *head, enum width width, const struct vacancy *vacancy,
                               uint8_t tag, const struct entry *entry);

static ALWAYS_INLINE tally_status chain_secure(struct array *array, struct bucket *head,
                                               struct vacancy *vacancy)
{
    const slot_set free_slots = bucket_match(head, FREE_PATTERN);
    if (UNLIKELY(!free_slots)) {
        /* Copies, here and below, keep the common vacancy out of memory. */
        struct vacancy found;
        const tally_status status = tally_chain_extend(array, head, FOR_WRITER, &found);
        *vacancy = (struct vacancy){found.bucket, found.index, found.new_overflow, found.last,
                                    found.depth};
        return status;
    }
    *vacancy = (struct vacancy){.bucket = head, .index = slots_first(free_slots)};
    return TALLY_OK;
}

/* The caller then advances the version, so that a writer who found the key absent looks again. */
static ALWAYS_INLINE void chain_fill(struct bucket *head, enum width width,
                                     const struct vacancy *vacancy, uint64_t hash,
                                     struct entry entry)
{
    if (LIKELY(vacancy->bucket == head))
        bucket_fill(head, width, vacancy->index, tag_of(hash), &entry);
    else
        tally_chain_fill_overflow(
            head, width,
            &(struct vacancy){vacancy->bucket, vacancy->index, vacancy->new_overflow, vacancy->last,
                              0},
            tag_of(hash),
            &(struct entry){entry.word, entry.payload, {entry.tail.rest, entry.tail.length}});
}

static ALWAYS_INLINE void chain_cancel(struct array *array, const struct bucket *head,
                                       const struct vacancy *vacancy)
{
    if (vacancy->new_overflow != NO_OVERFLOW)
        tally_overflow_give_back(&array->overflow, array_index(array, head), vacancy->new_overflow);
}

bool tally_chain_remove_overflowed(struct array *array, struct bucket *head, bucket_version version,
                                   struct bucket *bucket, size_t index);

/* Removes an entry and unlocks the chain. Returns whether that hints at a sparse table: it emptied
 * the chain, or brought its shard's overflow buckets down to a power of two, as under a very weak
 * hash. */
static ALWAYS_INLINE bool chain_remove(struct array *array, struct bucket *head,
                                       bucket_version version, struct bucket *bucket, size_t index)
{
    if (UNLIKELY(bucket_next(head) != NO_OVERFLOW))
        return tally_chain_remove_overflowed(array, head, version, bucket, index);
    const uint64_t tags = bucket_vacate(head, index);
    bucket_unlock_changed(head, version);
    return tags == 0;
}

struct bucket *tally_chain_last(const struct array *array, struct bucket *head);

/* Gives back the overflow buckets of a chain that no reader has ever been able to reach, and
 * empties it. */
void tally_chain_discard(struct array *array, struct bucket *head);

/* ---- With no lock, in a read section ---- */

#define CHAIN_MOVED SIZE_MAX

/* Returns the chain's length at one moment, or CHAIN_MOVED. Of its entries at that moment, copies
 * up to `room` to `out`, skipping the first `skip`. The length may count twice an entry that is
 * being pulled forward, unless the whole chain was copied. */
size_t tally_chain_read(const struct array *array, const struct bucket *head, size_t skip,
                        struct entry *out, size_t room);

struct hash_range {
    uint64_t first, last;
};

/* The same, as if the chain had only the entries whose hashes are in the range. */
size_t tally_chain_read_range(const struct array *array, const struct bucket *head, uint64_t seed,
                              struct hash_range range, struct entry *out, size_t room);

/* How many different words the chain has, which is how far a larger array could split it. It looks
 * at the first 64 entries of a long chain, and just counts those of a lone head. */
size_t tally_chain_words(const struct array *array, const struct bucket *head);

/* Overflow buckets that a search follows to reach the entry at `position`, counted from 0. */
static inline uint64_t chain_depth_of(uint64_t position)
{
    return position < HEAD_SLOTS ? 0 : 1 + (position - HEAD_SLOTS) / OVERFLOW_SLOTS;
}

#endif
