/* Maps: what the calls of <tally/map.h> do when their attempt gives up. */
#include <tally/map.h>

#include "ops/attempt.h"
#include "ops/sweep.h"

/* What a call adds to its key. */
struct operands {
    void *value, *out;
    tally_update_fn *function;
    void *context;
};

static tally_status call(enum tally_verb verb, const tally_table *table, const void *data,
                         const struct operands *operands, const char *caller)
{
    struct key key;
    table_check_kind(table, TALLY_MAP_KIND, caller);
    struct tally_task task = map_task(verb, table, data, &key);
    if (string_is_refused(verb, key.length))
        return TALLY_INVALID;
    task.value = operands->value;
    task.out = operands->out;
    task.function = operands->function;
    task.context = operands->context;
    return task_perform(table, task, caller);
}

/* ---- Reading ---- */

bool tally_map_get(const tally_table *table, const void *key, void *value)
{
    return call(TALLY_DO_GET, table, key, &(struct operands){.out = value}, __func__) ==
           TALLY_EXISTS;
}

void tally_map_prefetch(const tally_table *table, const void *key, uint64_t word)
{
    const struct slot_format *format = table_format(table);
    struct key sought;
    table_check_kind(table, TALLY_MAP_KIND, __func__);
    if (key)
        word = map_task(TALLY_DO_GET, table, key, &sought).key[0];
    tally_prefetch(table, TALLY_MAP_KIND, word,
                   format->shape.words > 3 || form_has_records(format->form), __func__);
}

/* ---- Writing ---- */

tally_status tally_map_add(tally_table *table, const void *key, const void *value, void *existing)
{
    return call(TALLY_DO_ADD, table, key,
                &(struct operands){as_pointer(as_bits(value)), .out = existing}, __func__);
}

tally_status tally_map_put(tally_table *table, const void *key, const void *value, void *previous)
{
    return call(TALLY_DO_PUT, table, key,
                &(struct operands){as_pointer(as_bits(value)), .out = previous}, __func__);
}

bool tally_map_remove(tally_table *table, const void *key, void *previous)
{
    return call(TALLY_DO_REMOVE, table, key, &(struct operands){.out = previous}, __func__) ==
           TALLY_EXISTS;
}

tally_status tally_map_update(tally_table *table, const void *key, void *room,
                              tally_update_fn *function, void *context)
{
    return call(TALLY_DO_UPDATE, table, key, &(struct operands){room, NULL, function, context},
                __func__);
}

/* ---- Walking ---- */

struct picker {
    void *room;
    tally_map_pick_fn *pick;
    void *context;
};

static inline bool ask(struct iterator *iterator, struct entry entry, void *context)
{
    const struct picker *picker = context;
    const struct slot_format *format = table_format(iterator->table);
    union key_room room;
    entry_read_value(format, entry.words, picker->room);
    race_checker_observe(iterator->table);
    return picker->pick(map_key_of(format, &iterator->unpacker, entry, &room), picker->room,
                        picker->context);
}

tally_status tally_map_scan(const tally_table *table, tally_cursor *cursor, void *room,
                            tally_map_pick_fn *visit, void *context)
{
    table_check_kind(table, TALLY_MAP_KIND, __func__);
    return iterate(table, cursor, ask, &(struct picker){room, visit, context}, __func__);
}

tally_status tally_map_remove_if(tally_table *table, void *room, tally_map_pick_fn *pick,
                                 void *context, size_t *removed)
{
    table_check_kind(table, TALLY_MAP_KIND, __func__);
    return tally_sweep(table, ask, &(struct picker){room, pick, context}, removed, __func__);
}
