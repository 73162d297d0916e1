/* Maps: what the calls that TALLY_MAP declares do when their attempt gives up. */
#include <tally/map.h>

#include "ops/attempt.h"
#include "ops/prefetch.h"
#include "ops/sweep.h"

static ALWAYS_INLINE struct tally_task task_of(enum tally_verb verb, const tally_table *table,
                                               const void *data, struct key *key,
                                               const char *caller)
{
    table_check_kind(table, TALLY_MAP_KIND, caller);
    return map_task(verb, table, data, key);
}

/* ---- Reading ---- */

bool tally_map_get(const tally_table *table, const void *key, void *value)
{
    struct key sought;
    struct tally_task task = task_of(TALLY_DO_GET, table, key, &sought, __func__);
    task.out = value;
    return task_perform(table, task, __func__) == TALLY_EXISTS;
}

void tally_map_prefetch(const tally_table *table, uint64_t word)
{
    const struct slot_format *format = table_format(table);
    tally_prefetch(table, TALLY_MAP_KIND, word,
                   format->shape.words > 3 || format->form == FORM_RECORD_MAP, __func__);
}

/* ---- Writing ---- */

static tally_status write_key(enum tally_verb verb, tally_table *table, const void *key,
                              const void *value, void *out, const char *caller)
{
    struct key sought;
    struct tally_task task = task_of(verb, table, key, &sought, caller);
    task.value = as_pointer(as_bits(value));
    task.out = out;
    return task_perform(table, task, caller);
}

tally_status tally_map_add(tally_table *table, const void *key, const void *value, void *existing)
{
    return write_key(TALLY_DO_ADD, table, key, value, existing, __func__);
}

tally_status tally_map_put(tally_table *table, const void *key, const void *value, void *previous)
{
    return write_key(TALLY_DO_PUT, table, key, value, previous, __func__);
}

bool tally_map_remove(tally_table *table, const void *key, void *previous)
{
    return write_key(TALLY_DO_REMOVE, table, key, NULL, previous, __func__) == TALLY_EXISTS;
}

tally_status tally_map_update(tally_table *table, const void *key, void *room,
                              tally_update_fn *function, void *context)
{
    struct key sought;
    struct tally_task task = task_of(TALLY_DO_UPDATE, table, key, &sought, __func__);
    task.value = room;
    task.function = function;
    task.context = context;
    return task_perform(table, task, __func__);
}

/* ---- Sweeping ---- */

struct picker {
    void *room;
    tally_map_pick_fn *pick;
    void *context;
};

static tally_status ask(struct iterator *iterator, struct entry entry, void *context)
{
    const struct picker *picker = context;
    uint64_t key[TALLY_MOST_KEY_WORDS];
    entry_read_value(table_format(iterator->table), entry.words, picker->room);
    race_checker_observe(iterator->table);
    return picker->pick(tally_map_key_of(iterator->table, entry.words, key), picker->room,
                        picker->context)
               ? TALLY_MORE
               : TALLY_OK;
}

tally_status tally_map_remove_if(tally_table *table, void *room, tally_map_pick_fn *pick,
                                 void *context, size_t *removed)
{
    table_check_kind(table, TALLY_MAP_KIND, __func__);
    return tally_sweep(table, ask, &(struct picker){room, pick, context}, removed, __func__);
}
