#include "storage/overflow.h"

#include "base/pages.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* A resize moves this many neighbouring heads at a time, so movers keep to separate shards. */
    HEADS_PER_RUN = 256,
    MOST_SHARDS = 256,
    /* A segment has a bucket for every 16 to 32 heads, so a full table needs a handful. */
    HEADS_PER_SEGMENT_BUCKET = 16,
    BUCKETS_PER_CARVING = 16, /* how many a shard takes from the segments at a time */
    FIRST_DIRECTORY = 6,
};

uint32_t tally_overflow_shards_for(uint64_t heads)
{
    /* At least four runs to a shard, so that shards cover nearly equal numbers of heads. */
    const uint64_t shards = min_u64(heads / HEADS_PER_RUN / 4, MOST_SHARDS);
    return UINT32_C(1) << floor_log2(shards | 1);
}

static uint32_t segment_shift_for(uint64_t heads)
{
    return floor_log2(min_u64(heads / HEADS_PER_SEGMENT_BUCKET, HUGE_PAGE / CACHE_LINE) | 2);
}

static uint32_t carving_of(uint32_t segment_shift)
{
    return (uint32_t)min_u64(BUCKETS_PER_CARVING, UINT64_C(1) << segment_shift);
}

static size_t directory_bytes_for(uint64_t capacity)
{
    return sizeof(struct overflow_directory) + capacity * sizeof(char *);
}

uint64_t tally_overflow_bytes_for(uint64_t heads, struct tally_shape shape, uint64_t buckets)
{
    if (buckets == 0)
        return 0;
    const uint32_t shift = segment_shift_for(heads);
    /* Each shard but one may be holding nearly a whole carving that it does not need. */
    const uint64_t stranded = (uint64_t)(tally_overflow_shards_for(heads) - 1) * carving_of(shift);
    const uint64_t segments = divide_up(buckets + stranded, UINT64_C(1) << shift);
    uint64_t bytes = segments * tally_block_bytes(overflow_bytes(shape) << shift);
    for (uint64_t capacity = FIRST_DIRECTORY;; capacity *= 2) {
        bytes += directory_bytes_for(capacity);
        if (capacity >= segments)
            return bytes;
    }
}

void tally_overflow_init(struct overflow_pool *pool, uint64_t heads, struct tally_shape shape,
                         struct overflow_shard *shards, struct budget *budget)
{
    *pool = (struct overflow_pool){
        .shards = shards,
        .budget = budget,
        .bucket_bytes = (uint32_t)overflow_bytes(shape),
        .shard_count = tally_overflow_shards_for(heads),
        .segment_shift = segment_shift_for(heads),
    };
    memset(shards, 0, pool->shard_count * sizeof *shards);
}

static size_t segment_bytes(const struct overflow_pool *pool)
{
    return (size_t)pool->bucket_bytes << pool->segment_shift;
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

/* ---- Segments ---- */

/* NULL for lack of memory. The entries of a directory never change once they are set. */
static struct overflow_directory *directory_new(struct overflow_directory *old, uint32_t capacity)
{
    struct overflow_directory *directory = malloc(directory_bytes_for(capacity));
    if (directory) {
        directory->outgrown = old;
        directory->capacity = capacity;
        for (uint32_t i = 0; old && i < old->capacity; i++)
            directory->segments[i] = old->segments[i];
    }
    return directory;
}

/* Adds a segment, unless another thread has done so since the pool had `segments`. The count is
 * stored last, so a thread that loads it sees a directory with that many. */
static bool install(struct overflow_pool *pool, uint32_t segments,
                    struct overflow_directory *directory, char *segment)
{
    spin_lock(&pool->lock);
    const bool first = pool->segments == segments;
    if (first) {
        directory->segments[segments] = segment;
        atomic_store_explicit(&pool->directory, directory, memory_order_release);
        atomic_store(&pool->segments, segments + 1);
    }
    spin_unlock(&pool->lock);
    return first;
}

/* Allocates with no lock held. If threads race, one installs its segment and the rest free theirs.
 */
static tally_status add_segment(struct overflow_pool *pool, enum taker taker)
{
    const uint32_t segments = atomic_load(&pool->segments);
    struct overflow_directory *old = atomic_load(&pool->directory);
    if (atomic_load(&pool->carved) != (uint64_t)segments << pool->segment_shift)
        return TALLY_OK; /* another thread has just added one */
    if (((uint64_t)segments + 1) << pool->segment_shift > UINT32_MAX)
        return TALLY_NO_MEMORY;

    struct budget *budget = taker == FOR_WRITER ? pool->budget : NULL;
    const bool outgrown = !old || segments == old->capacity;
    const uint32_t capacity = old ? 2 * old->capacity : FIRST_DIRECTORY;
    const size_t bytes =
        tally_block_bytes(segment_bytes(pool)) + (outgrown ? directory_bytes_for(capacity) : 0);
    if (!budget_take_bytes(budget, bytes))
        return TALLY_FULL;
    struct overflow_directory *directory = outgrown ? directory_new(old, capacity) : old;
    char *segment = directory ? tally_block_new(segment_bytes(pool)) : NULL;
    if (segment && install(pool, segments, directory, segment)) {
        atomic_fetch_add(&pool->bytes, bytes);
        if (taker == FOR_MOVER)
            atomic_fetch_add(&pool->movers_bytes, bytes);
        return TALLY_OK;
    }
    if (segment)
        tally_block_free(segment, segment_bytes(pool));
    if (outgrown)
        free(directory);
    budget_return_bytes(budget, bytes);
    return segment ? TALLY_OK : TALLY_NO_MEMORY;
}

/* Under the shard's lock. Gives it a run of new buckets, unless the segments are used up. */
static bool carve(struct overflow_pool *pool, struct overflow_shard *shard)
{
    const uint32_t count = carving_of(pool->segment_shift);
    uint32_t carved = atomic_load(&pool->carved);
    do {
        if (carved == overflow_capacity(pool))
            return false;
    } while (!atomic_compare_exchange_weak(&pool->carved, &carved, carved + count));
    shard->fresh = carved + 1;
    shard->fresh_count = count;
    return true;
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

/* NO_OVERFLOW if the pool needs another segment. */
static uint32_t take_from_shard(struct overflow_pool *pool, struct overflow_shard *shard)
{
    spin_lock(&shard->lock);
    uint32_t overflow = shard->free_list;
    if (overflow != NO_OVERFLOW) {
        shard->free_list = TALLY_LOAD(overflow_at(pool, overflow).next);
    } else if (shard->fresh_count > 0 || carve(pool, shard)) {
        overflow = shard->fresh++;
        if (--shard->fresh_count > 0)
            tally_fetch(overflow_at(pool, shard->fresh).header, true);
    }
    adjust_used(shard, overflow != NO_OVERFLOW);
    spin_unlock(&shard->lock);
    return overflow;
}

tally_status tally_overflow_take(struct overflow_pool *pool, uint64_t head_index, enum taker taker,
                                 uint32_t *overflow)
{
    struct overflow_shard *shard = tally_overflow_shard(pool, head_index);
    while ((*overflow = take_from_shard(pool, shard)) == NO_OVERFLOW) {
        const tally_status status = add_segment(pool, taker);
        if (status != TALLY_OK)
            return status;
    }
    bucket_reset(overflow_at(pool, *overflow));
    return TALLY_OK;
}

uint32_t tally_overflow_give_back(struct overflow_pool *pool, uint64_t head_index,
                                  uint32_t overflow)
{
    struct overflow_shard *shard = tally_overflow_shard(pool, head_index);
    spin_lock(&shard->lock);
    TALLY_PUBLISH(overflow_at(pool, overflow).next, shard->free_list);
    shard->free_list = overflow;
    const uint32_t used = adjust_used(shard, -UINT32_C(1));
    spin_unlock(&shard->lock);
    TALLY_SYNC_POINT(AFTER_OVERFLOW_GIVEN_BACK);
    return used;
}

uint64_t tally_overflow_used(const struct overflow_pool *pool)
{
    uint64_t used = 0;
    for (uint32_t i = 0; i < pool->shard_count; i++)
        used += atomic_load_explicit(&pool->shards[i].used, memory_order_relaxed);
    return used;
}

bool tally_overflow_is_locked(const struct overflow_pool *pool)
{
    bool locked = atomic_load(&pool->lock.held);
    for (uint32_t i = 0; i < pool->shard_count; i++)
        locked |= atomic_load(&pool->shards[i].lock.held);
    return locked;
}
