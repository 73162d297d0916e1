/* Maps, for the wrappers that TALLY_MAP declares. */
#include <tally/map.h>

#include "ops/bulk.h"
#include "ops/prefetch.h"
#include "ops/write_calls.h"

static ALWAYS_INLINE struct key map_key(const tally_table *table, uint64_t hash, const void *key,
                                        const char *caller)
{
    return key_make(TALLY_MAP_KIND, BY_MATCH, hash, key, table->policy->map.record_bytes, caller);
}

/* ---- Reading ---- */

static OUT_OF_LINE bool get_slow(const tally_table *table, uint64_t hash, const void *key,
                                 void *value)
{
    return attempt_get(SLOW_PATH, table, map_key(table, hash, key, "tally_map_get"), value) ==
           FOUND;
}

bool tally_map_get(const tally_table *table, uint64_t hash, const void *key, void *value)
{
    const enum search_result result =
        attempt_get(FAST_PATH, table, map_key(table, hash, key, NULL), value);
    return LIKELY(result != RETRY) ? result == FOUND : get_slow(table, hash, key, value);
}

void tally_map_prefetch(const tally_table *table, uint64_t hash)
{
    prefetch_key(table, map_key(table, hash, NULL, __func__));
}

/* ---- Writing ---- */

tally_status tally_map_add(tally_table *table, uint64_t hash, const void *key, const void *value,
                           void *existing)
{
    return write_key(ADD, table, map_key(table, hash, key, __func__), as_bits(value), existing);
}

tally_status tally_map_put(tally_table *table, uint64_t hash, const void *key, const void *value,
                           void *previous)
{
    return write_key(PUT, table, map_key(table, hash, key, __func__), as_bits(value), previous);
}

__attribute__((nonnull(4))) tally_status tally_map_update(tally_table *table, uint64_t hash,
                                                          const void *key, void *value,
                                                          tally_map_update_fn *function,
                                                          void *context)
{
    return write_update(
        table, map_key(table, hash, key, __func__),
        (struct updater){.context = context, .map_function = function, .buffer = value});
}

bool tally_map_remove(tally_table *table, uint64_t hash, const void *key, void *previous)
{
    return write_remove(table, map_key(table, hash, key, __func__),
                        (struct removal){.fate = RELEASED}, previous);
}

/* ---- Walking ---- */

tally_status tally_map_remove_if(tally_table *table, tally_obj_visit_fn *pick, void *context,
                                 size_t *removed)
{
    table_check_kind(table, TALLY_MAP_KIND, __func__);
    return tally_bulk_remove_if(table, tally_walk_show_pointers,
                                &(struct pointer_visitor){pick, context}, removed, __func__);
}

const void *tally_map_read(const tally_table *table, const void *entry, void *value)
{
    const struct map_record *record = entry;
    map_read(table->policy->map, record, value);
    race_checker_observe(table);
    return record->key;
}
