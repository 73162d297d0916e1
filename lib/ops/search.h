/* The lock-free search, with which the general path begins every call on a key. */
#ifndef TALLY_LIB_OPS_SEARCH_H
#define TALLY_LIB_OPS_SEARCH_H

#include "table/table.h"

/* Where a search ended. The last three fields are set only if it found the key. */
struct place {
    uint64_t hash;
    unsigned tag;
    struct array *array;
    uint64_t index;
    struct tally_head *head;
    uint32_t state; /* at which all this was true */
    struct bucket bucket;
    size_t slot;
    uint64_t copy[MOST_SLOT_WORDS]; /* of the slot */
};

/* Call it in a read section. It starts again only when the chain's state has changed, so it never
 * waits for a writer. */
bool tally_find(const tally_table *table, const struct tally_task *task, struct place *place);

static inline uint64_t *place_slot(const struct place *place)
{
    return array_slot(place->array, place->bucket, place->slot);
}

#endif
