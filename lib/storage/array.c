#include "storage/array.h"

#include "base/pages.h"
#include "rcu/heap_trim.h"

struct empty_array tally_no_array = {
    .array = {.size = 1, .slots = &tally_no_array.head.low_tags, .next = &tally_no_array.next},
    .head.state = TALLY_LIVE | TALLY_LOCKED,
};

static size_t shards_offset(uint64_t size)
{
    return sizeof(struct array) + size * (sizeof(struct tally_head) + sizeof(uint32_t));
}

static size_t slots_offset(uint64_t size)
{
    const size_t end =
        shards_offset(size) + tally_overflow_shards_for(size) * sizeof(struct overflow_shard);
    return divide_up(end, CACHE_LINE) * CACHE_LINE;
}

/* With room to move the slots to the start of a cache line, wherever malloc puts the block. */
static size_t block_bytes(uint64_t size, struct tally_shape shape)
{
    return slots_offset(size) + CACHE_LINE - BLOCK_ALIGNMENT +
           size * TALLY_HEAD_SLOTS * slot_bytes(shape);
}

uint64_t tally_array_fixed_bytes(uint64_t size, struct tally_shape shape)
{
    return tally_block_bytes(block_bytes(size, shape));
}

struct array *tally_array_allocate(uint64_t size, struct tally_shape shape, struct budget *budget)
{
    struct array *array = tally_block_new(block_bytes(size, shape));
    if (!array)
        return NULL;
    char *const slots = (char *)array + slots_offset(size);
    *array = (struct array){.size = size,
                            .slots = (void *)(slots + -as_bits(slots) % CACHE_LINE),
                            .next = (void *)array_head(array, size),
                            .shape = shape};
    tally_overflow_init(&array->overflow, size, shape,
                        (void *)((char *)array + shards_offset(size)), budget);
    return array;
}

tally_status tally_array_new(uint64_t size, struct tally_shape shape, struct budget *budget,
                             struct array **out)
{
    if (budget && !budget_take_bytes(budget, tally_array_fixed_bytes(size, shape)))
        return TALLY_FULL;
    *out = tally_array_allocate(size, shape, budget);
    if (!*out)
        budget_return_bytes(budget, tally_array_fixed_bytes(size, shape));
    return *out ? TALLY_OK : TALLY_NO_MEMORY;
}

void tally_array_reset(struct array *array, uint64_t first, uint64_t end)
{
    for (uint64_t i = first; i < end; i++)
        bucket_reset(array_bucket(array, i));
}

void tally_array_free(struct array *array)
{
    tally_overflow_free(&array->overflow);
    tally_block_free(array, block_bytes(array->size, array->shape));
    tally_heap_trim_review();
}

void tally_array_discard(struct array *array)
{
    budget_return_bytes(array->overflow.budget, tally_array_bytes(array));
    tally_array_free(array);
}

uint64_t tally_array_bytes(const struct array *array)
{
    return tally_array_fixed_bytes(array->size, array->shape) +
           atomic_load(&array->overflow.bytes) + relaxed_load(&array->outgrown_bytes);
}
