#include "map_subject.h"

#include "suite.h"

#include <tally/typed.h>

struct split_key {
    uint8_t low;
    uint64_t high;
};

struct spelled_value {
    uint64_t plain, negated, tripled;
};

static uint64_t key_number(struct split_key key)
{
    return key.high << 8 | key.low;
}

static bool same_key(struct split_key a, struct split_key b)
{
    return a.low == b.low && a.high == b.high;
}

TALLY_MAP(spelled, struct split_key, struct spelled_value, key_number, same_key);

static struct split_key split(uint64_t key)
{
    return (struct split_key){(uint8_t)key, key >> 8};
}

static struct spelled_value spell(uint64_t value)
{
    return (struct spelled_value){value, -value, 3 * value};
}

static uint64_t value_number(struct spelled_value value)
{
    require(value.negated == -value.plain && value.tripled == 3 * value.plain);
    return value.plain;
}

static bool deliver(bool found, const struct spelled_value *value, uint64_t *out)
{
    if (found && out)
        *out = value_number(*value);
    return found;
}

tally_table *map_subject_new(const tally_options *options)
{
    return spelled_base(tally_typed_new(spelled, options));
}

bool map_subject_get(const tally_table *table, uint64_t key, uint64_t *value)
{
    struct spelled_value found;
    return deliver(spelled_get((const void *)table, split(key), value ? &found : NULL), &found,
                   value);
}

void map_subject_prefetch(const tally_table *table, uint64_t key)
{
    spelled_prefetch((const void *)table, split(key));
}

tally_status map_subject_store(tally_table *table, uint64_t key, uint64_t value, uint64_t *old,
                               bool replace)
{
    struct spelled_value found;
    const tally_status status = (replace ? spelled_put : spelled_add)(
        (void *)table, split(key), spell(value), old ? &found : NULL);
    deliver(status == TALLY_EXISTS, &found, old);
    return status;
}

struct updater {
    tally_update_fn *function;
    void *context;
};

static tally_action update_spelled(bool found, struct spelled_value *value, void *context)
{
    const struct updater *updater = context;
    uint64_t number = value_number(*value);
    const tally_action action = updater->function(found, &number, updater->context);
    *value = spell(number);
    return action;
}

tally_status map_subject_update(tally_table *table, uint64_t key, tally_update_fn *function,
                                void *context)
{
    return spelled_update((void *)table, split(key), update_spelled,
                          &(struct updater){function, context});
}

bool map_subject_remove(tally_table *table, uint64_t key, uint64_t *previous)
{
    struct spelled_value found;
    return deliver(spelled_remove((void *)table, split(key), previous ? &found : NULL), &found,
                   previous);
}

void map_subject_loop(const tally_table *table, tally_u64_visit_fn *visit, void *context)
{
    tally_map_for_each (spelled, (const void *)table, key, value) {
        if (!visit(key_number(key), value_number(value), context))
            break;
    }
}

struct picker {
    tally_u64_visit_fn *pick;
    void *context;
};

static bool pick_spelled(struct split_key key, const struct spelled_value *value, void *context)
{
    const struct picker *picker = context;
    return picker->pick(key_number(key), value_number(*value), picker->context);
}

tally_status map_subject_remove_if(tally_table *table, tally_u64_visit_fn *pick, void *context,
                                   size_t *removed)
{
    return spelled_remove_if((void *)table, pick_spelled, &(struct picker){pick, context}, removed);
}
