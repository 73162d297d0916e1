/* An array's pool of overflow buckets.
 *
 * The pool's memory holds nothing but buckets until the whole array is freed, so one that leaves a
 * chain can be reused at once. A reader that is still on it reads a valid bucket, then finds that
 * the version of its chain has changed, and starts again.
 *
 * Buckets are numbered from 1, and lie in equal segments, which a directory lists. So that writers
 * to a large table seldom meet here, each run of heads uses one of several shards. A shard has its
 * own lock and free list, and takes new buckets from the segments a few at a time. */
#ifndef TALLY_LIB_STORAGE_OVERFLOW_H
#define TALLY_LIB_STORAGE_OVERFLOW_H

#include "base/wait.h"
#include "storage/bucket.h"
#include "storage/budget.h"

#include <tally/table.h>

struct overflow_directory {
    struct overflow_directory *outgrown; /* kept, since readers may still be using it */
    uint32_t capacity;
    char *segments[];
};

struct overflow_shard {
    struct spinlock lock;
    uint32_t free_list;
    uint32_t fresh, fresh_count; /* a run of overflow buckets never yet used */
    _Atomic uint32_t used;
    char padding[CACHE_LINE - 20]; /* so that no two share a cache line */
};

struct overflow_pool {
    _Atomic(struct overflow_directory *) directory;
    struct overflow_shard *shards;
    struct budget *budget;
    uint32_t bucket_bytes;
    uint32_t shard_count;
    uint32_t segment_shift; /* log2 of the overflow buckets in a segment */

    struct spinlock lock;    /* for adding a segment */
    _Atomic uint32_t carved; /* buckets that shards have taken from the segments */
    _Atomic uint32_t segments;
    _Atomic uint64_t bytes;
    _Atomic uint64_t movers_bytes; /* those of `bytes` that were allocated for movers */
};

/* Who wants an overflow bucket. If the pool must grow for it, a writer is charged to the budget and
 * may be refused. A mover is not, because its resize was charged in advance. */
enum taker { FOR_WRITER, FOR_MOVER };

uint32_t tally_overflow_shards_for(uint64_t heads);

void tally_overflow_init(struct overflow_pool *pool, uint64_t heads, struct tally_shape shape,
                         struct overflow_shard *shards, struct budget *budget);
void tally_overflow_free(struct overflow_pool *pool);

/* The most bytes that the pool of an array of `heads` needs to hand out this many buckets. */
uint64_t tally_overflow_bytes_for(uint64_t heads, struct tally_shape shape, uint64_t buckets);

struct overflow_shard *tally_overflow_shard(const struct overflow_pool *pool, uint64_t head_index);

/* Sets *overflow to an empty overflow bucket, or returns TALLY_NO_MEMORY or TALLY_FULL. */
tally_status tally_overflow_take(struct overflow_pool *pool, uint64_t head_index, enum taker taker,
                                 uint32_t *overflow);

/* The version of the chain that had the overflow bucket must have advanced since it left. Returns
 * how many overflow buckets the shard still has in use. */
uint32_t tally_overflow_give_back(struct overflow_pool *pool, uint64_t head_index,
                                  uint32_t overflow);

uint64_t tally_overflow_used(const struct overflow_pool *pool);
bool tally_overflow_is_locked(const struct overflow_pool *pool);

/* Overflow buckets allocated, in use or not. */
static inline uint64_t overflow_capacity(const struct overflow_pool *pool)
{
    return (uint64_t)atomic_load(&pool->segments) << pool->segment_shift;
}

/* Overflow buckets in use, estimated from the shard of one head. */
static inline uint64_t overflow_estimate(const struct overflow_pool *pool, uint64_t head_index)
{
    const struct overflow_shard *shard = tally_overflow_shard(pool, head_index);
    return (uint64_t)atomic_load_explicit(&shard->used, memory_order_relaxed) * pool->shard_count;
}

/* The acquire pairs with the store in install(), which came before any store of this number. So the
 * directory covers it. */
static inline struct bucket overflow_at(const struct overflow_pool *pool, uint32_t overflow)
{
    const struct overflow_directory *directory =
        atomic_load_explicit(&pool->directory, memory_order_acquire);
    const uint32_t index = overflow - 1;
    const size_t within = index & ((UINT32_C(1) << pool->segment_shift) - 1);
    struct tally_head *header =
        (void *)(directory->segments[index >> pool->segment_shift] + within * pool->bucket_bytes);
    return (struct bucket){header, (void *)(header + 1), &header->state};
}

#endif
