#include "items.h"

#include <stdlib.h>

struct ledger ledger;

struct item *item_new(uint64_t id)
{
    struct item *item = malloc(sizeof *item);
    require(item);
    *item = (struct item){.id = id, .references = 1};
    ledger.made++;
    return item;
}

void item_drop(void *object)
{
    struct item *item = object;
    const uint32_t references = item->references--;
    require(references > 0);
    if (references == 1) {
        *(volatile uint64_t *)&item->id = UINT64_MAX;
        free(item);
        ledger.freed++;
    }
}

void require_alive(const struct item *item, uint64_t id)
{
    require(item && item->id == id && item->references > 0);
}

/* ---- The options ---- */

static void release(void *object, void *context)
{
    require(context == &ledger);
    struct item *item = object;
    if (item->on_release)
        item->on_release(item);
    ledger.released++;
    item_drop(item);
}

static bool acquire(void *object, void *context)
{
    require(context == &ledger);
    struct item *item = object;
    uint32_t count = item->references;
    while (count > 0 && !atomic_compare_exchange_weak(&item->references, &count, count + 1)) {
    }
    return count > 0;
}

static uint64_t hash(const void *id, void *context)
{
    require(context == &ledger);
    return *(const uint64_t *)id;
}

static bool match(const void *item, const void *id, void *context)
{
    require(context == &ledger);
    require(((const struct item *)item)->id == *(const uint64_t *)id);
    return true;
}

struct subject items_new(int kind, tally_options options)
{
    options.release = release;
    options.acquire = acquire;
    options.context = &ledger;
    if (kind != OBJECTS)
        return filled(kind, options, 0);
    options.hash = hash;
    options.match = match;
    return (struct subject){tally_obj_new(&options), OBJECTS};
}

/* ---- The calls. Integer and string tables hold the pointer as their value. ---- */

static struct item *find(struct subject items, uint64_t id,
                         bool (*call)(struct subject, uint64_t, uint64_t *))
{
    uint64_t value = 0;
    call(items, id, &value);
    return pointer_of(value);
}

struct item *items_get(struct subject items, uint64_t id)
{
    return items.kind == OBJECTS ? tally_obj_get(items.table, &id) : find(items, id, subject_get);
}

struct item *items_acquire(struct subject items, uint64_t id)
{
    return items.kind == OBJECTS ? tally_obj_acquire(items.table, &id)
                                 : find(items, id, subject_acquire);
}

struct item *items_remove(struct subject items, uint64_t id)
{
    return items.kind == OBJECTS ? tally_obj_remove(items.table, &id)
                                 : find(items, id, subject_remove);
}

struct item *items_steal(struct subject items, uint64_t id)
{
    return items.kind == OBJECTS ? tally_obj_steal(items.table, &id)
                                 : find(items, id, subject_steal);
}

struct item *items_put(struct subject items, struct item *item)
{
    const uint64_t id = item->id;
    void *previous = NULL;
    uint64_t value = 0;
    const tally_status status = items.kind == OBJECTS
                                    ? tally_obj_put(items.table, &id, item, &previous)
                                    : subject_put(items, id, (uintptr_t)item, &value);
    require(status == (previous || value ? TALLY_EXISTS : TALLY_OK));
    return previous ? previous : pointer_of(value);
}

tally_status items_add(struct subject items, struct item *item, struct item **existing)
{
    const uint64_t id = item->id;
    void *winner = NULL;
    uint64_t value = 0;
    const tally_status status = items.kind == OBJECTS
                                    ? tally_obj_add(items.table, &id, item, &winner)
                                    : subject_add(items, id, (uintptr_t)item, &value);
    if (existing && status == TALLY_EXISTS)
        *existing = winner ? winner : pointer_of(value);
    return status;
}

struct plan {
    tally_action action;
    struct item *item;
};

static tally_action update_object(bool found, void **object, void *context)
{
    const struct plan *plan = context;
    require(found == (*object != NULL));
    *object = plan->item;
    return plan->action;
}

static tally_action update_value(bool found, uint64_t *value, void *plan)
{
    void *object = pointer_of(*value);
    const tally_action action = update_object(found, &object, plan);
    *value = (uintptr_t)object;
    return action;
}

tally_status items_update(struct subject items, uint64_t id, tally_action action, struct item *item)
{
    struct plan plan = {action, item};
    return items.kind == OBJECTS ? tally_obj_update(items.table, &id, update_object, &plan)
                                 : subject_update(items, id, update_value, &plan);
}

struct visitor {
    item_visit_fn *visit;
    void *context;
};

static bool visit_object(void *item, void *context)
{
    const struct visitor *visitor = context;
    return visitor->visit(item, visitor->context);
}

static bool visit_value(uint64_t id, uint64_t value, void *visitor)
{
    require_alive(pointer_of(value), id);
    return visit_object(pointer_of(value), visitor);
}

void items_each(struct subject items, item_visit_fn *visit, void *context)
{
    struct visitor visitor = {visit, context};
    require((items.kind == OBJECTS ? tally_obj_each(items.table, visit_object, &visitor)
                                   : subject_each(items, visit_value, &visitor)) == TALLY_OK);
}

size_t items_remove_if(struct subject items, item_visit_fn *pick, void *context)
{
    struct visitor visitor = {pick, context};
    size_t removed;
    require((items.kind == OBJECTS
                 ? tally_obj_remove_if(items.table, visit_object, &visitor, &removed)
                 : subject_remove_if(items, visit_value, &visitor, &removed)) == TALLY_OK);
    return removed;
}

void items_fill(struct subject items, uint64_t count)
{
    for (uint64_t id = 0; id < count; id++)
        require(items_add(items, item_new(id), NULL) == TALLY_OK);
}

void items_finish(struct subject items)
{
    finish(items);
    ck_assert_uint_eq(ledger.freed, ledger.made);
}
