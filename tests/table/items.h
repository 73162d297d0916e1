/* Reference-counted heap objects, and tables of each kind of key that own them. An item's key is
 * its id, so the sanitizers see any use after a release, and the ledger sees the rest. */
#ifndef TALLY_TESTS_ITEMS_H
#define TALLY_TESTS_ITEMS_H

#include "fixtures.h"

struct item {
    uint64_t id;
    _Atomic uint32_t references;
    void (*on_release)(struct item *item); /* may be NULL */
    void *cargo;                           /* for on_release */
};

/* Items made, calls of the tables' release function, and items freed, in this process. */
extern struct ledger {
    _Atomic uint64_t made, released, freed;
} ledger;

/* It has one reference, which a table takes over when it stores the item. */
struct item *item_new(uint64_t id);
void item_drop(void *item);

/* Fails if the item has been freed, as far as can be told without a sanitizer. */
void require_alive(const struct item *item, uint64_t id);

/* `kind` is below KEY_KINDS. Supplies every function of the options but `size`. */
struct subject items_new(int kind, tally_options options);

/* Each returns the item that the call found, replaced or removed, or NULL. */
struct item *items_get(struct subject items, uint64_t id);
struct item *items_acquire(struct subject items, uint64_t id);
struct item *items_remove(struct subject items, uint64_t id);
struct item *items_steal(struct subject items, uint64_t id);
struct item *items_put(struct subject items, struct item *item);

tally_status items_add(struct subject items, struct item *item, struct item **existing);

/* Updates the id with `action`, and with `item` as the value to store. */
tally_status items_update(struct subject items, uint64_t id, tally_action action,
                          struct item *item);

typedef bool item_visit_fn(struct item *item, void *context);
void items_each(struct subject items, item_visit_fn *visit, void *context);
size_t items_remove_if(struct subject items, item_visit_fn *pick, void *context);

/* Adds a new item for each id below `count`. */
void items_fill(struct subject items, uint64_t count);

/* Frees the table, and requires that every item made has then been freed. */
void items_finish(struct subject items);

#endif
