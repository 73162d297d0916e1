#include "resize/pending.h"

#include "rcu/helper.h"
#include "rcu/process.h"
#include "resize/resize.h"

/* Writers that claim this many chunks in one tick need no help. */
enum { BRISK_CHUNKS = 16 };

/* Under the process lock. */
static TAILQ_HEAD(, resize) open_resizes = TAILQ_HEAD_INITIALIZER(open_resizes);
static size_t open_count;

void tally_pending_add(struct resize *resize)
{
    tally_process_lock();
    if (!(atomic_load(&resize->table->helper_status) & CLOSED_TO_HELPER)) {
        TAILQ_INSERT_TAIL(&open_resizes, resize, open);
        resize->is_listed = resize->is_new_to_helper = true;
        open_count++;
    }
    tally_process_unlock();
    if (!helper_is_wanted())
        tally_helper_summon();
}

static void unlist_locked(struct resize *resize)
{
    if (resize->is_listed) {
        TAILQ_REMOVE(&open_resizes, resize, open);
        resize->is_listed = false;
        open_count--;
    }
}

void tally_pending_remove(struct resize *resize)
{
    tally_process_lock();
    unlist_locked(resize);
    tally_process_unlock();
}

/* The helper marks a table before it does anything that could clear `resizing`. */
bool tally_pending_close(tally_table *table)
{
    if (!atomic_load(&table->resizing) && atomic_load(&table->helper_status) == 0)
        return false;
    section_enter();
    tally_process_lock();
    const uint8_t status = atomic_fetch_or(&table->helper_status, CLOSED_TO_HELPER);
    struct resize *resize = array_resize(table_array(table));
    if (resize)
        unlist_locked(resize);
    tally_process_unlock();
    section_leave();
    return (status & TOUCHED_BY_HELPER) != 0;
}

/* ---- The collector ---- */

/* Sends the first resize to the back of the list. Returns its table if it wants help. */
static tally_table *take_turn(bool even_if_brisk)
{
    tally_table *table = NULL;
    tally_process_lock();
    struct resize *resize = TAILQ_FIRST(&open_resizes);
    if (resize) {
        TAILQ_REMOVE(&open_resizes, resize, open);
        TAILQ_INSERT_TAIL(&open_resizes, resize, open);
        const uint32_t claims = atomic_load(&resize->claims);
        if (even_if_brisk ||
            (!resize->is_new_to_helper && claims - resize->claims_seen < BRISK_CHUNKS)) {
            table = resize->table;
            atomic_fetch_or(&table->helper_status, TOUCHED_BY_HELPER);
        }
        resize->is_new_to_helper = false;
        resize->claims_seen = claims;
    }
    tally_process_unlock();
    return table;
}

/* The read section keeps the table allocated, should its owner free it meanwhile. */
static void advance_one(bool even_if_brisk, uint64_t deadline)
{
    tally_work_lock();
    section_enter();
    tally_table *table = take_turn(even_if_brisk);
    while (table && !(atomic_load(&table->helper_status) & CLOSED_TO_HELPER) &&
           tally_resize_review(table) == ADVANCED) {
        if (tally_now() < deadline)
            continue;
        /* These claims were the helper's own, and must not pass for the writers'. */
        tally_process_lock();
        struct resize *resize = array_resize(table_array(table));
        if (resize)
            resize->claims_seen = atomic_load(&resize->claims);
        tally_process_unlock();
        break;
    }
    section_leave();
    tally_work_unlock();
    tally_resize_share = 0; /* no call was paused */
}

static size_t count_open(void)
{
    tally_process_lock();
    const size_t count = open_count;
    tally_process_unlock();
    return count;
}

bool tally_resizes_are_open(void)
{
    tally_process_lock();
    const struct resize *resize = TAILQ_FIRST(&open_resizes);
    while (resize && atomic_load(&resize->at_limit))
        resize = TAILQ_NEXT(resize, open);
    tally_process_unlock();
    return resize != NULL;
}

bool tally_resizes_tend(uint64_t deadline)
{
    const size_t count = count_open();
    for (size_t i = 0; i < count && tally_now() < deadline; i++)
        advance_one(false, deadline);
    return count > 0 && tally_resizes_are_open();
}

void tally_resizes_finish(void)
{
    for (size_t count = count_open(); count > 0; count--)
        advance_one(true, UINT64_MAX);
}

/* A writer that vanished with a chunk or a lock would leave the helper trying for ever. */
void tally_resizes_forget_writers(void)
{
    for (struct resize *resize = TAILQ_FIRST(&open_resizes), *next; resize; resize = next) {
        next = TAILQ_NEXT(resize, open);
        if (!tally_migration_is_unattended(resize))
            unlist_locked(resize);
    }
}
