/* An array's pool of links.
 *
 * A link's memory stays a link until the whole array is freed, so one that leaves a chain can be
 * reused at once: a reader still on it is turned back by the version of the chain that it left.
 * Links are carved from equal segments, which a directory finds by number. Runs of heads share a
 * shard, with its own lock and free list, so that writers to a large table seldom meet here. */
#ifndef TALLY_LIB_LINKS_H
#define TALLY_LIB_LINKS_H

#include "bucket.h"
#include "budget.h"
#include "wait.h"

#include <tally/table.h>

struct link_directory {
    struct link_directory *outgrown; /* kept, since readers may still be using it */
    uint32_t capacity;
    char *segments[];
};

struct link_shard {
    _Alignas(CACHE_LINE) struct spinlock lock;
    uint32_t free_list;
    uint32_t fresh, fresh_count; /* a run of links never yet used */
    _Atomic uint32_t used;
};

struct link_pool {
    _Atomic(struct link_directory *) directory;
    struct link_shard *shards;
    struct budget *budget;
    uint32_t shard_count;
    uint32_t segment_shift; /* log2 of the links in a segment */

    _Alignas(CACHE_LINE) struct spinlock lock; /* for carving */
    uint32_t carved, segments;
    _Atomic uint64_t bytes;
};

uint32_t tally_link_shards_for(uint64_t heads);

void tally_links_init(struct link_pool *pool, uint64_t heads, struct link_shard *shards,
                      struct budget *budget);
void tally_links_free(struct link_pool *pool);

/* Allocates room for this many links, in a pool that nobody uses yet. */
tally_status tally_links_stock(struct link_pool *pool, uint64_t links);

struct link_shard *tally_link_shard(const struct link_pool *pool, uint64_t head_index);

/* Sets *link to an empty link, or returns TALLY_NO_MEMORY or TALLY_FULL. */
tally_status tally_link_take(struct link_pool *pool, uint64_t head_index, uint32_t *link);

/* The version of the chain that had the link must have advanced since it left. Returns how many
 * links the shard still has in use. */
uint32_t tally_link_give_back(struct link_pool *pool, uint64_t head_index, uint32_t link);

uint64_t tally_links_used(const struct link_pool *pool);
bool tally_links_are_locked(const struct link_pool *pool);

/* Whoever published the link's number had already published a directory that covers it. */
static inline struct bucket *link_at(const struct link_pool *pool, uint32_t link)
{
    const struct link_directory *directory =
        atomic_load_explicit(&pool->directory, memory_order_acquire);
    const uint32_t index = link - 1;
    const size_t within = index & ((UINT32_C(1) << pool->segment_shift) - 1);
    return (void *)(directory->segments[index >> pool->segment_shift] + within * LINK_BYTES);
}

#endif
