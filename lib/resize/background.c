#include "resize/background.h"

static struct lock job_lock;
FORK_GUARD(job_guard, .lock = &job_lock);

/* Covers the lists, and changes to `entered` and to CLOSED_TO_HELPER. */
static struct lock lock;
FORK_GUARD(guard, .lock = &lock);

/* The table that the holder of job_lock is in, or NULL. */
static _Atomic(const tally_table *) entered;

static bool is_closed(const tally_table *table)
{
    return atomic_load(&table->flags) & CLOSED_TO_HELPER;
}

void tally_background_add(struct worklist *list, struct work_item *item, tally_table *table)
{
    lock_acquire(&lock);
    if (!is_closed(table)) {
        atomic_fetch_or(&table->flags, KNOWN_TO_HELPER);
        item->list = list;
        item->table = table;
        cds_list_add_tail(&item->node, &list->items);
        atomic_fetch_add(&list->count, 1);
    }
    lock_release(&lock);
}

static void unlist(struct work_item *item)
{
    cds_list_del(&item->node);
    atomic_fetch_sub(&item->list->count, 1);
    item->list = NULL;
}

void tally_background_remove(struct work_item *item)
{
    lock_acquire(&lock);
    if (item->list)
        unlist(item);
    lock_release(&lock);
}

bool tally_background_lock(enum patience patience)
{
    if (!lock_with(&job_lock, patience))
        return false;
    tally_fork_exemption_begin();
    return true;
}

void tally_background_unlock(void)
{
    tally_fork_exemption_end();
    lock_release(&job_lock);
}

struct work_item *tally_background_enter(struct worklist *list)
{
    struct work_item *item = NULL;
    section_enter();
    lock_acquire(&lock);
    while (!item && !cds_list_empty(&list->items)) {
        struct work_item *first = CONTAINER_OF(list->items.next, struct work_item, node);
        if (is_closed(first->table))
            unlist(first);
        else
            item = first;
    }
    atomic_store(&entered, item ? item->table : NULL);
    lock_release(&lock);
    if (!item)
        section_leave();
    return item;
}

void tally_background_leave(struct work_item *item, bool send_to_back)
{
    race_checker_publish(item->table);
    lock_acquire(&lock);
    if (send_to_back && item->list) {
        cds_list_del(&item->node);
        cds_list_add_tail(&item->node, &item->list->items);
    }
    atomic_store(&entered, NULL);
    lock_release(&lock);
    section_leave();
}

bool tally_background_close(tally_table *table)
{
    lock_acquire(&lock);
    atomic_fetch_or(&table->flags, CLOSED_TO_HELPER);
    const bool is_entered = atomic_load(&entered) == table;
    lock_release(&lock);
    race_checker_observe(table);
    return is_entered;
}

void tally_background_await(const tally_table *table)
{
    for (unsigned round = 0; atomic_load(&entered) == table; round++)
        tally_back_off(round);
    race_checker_observe(table);
}
