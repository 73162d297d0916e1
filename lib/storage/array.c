#include "storage/array.h"

#include "base/pages.h"
#include "rcu/heap_trim.h"

#include <stdlib.h>

static union {
    struct bucket bucket;
    _Alignas(BLOCK_ALIGNMENT) char bytes[(1 + HEAD_SLOTS) * WIDE];
} no_head = {.bucket.state = STATE_LIVE | STATE_LOCKED};

struct array tally_no_array = {.heads = no_head.bytes, .size = 1, .width = NARROW};

/* The shards follow the struct. */
static size_t header_bytes(uint64_t size)
{
    return sizeof(struct array) + tally_overflow_shards_for(size) * sizeof(struct overflow_shard);
}

uint64_t tally_array_fixed_bytes(uint64_t size, enum width width)
{
    return header_bytes(size) + tally_block_bytes(size * head_bytes(width));
}

struct array *tally_array_allocate(uint64_t size, enum width width, struct budget *budget)
{
    struct array *array = aligned_alloc(CACHE_LINE, header_bytes(size));
    char *heads = array ? tally_block_new(size * head_bytes(width)) : NULL;
    if (!heads) {
        free(array);
        return NULL;
    }
    *array = (struct array){.heads = heads, .size = size, .width = width};
    tally_overflow_init(&array->overflow, size, width, (void *)(array + 1), budget);
    return array;
}

tally_status tally_array_new(uint64_t size, enum width width, struct budget *budget,
                             struct array **out)
{
    if (!budget_take_bytes(budget, tally_array_fixed_bytes(size, width)))
        return TALLY_FULL;
    *out = tally_array_allocate(size, width, budget);
    if (!*out)
        budget_return_bytes(budget, tally_array_fixed_bytes(size, width));
    return *out ? TALLY_OK : TALLY_NO_MEMORY;
}

void tally_array_reset(struct array *array)
{
    for (uint64_t i = 0; i < array->size; i++)
        bucket_reset(array_at(array, i));
}

void tally_array_free(struct array *array)
{
    tally_overflow_free(&array->overflow);
    tally_block_free(array->heads, array->size * head_bytes(array->width));
    free(array);
    tally_heap_trim_review();
}

void tally_array_discard(struct array *array)
{
    budget_return_bytes(array->overflow.budget, tally_array_bytes(array));
    tally_array_free(array);
}

uint64_t tally_array_bytes(const struct array *array)
{
    return tally_array_fixed_bytes(array->size, array->width) + atomic_load(&array->overflow.bytes);
}
