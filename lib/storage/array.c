#include "storage/array.h"

#include "base/pages.h"

#include <stdlib.h>

static union {
    struct bucket bucket;
    _Alignas(HEAD_BYTES) char bytes[HEAD_BYTES];
} no_head = {.bucket.state = STATE_LIVE | STATE_LOCKED};

struct array tally_no_array = {.heads = no_head.bytes, .size = 1};

/* The shards follow the struct. */
static size_t header_bytes(uint64_t size)
{
    return sizeof(struct array) + tally_overflow_shards_for(size) * sizeof(struct overflow_shard);
}

uint64_t tally_array_fixed_bytes(uint64_t size)
{
    return header_bytes(size) + tally_block_bytes(size * HEAD_BYTES);
}

struct array *tally_array_allocate(uint64_t size, struct budget *budget)
{
    struct array *array = aligned_alloc(CACHE_LINE, header_bytes(size));
    char *heads = array ? tally_block_new(size * HEAD_BYTES) : NULL;
    if (!heads) {
        free(array);
        return NULL;
    }
    *array = (struct array){.heads = heads, .size = size};
    tally_overflow_init(&array->overflow, size, (void *)(array + 1), budget);
    return array;
}

tally_status tally_array_new(uint64_t size, struct budget *budget, struct array **out)
{
    if (!budget_take_bytes(budget, tally_array_fixed_bytes(size)))
        return TALLY_FULL;
    *out = tally_array_allocate(size, budget);
    if (!*out)
        budget_return_bytes(budget, tally_array_fixed_bytes(size));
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
    tally_block_free(array->heads, array->size * HEAD_BYTES);
    free(array);
}

void tally_array_discard(struct array *array)
{
    budget_return_bytes(array->overflow.budget, tally_array_bytes(array));
    tally_array_free(array);
}

uint64_t tally_array_bytes(const struct array *array)
{
    return tally_array_fixed_bytes(array->size) + atomic_load(&array->overflow.bytes);
}
