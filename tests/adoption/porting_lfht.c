/* The table of docs/porting-lfht.md, beside liburcu's. The program uses the memb flavour, so this
 * also shows tally living beside a flavour that is not its own. */
#include "porting.h"

#include <urcu.h>
#include <urcu/rculfhash.h>

struct record {
    struct item item;
    struct cds_lfht_node node;
    struct rcu_head rcu;
};

static struct cds_lfht *theirs;
static tally_table *ours;

static struct record *record_of(struct cds_lfht_node *node)
{
    return node ? (void *)((char *)node - offsetof(struct record, node)) : NULL;
}

static struct cds_lfht_node *node_new(const struct step *step)
{
    struct record *record = item_new(step, THEIRS, sizeof *record);
    cds_lfht_node_init(&record->node);
    return &record->node;
}

static int match(struct cds_lfht_node *node, const void *name)
{
    require(node);
    return strcmp(record_of(node)->item.name, name) == 0;
}

static void free_record(struct rcu_head *rcu)
{
    item_free((char *)rcu - offsetof(struct record, rcu));
}

static void retire(struct cds_lfht_node *node)
{
    call_rcu(&record_of(node)->rcu, free_record);
}

/* Weak on purpose: keys share hashes, so that `match` has to tell them apart. */
static unsigned long hash_of(const struct step *step)
{
    return step->number / 2;
}

static void lock_both(void)
{
    rcu_read_lock();
    tally_read_lock();
}

static void unlock_both(void)
{
    tally_read_unlock();
    rcu_read_unlock();
}

/* Opens both read sections, and finds the key on each side. */
static struct item *lock_and_look_up(const struct step *step, struct cds_lfht_iter *iterator)
{
    lock_both();
    cds_lfht_lookup(theirs, hash_of(step), match, step->name, iterator);
    struct item *item = tally_obj_get_hashed(ours, hash_of(step), step->name);
    require_twins(record_of(cds_lfht_iter_get_node(iterator)), item);
    return item;
}

static void add_unique(const struct step *step)
{
    struct cds_lfht_node *node = node_new(step);
    struct item *item = our_item(step);
    void *winner;
    lock_both();
    struct cds_lfht_node *won = cds_lfht_add_unique(theirs, hash_of(step), match, step->name, node);
    require(tally_obj_add_hashed(ours, hash_of(step), step->name, item, &winner) >= 0);
    require_twins(record_of(won), winner);
    unlock_both();
    if (won != node)
        item_free(record_of(node));
    if (winner != item)
        item_free(item);
}

static void add_replace(const struct step *step)
{
    void *previous;
    lock_both();
    struct cds_lfht_node *old =
        cds_lfht_add_replace(theirs, hash_of(step), match, step->name, node_new(step));
    require(tally_obj_put_hashed(ours, hash_of(step), step->name, our_item(step), &previous) >= 0);
    require_twins(record_of(old), previous);
    if (old)
        retire(old);
    unlock_both();
}

struct exchange {
    void *old, *new;
    bool done;
};

static tally_action exchange_if_same(bool found, void **object, void *context)
{
    struct exchange *exchange = context;
    exchange->done = found && *object == exchange->old;
    *object = exchange->new;
    return exchange->done ? TALLY_STORE : TALLY_KEEP;
}

static void delete_both(const struct step *step, struct cds_lfht_node *node, struct item *item)
{
    const bool deleted = cds_lfht_del(theirs, node) == 0;
    require(tally_obj_remove_exact_hashed(ours, hash_of(step), item) == deleted);
    if (deleted)
        retire(node);
}

/* Half the time the entry goes between the lookup and the replacement, which must then fail. */
static void replace(const struct step *step)
{
    struct cds_lfht_iter iterator;
    struct item *item = lock_and_look_up(step, &iterator);
    struct cds_lfht_node *old = cds_lfht_iter_get_node(&iterator), *node = node_new(step);
    if (old && step->serial % 2 == 0)
        delete_both(step, old, item);

    const bool replaced =
        cds_lfht_replace(theirs, &iterator, hash_of(step), match, step->name, node) == 0;
    struct exchange exchange = {.old = item, .new = our_item(step)};
    require(tally_obj_update_hashed(ours, hash_of(step), step->name, exchange_if_same, &exchange) >=
            0);
    require(exchange.done == replaced);
    if (replaced) {
        retire(old);
    } else {
        item_free(record_of(node));
        item_free(exchange.new);
    }
    unlock_both();
}

/* The second deletion stands for the thread that loses a race. */
static void delete_twice(const struct step *step)
{
    struct cds_lfht_iter iterator;
    struct item *item = lock_and_look_up(step, &iterator);
    struct cds_lfht_node *node = cds_lfht_iter_get_node(&iterator);
    for (unsigned i = 0; node && i < 2; i++) {
        require((cds_lfht_is_node_deleted(node) != 0) ==
                (tally_obj_get_hashed(ours, hash_of(step), step->name) != item));
        delete_both(step, node, item);
    }
    unlock_both();
}

static void delete_some(const struct step *step)
{
    uint32_t serial = step->serial;
    struct cds_lfht_iter iterator;
    struct cds_lfht_node *node;
    rcu_read_lock();
    cds_lfht_for_each(theirs, &iterator, node)
    {
        if (item_is_picked(record_of(node), &serial) && cds_lfht_del(theirs, node) == 0)
            retire(node);
    }
    rcu_read_unlock();
    tally_obj_for_each_hashed (ours, item, hash) {
        if (item_is_picked(item, &serial))
            require(tally_obj_remove_exact_hashed(ours, hash, item));
    }
}

/* Memory that was never in a table. */
static void defer(const struct step *step)
{
    retire(node_new(step));
    require(tally_defer(item_free, our_item(step)) == TALLY_OK);
}

static void resize(const struct step *step)
{
    const unsigned long size = 1UL << step->number % 12;
    cds_lfht_resize(theirs, size);
    require(tally_reserve(ours, size) == TALLY_OK);
}

static void compare(void)
{
    uint64_t iterated = 0, visited = 0;
    struct cds_lfht_iter iterator;
    struct cds_lfht_node *node;
    long before, after;
    unsigned long count;
    rcu_read_lock();
    cds_lfht_for_each(theirs, &iterator, node)
    {
        add_digest(record_of(node), &iterated);
    }
    cds_lfht_count_nodes(theirs, &before, &count, &after);
    rcu_read_unlock();
    tally_obj_for_each (ours, item)
        add_digest(item, &visited);
    require(iterated == visited && count == tally_count(ours));
    rcu_barrier();
    tally_barrier();
}

static void destroy_theirs(void)
{
    struct cds_lfht_iter iterator;
    struct cds_lfht_node *node;
    rcu_read_lock();
    cds_lfht_for_each(theirs, &iterator, node)
    {
        require(cds_lfht_del(theirs, node) == 0);
        retire(node);
    }
    rcu_read_unlock();
    require(cds_lfht_destroy(theirs, NULL) == 0);
    rcu_barrier();
}

START_TEST(same_results_and_releases)
{
    static const struct operation operations[] = {
        {add_unique, 600}, {add_replace, 300}, {replace, 300}, {delete_twice, 300},
        {defer, 50},       {delete_some, 5},   {resize, 1},
    };
    rcu_register_thread();
    theirs = cds_lfht_new(1, 1, 0, 0, NULL);
    tally_options options = item_options();
    options.hash = NULL;
    ours = tally_obj_new(&options);
    run_operations(operations, sizeof operations / sizeof *operations, compare);
    destroy_theirs();
    tally_free(ours);
    require_all_released();
    rcu_unregister_thread();
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, same_results_and_releases);
}
