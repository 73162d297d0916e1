/* An array of heads with its pool of overflow buckets. A table has one, or two during a resize.
 *
 * It is one block of memory:
 *
 *   | struct array | heads | the number of each head's first overflow bucket | shards | slots |
 *
 * Heads are 16 bytes each and have no slots between them, so they tend to stay in the caches. */
#ifndef TALLY_LIB_STORAGE_ARRAY_H
#define TALLY_LIB_STORAGE_ARRAY_H

#include "storage/hash.h"
#include "storage/overflow.h"

/* What the last survey of an array found: see tally_plan_survey(). */
struct survey_result {
    _Atomic uint64_t entries, removes; /* the table's counts as the survey ended */
    _Atomic uint32_t factor;           /* the most that the array may shrink by; 0 if unknown */
};

/* The first three fields, and the size of the whole, are those of struct tally_array. */
struct array {
    uint64_t size; /* in heads */
    uint64_t *slots;
    uint32_t *next;
    struct tally_shape shape;
    /* A resize sets both before it marks any head moved, and they never change after that. A survey
     * sets only `resize`, and clears it again. */
    _Atomic(struct array *) successor;
    _Atomic(struct resize *) resize;
    struct overflow_pool overflow;
    struct survey_result survey;
    /* Charged to the budget in advance, for the array that will replace this one. */
    _Atomic uint64_t prepaid_bytes;
    /* Small arrays that the table grew out of, which are freed with this one: see
     * resize/migration.c. */
    struct array *outgrown;
    _Atomic uint64_t outgrown_bytes;
    _Atomic bool has_long_chain; /* an add has made a chain of LONG_CHAIN different words */
    _Atomic bool is_shrinking;   /* see tally_resize_admits() */
    char padding[30];
};

_Static_assert(sizeof(struct array) == sizeof(struct tally_array) &&
                   offsetof(struct array, size) == offsetof(struct tally_array, size) &&
                   offsetof(struct array, slots) == offsetof(struct tally_array, slots) &&
                   offsetof(struct array, next) == offsetof(struct tally_array, next),
               "inlined calls read it");

/* Stands in until a table's first add, so that lookups need no test for a table without an array.
 * Its one head is empty and locked for ever, so it serves for any shape. */
extern INTERNAL struct empty_array {
    struct array array;
    struct tally_head head;
    uint32_t next;
} tally_no_array;

#define NO_ARRAY (&tally_no_array.array)

/* An array whose heads are yet to be reset, or NULL. The budget is not charged for it, but will be
 * for overflow buckets that writers take later. */
struct array *tally_array_allocate(uint64_t size, struct tally_shape shape, struct budget *budget);

/* The same, and charges the budget for it. */
tally_status tally_array_new(uint64_t size, struct tally_shape shape, struct budget *budget,
                             struct array **out);

/* Makes these heads live and empty. */
void tally_array_reset(struct array *array, uint64_t first, uint64_t end);

/* Does not refund the budget, which may be gone by now, or free the arrays that this outgrew. */
void tally_array_free(struct array *array);

/* Frees an array that was never published, and refunds it. */
void tally_array_discard(struct array *array);

/* The bytes of an array of this size that has no overflow buckets. */
uint64_t tally_array_fixed_bytes(uint64_t size, struct tally_shape shape);

/* Its bytes, with those of its overflow buckets and of the arrays that it outgrew. */
uint64_t tally_array_bytes(const struct array *array);

/* Adds to prepaid_bytes. False if the budget refuses. */
static inline bool array_prepay(struct array *array, uint64_t bytes)
{
    if (bytes == 0)
        return true;
    if (!budget_take_bytes(array->overflow.budget, bytes))
        return false;
    atomic_fetch_add(&array->prepaid_bytes, bytes);
    return true;
}

static inline struct tally_head *array_head(const struct array *array, uint64_t index)
{
    return tally_head_at(as_pointer(as_bits(array)), index);
}

static inline uint64_t array_index_of(const struct array *array, uint64_t hash)
{
    return tally_part(hash, array->size);
}

/* The first bucket of a chain. */
static inline struct bucket array_bucket(const struct array *array, uint64_t index)
{
    return (struct bucket){array_head(array, index),
                           array->slots + index * TALLY_HEAD_SLOTS * array->shape.words,
                           array->next + index};
}

/* The bucket after this one. Without the chain's lock it may by now be in another chain, so check
 * the head's state before trusting what it holds. */
static inline struct bucket array_follow(const struct array *array, struct bucket bucket)
{
    const uint32_t next = TALLY_LOAD(bucket.next);
    return next == NO_OVERFLOW ? (struct bucket){0} : overflow_at(&array->overflow, next);
}

static inline uint64_t *array_slot(const struct array *array, struct bucket bucket, size_t index)
{
    return bucket.slots + index * array->shape.words;
}

static inline struct array *array_successor(const struct array *array)
{
    return atomic_load_explicit(&array->successor, memory_order_acquire);
}

/* The array that has the chain for a hash at the moment: this one, or a successor. */
static inline struct array *array_holding(struct array *array, uint64_t hash)
{
    while (head_is_moved(array_head(array, array_index_of(array, hash))))
        array = array_successor(array);
    return array;
}

/* The first hash past the chain that holds `hash`; 0 after the last chain. */
static inline uint64_t array_chain_end(const struct array *array, uint64_t hash)
{
    return hash_part_start(array_index_of(array, hash) + 1, array->size);
}

/* Fetches a key's head, and the slot that it prefers. */
static inline void array_prefetch_key(const struct array *array, uint64_t hash)
{
    const struct bucket head = array_bucket(array, array_index_of(array, hash));
    tally_fetch(head.header, false);
    slots_prefetch(head.slots, hash, array->shape);
}

/* Fetches the first overflow bucket of a head, if there is such a head and it has one. */
static inline void array_prefetch_overflow(const struct array *array, uint64_t index)
{
    if (index < array->size && (head_state(array_head(array, index)) & TALLY_FILTER))
        tally_fetch(array_follow(array, array_bucket(array, index)).header, false);
}

#endif
