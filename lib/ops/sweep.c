#include "ops/sweep.h"

#include "ops/keys.h"
#include "ops/waiting.h"
#include "ops/write.h"
#include "resize/resize.h"

struct sweep {
    tally_table *table;
    struct watch *watch;
    visit_fn *pick;
    void *visitor;
    const char *name;
    size_t removed;
    bool lacks_memory;
};

/* For a chain that was locked by a writer which may not have seen the watch. This waits for the
 * lock, and sets the watch again while it holds it. */
static OUT_OF_LINE bool find_after_writers(const struct sweep *sweep, const struct tally_task *task,
                                           struct place *place)
{
    const struct call call = call_begin(sweep->table, WRITES, sweep->name);
    struct waiter waiter = {0};
    bool found;
    do
        found = tally_find(sweep->table, task, place);
    while (!waiter_lock(&waiter, call, place->head, place->state));
    if (found) {
        slot_copy_out(place->copy, place_slot(place), task->shape.words);
        tally_watch_entry(sweep->watch, sweep->table, (struct entry){place->copy, place->tag});
    }
    head_unlock(place->head);
    waiter_end(&waiter);
    call_end();
    return found;
}

/* Watches an entry that the walk has copied, and then looks it up, so that `pick` sees every store
 * that came before the watch. */
static bool watch_and_find(const struct sweep *sweep, struct entry entry,
                           const struct tally_task *task, struct place *place)
{
    tally_watch_entry(sweep->watch, sweep->table, entry);
    const bool found = tally_find(sweep->table, task, place);
    ASSERT(place->array != NO_ARRAY);
    if (!(place->state & TALLY_LOCKED) &&
        (!found ||
         tally_watch_holds(sweep->watch, sweep->table, (struct entry){place->copy, place->tag})))
        return found;
    return find_after_writers(sweep, task, place);
}

/* Asks `pick` about an entry, and removes it if so. Returns false to stop for lack of memory. */
static bool sweep_entry(struct iterator *iterator, struct entry entry, void *context)
{
    struct sweep *sweep = context;
    tally_table *table = sweep->table;
    const struct slot_format *format = table_format(table);
    struct key key;
    struct place place;
    struct request request;
    request_init(&request, entry_task(TALLY_DO_REMOVE, table, entry, &key), sweep->name);
    request.watch = sweep->watch;
    /* An object that is not found may have been replaced. Its key is then still present, so `pick`
     * must be asked about it, and is shown the old object. */
    if (!watch_and_find(sweep, entry, &request.task, &place)) {
        if (format->form != FORM_OBJECT)
            return true;
        slot_copy_out(place.copy, entry.words, format->shape.words);
    }
    if (!sweep->pick(iterator, (struct entry){place.copy, place.tag}, sweep->visitor))
        return true;
    /* We are in the walk's read section. If there were no memory to retire what the entry owns, we
     * could not wait for a grace period instead, and would leak it. */
    sweep->lacks_memory = (entry_record(format->form, entry) || table->policy->release) &&
                          !tally_bundle_reserve_is_ample();
    if (sweep->lacks_memory)
        return false;
    if (table->kind != TALLY_MAP_KIND)
        request.only = &place.copy[format->shape.key_words];
    sweep->removed += tally_write(table, &request) == TALLY_EXISTS;
    return true;
}

tally_status tally_sweep(tally_table *table, visit_fn *pick, void *visitor, size_t *removed,
                         const char *name)
{
    thread_admit(WRITES, name);
    struct sweep sweep = {table, tally_watch_open(table), pick, visitor, name, 0, false};
    tally_status status = TALLY_NO_MEMORY;
    if (sweep.watch) {
        status = iterate(table, NULL, sweep_entry, &sweep, name);
        tally_watch_close(sweep.watch, table);
    }
    if (removed)
        *removed = sweep.removed;
    tally_resize_catch_up(table);
    return sweep.lacks_memory ? TALLY_NO_MEMORY : status;
}
