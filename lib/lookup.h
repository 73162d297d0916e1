/* get, acquire and get_many, for any kind of key. */
#ifndef TALLY_LIB_LOOKUP_H
#define TALLY_LIB_LOOKUP_H

#include "find.h"

static ALWAYS_INLINE bool lookup_get(const tally_table *table, const struct key *key,
                                     uint64_t *value, const char *name)
{
    const struct call call = call_begin(table, READS, name);
    struct place place;
    const bool found = find(table, key, &place);
    if (found)
        set_if_wanted(value, found_value(table, key, &place));
    call_count(call, lookup_outcome(found, &place), 1);
    call_end();
    return found;
}

bool tally_lookup_acquire(const tally_table *table, const struct key *key, uint64_t *value,
                          const char *name);

/* A batch runs this many keys ahead of itself with prefetches, and leaves its read section after
 * each run of keys so that a long one holds up no grace period. */
enum { BATCH_LEAD = 16, BATCH_RUN = 1024 };

/* All but the pointers to the program's arrays are constants, which specialise the loop. */
struct batch {
    tally_kind kind;
    enum rule rule;
    struct key (*key_at)(const tally_table *table, const void *keys, size_t i);
    const void *keys;
    uint64_t *values;
    bool *found;
    void **objects;
};

static ALWAYS_INLINE void batch_deliver(struct batch batch, size_t i, bool found, uint64_t value)
{
    if (batch.found)
        batch.found[i] = found;
    if (batch.values && found)
        batch.values[i] = value;
    if (batch.objects)
        batch.objects[i] = as_pointer(value);
}

static ALWAYS_INLINE size_t lookup_run(struct call call, struct batch batch, size_t first,
                                       size_t end)
{
    const tally_table *table = call.table;
    const struct array *array = table_array(table);
    struct key ahead[BATCH_LEAD];
    size_t hits = 0;
    size_t link_hits = 0;
    for (size_t i = first; i < end + BATCH_LEAD; i++) {
        if (i >= first + BATCH_LEAD) {
            struct key key = ahead[i % BATCH_LEAD];
            key.kind = batch.kind;
            key.rule = batch.rule;
            struct place place;
            const bool found = find(table, &key, &place);
            batch_deliver(batch, i - BATCH_LEAD, found,
                          found ? found_value(table, &key, &place) : 0);
            hits += found;
            link_hits += found && place.bucket != place.head;
        }
        if (i < end) {
            ahead[i % BATCH_LEAD] = batch.key_at(table, batch.keys, i);
            bucket_prefetch(array_head(array, ahead[i % BATCH_LEAD].hash));
        }
    }
    call_count(call, GET_HIT_HEAD, hits - link_hits);
    call_count(call, GET_HIT_LINK, link_hits);
    call_count(call, GET_MISSED, end - first - hits);
    return hits;
}

static ALWAYS_INLINE size_t lookup_many(const tally_table *table, struct batch batch, size_t count,
                                        const char *name)
{
    size_t hits = 0;
    for (size_t first = 0; first < count; first += BATCH_RUN) {
        const struct call call = call_begin(table, READS, name);
        hits += lookup_run(call, batch, first, min_u64(first + BATCH_RUN, count));
        call_end();
    }
    return hits;
}

#endif
