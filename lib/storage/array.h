/* An array of heads with its pool of overflow buckets. A table has one, or two during a resize. */
#ifndef TALLY_LIB_STORAGE_ARRAY_H
#define TALLY_LIB_STORAGE_ARRAY_H

#include "storage/hash.h"
#include "storage/overflow.h"

/* What the last survey of an array found: see resize/survey.h. */
struct verdict {
    _Atomic uint64_t entries, removes; /* the table's counts as the survey ended */
    _Atomic uint32_t factor;           /* the most that the array may shrink by; 0 for no verdict */
};

struct array {
    char *heads;
    uint64_t size;
    enum width width;
    /* Both are set before the first head is marked moved, and never change after. Until then
     * `resize` may be a survey. */
    _Atomic(struct array *) successor;
    _Atomic(struct resize *) resize;
    struct verdict verdict;
    _Atomic bool has_long_chain; /* an add has made one of LONG_CHAIN different words */
    _Atomic bool is_shrinking;   /* so that adds pay tolls: see resize/room.c */
    struct overflow_pool overflow;
};

/* Stands in until a table's first add, so that lookups need no test for a table without an array.
 * Its one head is empty and locked for ever, so it serves for either width. */
extern struct array tally_no_array;

/* An array whose heads are yet to be reset, or NULL. Only its overflow buckets will be charged. */
struct array *tally_array_allocate(uint64_t size, enum width width, struct budget *budget);

/* The same, charged to the budget in full. */
tally_status tally_array_new(uint64_t size, enum width width, struct budget *budget,
                             struct array **out);

/* Makes every head live and empty. */
void tally_array_reset(struct array *array);

/* Leaves the budget alone, which may be gone by now. */
void tally_array_free(struct array *array);

/* Frees an array that was never published, and refunds it. */
void tally_array_discard(struct array *array);

/* The heads and header of an array of this size. */
uint64_t tally_array_fixed_bytes(uint64_t size, enum width width);

/* Heads, overflow buckets and header together. */
uint64_t tally_array_bytes(const struct array *array);

static inline struct bucket *array_at(const struct array *array, uint64_t index)
{
    return (void *)(array->heads + index * head_bytes(array->width));
}

static inline struct bucket *array_head(const struct array *array, uint64_t hash)
{
    return array_at(array, hash_part(hash, array->size));
}

/* The same for a caller that knows the width. */
static ALWAYS_INLINE struct bucket *array_head_of_width(const struct array *array, uint64_t hash,
                                                        enum width width)
{
    return (void *)(array->heads + hash_part(hash, array->size) * head_bytes(width));
}

/* Dividing by either constant is far quicker than by a variable. */
static inline uint64_t array_index(const struct array *array, const struct bucket *head)
{
    const uint64_t offset = (uint64_t)((const char *)head - array->heads);
    return array->width == WIDE ? offset / head_bytes(WIDE) : offset / head_bytes(NARROW);
}

static inline struct array *array_successor(const struct array *array)
{
    return atomic_load_explicit(&array->successor, memory_order_acquire);
}

/* The array in which the chain for a hash is live, at the moment. */
static inline struct array *array_holding(struct array *array, uint64_t hash)
{
    while (bucket_is_moved(array_head(array, hash)))
        array = array_successor(array);
    return array;
}

/* The first hash past the chain that holds `hash`; 0 after the last chain. */
static inline uint64_t array_chain_end(const struct array *array, uint64_t hash)
{
    return hash_part_start(hash_part(hash, array->size) + 1, array->size);
}

/* The bucket after this one, or NULL. Without the chain's lock it may belong to another chain. */
static inline struct bucket *array_follow(const struct array *array, const struct bucket *bucket)
{
    const uint32_t next = bucket_next(bucket);
    return next == NO_OVERFLOW ? NULL : overflow_at(&array->overflow, next);
}

/* Fetches the first overflow bucket of a head, if there is such a head and it has one. */
static inline void array_prefetch_overflow(const struct array *array, uint64_t index)
{
    const struct bucket *overflow =
        index < array->size ? array_follow(array, array_at(array, index)) : NULL;
    if (overflow)
        overflow_prefetch(overflow, array->width);
}

#endif
