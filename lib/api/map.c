/* Maps: what the calls that TALLY_MAP declares do when their attempt gives up. */
#include <tally/map.h>

#include "ops/keys.h"
#include "ops/lookup.h"
#include "ops/prefetch.h"
#include "ops/sweep.h"
#include "ops/write.h"

static struct tally_task task_of(enum tally_verb verb, const tally_table *table, const void *data,
                                 struct key *key, const char *caller)
{
    table_check_kind(table, TALLY_MAP_KIND, caller);
    return tally_map_task(verb, table, data, key);
}

/* ---- Reading ---- */

bool tally_map_get(const tally_table *table, const void *key, void *value)
{
    struct key sought;
    struct tally_task task = task_of(TALLY_DO_GET, table, key, &sought, __func__);
    task.out = value;
    return tally_lookup(table, &task, __func__);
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
    struct request request = {task_of(verb, table, key, &sought, caller), .caller = caller};
    request.task.value = as_pointer(as_bits(value));
    request.task.out = out;
    return tally_write(table, &request);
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
    struct request request = {task_of(TALLY_DO_UPDATE, table, key, &sought, __func__),
                              .caller = __func__};
    request.task.value = room;
    request.task.function = function;
    request.task.context = context;
    return tally_write(table, &request);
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
