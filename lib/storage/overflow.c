#include "storage/overflow.h"

#include "base/pages.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* A resize moves this many neighbouring heads at a time, so movers keep to separate shards. */
    HEADS_PER_RUN = 256,
    MOST_SHARDS = 256,
    /* A segment has an overflow bucket for every 8 to 16 heads. A table at its fullest needs a
       handful. */
    HEADS_PER_SEGMENT_BUCKET = 8,
    BUCKETS_PER_CARVING = 16,
    FIRST_DIRECTORY = 6,
};

uint32_t tally_overflow_shards_for(uint64_t heads)
{
    /* At least four runs to a shard, so that shards cover nearly equal numbers of heads. */
    const uint64_t shards = min_u64(heads / HEADS_PER_RUN / 4, MOST_SHARDS);
    return UINT32_C(1) << floor_log2(shards | 1);
}

void tally_overflow_init(struct overflow_pool *pool, uint64_t heads, struct overflow_shard *shards,
                         struct budget *budget)
{
    const uint64_t segment_buckets =
        min_u64(heads / HEADS_PER_SEGMENT_BUCKET, HUGE_PAGE / OVERFLOW_BYTES);
    *pool = (struct overflow_pool){
        .shards = shards,
        .budget = budget,
        .shard_count = tally_overflow_shards_for(heads),
        .segment_shift = floor_log2(segment_buckets | 2),
    };
    memset(shards, 0, pool->shard_count * sizeof *shards);
}

static size_t segment_bytes(const struct overflow_pool *pool)
{
    return (size_t)OVERFLOW_BYTES << pool->segment_shift;
}

void tally_overflow_free(struct overflow_pool *pool)
{
    struct overflow_directory *directory = atomic_load(&pool->directory);
    for (uint32_t i = 0; i < pool->segments; i++)
        tally_block_free(directory->segments[i], segment_bytes(pool));
    while (directory) {
        struct overflow_directory *outgrown = directory->outgrown;
        free(directory);
        directory = outgrown;
    }
}

/* ---- Carving, under the pool's lock ---- */

static tally_status add_segment(struct overflow_pool *pool)
{
    struct overflow_directory *old = atomic_load_explicit(&pool->directory, memory_order_relaxed);
    const bool outgrown = !old || pool->segments == old->capacity;
    const uint32_t capacity = old ? 2 * old->capacity : FIRST_DIRECTORY;
    const size_t directory_bytes = outgrown ? sizeof *old + capacity * sizeof(char *) : 0;
    const size_t bytes = tally_block_bytes(segment_bytes(pool)) + directory_bytes;

    if (((uint64_t)pool->segments + 1) << pool->segment_shift > UINT32_MAX)
        return TALLY_NO_MEMORY;
    if (!budget_take_bytes(pool->budget, bytes))
        return TALLY_FULL;

    struct overflow_directory *directory = outgrown ? malloc(directory_bytes) : old;
    char *segment = directory ? tally_block_new(segment_bytes(pool)) : NULL;
    if (!segment) {
        if (outgrown)
            free(directory);
        budget_return_bytes(pool->budget, bytes);
        return TALLY_NO_MEMORY;
    }
    if (outgrown) {
        directory->outgrown = old;
        directory->capacity = capacity;
        for (uint32_t i = 0; old && i < pool->segments; i++)
            directory->segments[i] = old->segments[i];
    }
    directory->segments[pool->segments++] = segment;
    atomic_store_explicit(&pool->directory, directory, memory_order_release);
    atomic_fetch_add(&pool->bytes, bytes);
    return TALLY_OK;
}

tally_status tally_overflow_stock(struct overflow_pool *pool, uint64_t overflow)
{
    tally_status status = TALLY_OK;
    while (status == TALLY_OK && (uint64_t)pool->segments << pool->segment_shift < overflow)
        status = add_segment(pool);
    return status;
}

static tally_status carve(struct overflow_pool *pool, struct overflow_shard *shard)
{
    tally_status status = TALLY_OK;
    spin_lock(&pool->lock);
    if (pool->carved == pool->segments << pool->segment_shift)
        status = add_segment(pool);
    if (status == TALLY_OK) {
        shard->fresh = pool->carved + 1;
        shard->fresh_count = (uint32_t)min_u64(BUCKETS_PER_CARVING, 1U << pool->segment_shift);
        pool->carved += shard->fresh_count;
    }
    spin_unlock(&pool->lock);
    return status;
}

/* ---- Shards ---- */

struct overflow_shard *tally_overflow_shard(const struct overflow_pool *pool, uint64_t head_index)
{
    return &pool->shards[(head_index / HEADS_PER_RUN) & (pool->shard_count - 1)];
}

static uint32_t adjust_used(struct overflow_shard *shard, uint32_t change)
{
    const uint32_t used = atomic_load_explicit(&shard->used, memory_order_relaxed) + change;
    atomic_store_explicit(&shard->used, used, memory_order_relaxed);
    return used;
}

tally_status tally_overflow_take(struct overflow_pool *pool, uint64_t head_index,
                                 uint32_t *overflow)
{
    struct overflow_shard *shard = tally_overflow_shard(pool, head_index);
    tally_status status = TALLY_OK;
    spin_lock(&shard->lock);
    if (shard->free_list != NO_OVERFLOW) {
        *overflow = shard->free_list;
        shard->free_list = bucket_next(overflow_at(pool, *overflow));
    } else {
        if (shard->fresh_count == 0)
            status = carve(pool, shard);
        if (status != TALLY_OK) {
            spin_unlock(&shard->lock);
            return status;
        }
        *overflow = shard->fresh++;
        if (--shard->fresh_count > 0)
            __builtin_prefetch(overflow_at(pool, shard->fresh), 1);
    }
    adjust_used(shard, 1);
    spin_unlock(&shard->lock);
    bucket_reset(overflow_at(pool, *overflow));
    return TALLY_OK;
}

uint32_t tally_overflow_give_back(struct overflow_pool *pool, uint64_t head_index,
                                  uint32_t overflow)
{
    struct overflow_shard *shard = tally_overflow_shard(pool, head_index);
    spin_lock(&shard->lock);
    bucket_set_next(overflow_at(pool, overflow), shard->free_list);
    shard->free_list = overflow;
    const uint32_t used = adjust_used(shard, -UINT32_C(1));
    spin_unlock(&shard->lock);
    SYNC_POINT(AFTER_OVERFLOW_GIVEN_BACK);
    return used;
}

uint64_t tally_overflow_used(const struct overflow_pool *pool)
{
    uint64_t used = 0;
    for (uint32_t i = 0; i < pool->shard_count; i++)
        used += atomic_load_explicit(&pool->shards[i].used, memory_order_relaxed);
    return used;
}

/* The pool's own lock is taken only under a shard's. */
bool tally_overflow_is_locked(const struct overflow_pool *pool)
{
    bool locked = false;
    for (uint32_t i = 0; i < pool->shard_count; i++)
        locked |= atomic_load(&pool->shards[i].lock.held);
    return locked;
}
