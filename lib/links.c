#include "links.h"

#include "pages.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* A resize moves this many neighbouring heads at a time, so movers keep to separate shards. */
    HEADS_PER_RUN = 256,
    MOST_SHARDS = 256,
    /* A segment has a link for every 8 to 16 heads. A table at its fullest needs a handful. */
    HEADS_PER_SEGMENT_LINK = 8,
    LINKS_PER_CARVING = 16,
    FIRST_DIRECTORY = 6,
};

uint32_t tally_link_shards_for(uint64_t heads)
{
    /* At least four runs to a shard, so that shards cover nearly equal numbers of heads. */
    const uint64_t shards = min_u64(heads / HEADS_PER_RUN / 4, MOST_SHARDS);
    return UINT32_C(1) << floor_log2(shards | 1);
}

void tally_links_init(struct link_pool *pool, uint64_t heads, struct link_shard *shards,
                      struct budget *budget)
{
    const uint64_t segment_links = min_u64(heads / HEADS_PER_SEGMENT_LINK, HUGE_PAGE / LINK_BYTES);
    *pool = (struct link_pool){
        .shards = shards,
        .budget = budget,
        .shard_count = tally_link_shards_for(heads),
        .segment_shift = floor_log2(segment_links | 2),
    };
    memset(shards, 0, pool->shard_count * sizeof *shards);
}

static size_t segment_bytes(const struct link_pool *pool)
{
    return (size_t)LINK_BYTES << pool->segment_shift;
}

void tally_links_free(struct link_pool *pool)
{
    struct link_directory *directory = atomic_load(&pool->directory);
    for (uint32_t i = 0; i < pool->segments; i++)
        tally_block_free(directory->segments[i], segment_bytes(pool));
    while (directory) {
        struct link_directory *outgrown = directory->outgrown;
        free(directory);
        directory = outgrown;
    }
}

/* ---- Carving, under the pool's lock ---- */

static tally_status add_segment(struct link_pool *pool)
{
    struct link_directory *old = atomic_load_explicit(&pool->directory, memory_order_relaxed);
    const bool outgrown = !old || pool->segments == old->capacity;
    const uint32_t capacity = old ? 2 * old->capacity : FIRST_DIRECTORY;
    const size_t directory_bytes = outgrown ? sizeof *old + capacity * sizeof(char *) : 0;
    const size_t bytes = tally_block_bytes(segment_bytes(pool)) + directory_bytes;

    if (((uint64_t)pool->segments + 1) << pool->segment_shift > UINT32_MAX)
        return TALLY_NO_MEMORY;
    if (!budget_take_bytes(pool->budget, bytes))
        return TALLY_FULL;

    struct link_directory *directory = outgrown ? malloc(directory_bytes) : old;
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

tally_status tally_links_stock(struct link_pool *pool, uint64_t links)
{
    tally_status status = TALLY_OK;
    while (status == TALLY_OK && (uint64_t)pool->segments << pool->segment_shift < links)
        status = add_segment(pool);
    return status;
}

static tally_status carve(struct link_pool *pool, struct link_shard *shard)
{
    tally_status status = TALLY_OK;
    spin_lock(&pool->lock);
    if (pool->carved == pool->segments << pool->segment_shift)
        status = add_segment(pool);
    if (status == TALLY_OK) {
        shard->fresh = pool->carved + 1;
        shard->fresh_count = (uint32_t)min_u64(LINKS_PER_CARVING, 1U << pool->segment_shift);
        pool->carved += shard->fresh_count;
    }
    spin_unlock(&pool->lock);
    return status;
}

/* ---- Shards ---- */

struct link_shard *tally_link_shard(const struct link_pool *pool, uint64_t head_index)
{
    return &pool->shards[(head_index / HEADS_PER_RUN) & (pool->shard_count - 1)];
}

static uint32_t adjust_used(struct link_shard *shard, uint32_t change)
{
    const uint32_t used = atomic_load_explicit(&shard->used, memory_order_relaxed) + change;
    atomic_store_explicit(&shard->used, used, memory_order_relaxed);
    return used;
}

tally_status tally_link_take(struct link_pool *pool, uint64_t head_index, uint32_t *link)
{
    struct link_shard *shard = tally_link_shard(pool, head_index);
    tally_status status = TALLY_OK;
    spin_lock(&shard->lock);
    if (shard->free_list != NO_LINK) {
        *link = shard->free_list;
        shard->free_list = bucket_next(link_at(pool, *link));
    } else {
        if (shard->fresh_count == 0)
            status = carve(pool, shard);
        if (status != TALLY_OK) {
            spin_unlock(&shard->lock);
            return status;
        }
        *link = shard->fresh++;
        if (--shard->fresh_count > 0)
            __builtin_prefetch(link_at(pool, shard->fresh), 1);
    }
    adjust_used(shard, 1);
    spin_unlock(&shard->lock);
    bucket_reset(link_at(pool, *link));
    return TALLY_OK;
}

uint32_t tally_link_give_back(struct link_pool *pool, uint64_t head_index, uint32_t link)
{
    struct link_shard *shard = tally_link_shard(pool, head_index);
    spin_lock(&shard->lock);
    bucket_set_next(link_at(pool, link), shard->free_list);
    shard->free_list = link;
    const uint32_t used = adjust_used(shard, -UINT32_C(1));
    spin_unlock(&shard->lock);
    PAUSE(AFTER_LINK_GIVEN_BACK);
    return used;
}

uint64_t tally_links_used(const struct link_pool *pool)
{
    uint64_t used = 0;
    for (uint32_t i = 0; i < pool->shard_count; i++)
        used += atomic_load_explicit(&pool->shards[i].used, memory_order_relaxed);
    return used;
}

/* The pool's own lock is taken only under a shard's. */
bool tally_links_are_locked(const struct link_pool *pool)
{
    bool locked = false;
    for (uint32_t i = 0; i < pool->shard_count; i++)
        locked |= atomic_load(&pool->shards[i].lock.held);
    return locked;
}
