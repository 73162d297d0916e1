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

void tally_background_add(struct worklist *list, struct listing *listing, tally_table *table)
{
    lock_acquire(&lock);
    if (!is_closed(table)) {
        atomic_fetch_or(&table->flags, KNOWN_TO_HELPER);
        listing->list = list;
        listing->table = table;
        cds_list_add_tail(&listing->node, &list->listings);
        atomic_fetch_add(&list->count, 1);
    }
    lock_release(&lock);
}

static void unlist(struct listing *listing)
{
    cds_list_del(&listing->node);
    atomic_fetch_sub(&listing->list->count, 1);
    listing->list = NULL;
}

void tally_background_remove(struct listing *listing)
{
    lock_acquire(&lock);
    if (listing->list)
        unlist(listing);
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

struct listing *tally_background_enter(struct worklist *list)
{
    struct listing *listing = NULL;
    section_enter();
    lock_acquire(&lock);
    while (!listing && !cds_list_empty(&list->listings)) {
        struct listing *first = CONTAINER_OF(list->listings.next, struct listing, node);
        if (is_closed(first->table))
            unlist(first);
        else
            listing = first;
    }
    atomic_store(&entered, listing ? listing->table : NULL);
    lock_release(&lock);
    if (!listing)
        section_leave();
    return listing;
}

void tally_background_leave(struct listing *listing, bool send_to_back)
{
    race_checker_publish(listing->table);
    lock_acquire(&lock);
    if (send_to_back && listing->list) {
        cds_list_del(&listing->node);
        cds_list_add_tail(&listing->node, &listing->list->listings);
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
