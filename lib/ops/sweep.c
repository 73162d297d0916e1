#include "ops/sweep.h"

#include "ops/keys.h"
#include "ops/waiting.h"
#include "ops/write.h"
#include "resize/resize.h"

struct sweep {
    tally_table *table;
    struct watch *watches;
    visit_fn *pick;
    void *visitor;
    const char *name;
    size_t removed;
    bool lacks_memory;
};

/* Returns the watch on the entry that the iterator has just given. */
static ALWAYS_INLINE struct watch *watch_ahead(const struct sweep *sweep,
                                               const struct iterator *iterator, struct entry entry)
{
    /* An iterator that is checking does not know which entries come next. */
    const size_t nth = iterator->is_checking ? 0 : (iterator->next - 1) % SWEEP_WATCHES;
    if (nth > 0)
        return &sweep->watches[nth];
    const size_t left = iterator->is_checking ? 0 : iterator->end - iterator->next;
    watch_set(sweep->watches, sweep->table, entry);
    for (size_t i = 0; i < min_u64(left, SWEEP_WATCHES - 1); i++)
        watch_set(&sweep->watches[i + 1], sweep->table,
                  copies_at(&iterator->step.copies, iterator->next + i));
    tally_fence();
    return sweep->watches;
}

/* Whether the head of the entry's chain still holds just what the walk copied. A locked head does
 * not count, since that writer may have missed the watch. */
static ALWAYS_INLINE bool head_holds_copy(const tally_table *table, struct entry entry)
{
    const struct slot_format *format = table_format(table);
    const unsigned words = format->shape.words;
    const uint64_t hash = tally_mix(entry.words[0], table->seed);
    const struct array *array = array_holding(table_array(table), hash);
    const struct bucket head = array_bucket(array, array_index_of(array, hash));
    if (head_begin_reading(head.header) & TALLY_LOCKED)
        return false;
    const unsigned tag =
        tally_tag(hash, format->form == FORM_STRING, entry.tag & TALLY_TAG_OF_16_BYTES);
    for (unsigned matches = tally_slots_with(tally_tags_of(head.header), tag); matches;
         matches &= matches - 1) {
        const uint64_t *slot = head.slots + tally_first_slot(matches) * words;
        unsigned same = 0;
        while (same < words && TALLY_LOAD(slot + same) == entry.words[same])
            same++;
        if (same == words)
            return true;
    }
    return false;
}

/* Waits for the lock, and while holding it copies the entry and sets its watch again. Returns
 * NO_ENTRY if `pick` need not be asked. */
static OUT_OF_LINE struct entry copy_under_lock(const struct sweep *sweep, struct watch *watch,
                                                struct entry entry, struct place *place)
{
    struct key key;
    const struct tally_task task = entry_task(TALLY_DO_REMOVE, sweep->table, entry, &key);
    const struct call call = call_begin(sweep->table, WRITES, sweep->name);
    struct waiter waiter = {0};
    bool found;
    do
        found = tally_find(sweep->table, &task, place);
    while (!waiter_lock(&waiter, call, place->head, place->state));
    if (found) {
        slot_copy_out(place->copy, place_slot(place), task.shape.words);
        entry = (struct entry){place->copy, place->tag};
        watch_set(watch, sweep->table, entry);
    }
    head_unlock(place->head);
    waiter_end(&waiter);
    call_end();
    /* An object that is not found may have been replaced. Its key is then still present, so `pick`
     * must be asked about it, and is shown the old object. */
    return found || sweep->table->kind == TALLY_OBJ ? entry : NO_ENTRY;
}

/* Removes an entry, unless its watch has ended or its value is not the one that `pick` was shown.
 * Returns false for lack of memory. */
static OUT_OF_LINE bool remove_picked(struct sweep *sweep, const struct watch *watch,
                                      struct entry entry)
{
    tally_table *table = sweep->table;
    const struct slot_format *format = table_format(table);
    /* We are in the walk's read section. If there were no memory to retire what the entry owns, we
     * could not wait for a grace period instead, and would leak it. */
    sweep->lacks_memory = (entry_record(format->form, entry) || table->policy->release) &&
                          !tally_bundle_reserve_is_ample();
    if (sweep->lacks_memory)
        return false;
    struct key key;
    struct request request;
    request_init(&request, entry_task(TALLY_DO_REMOVE, table, entry, &key), sweep->name);
    request.watch = watch;
    if (table->kind != TALLY_MAP_KIND) /* every store to a map ends the watch */
        request.only = &entry.words[format->shape.key_words];
    sweep->removed += tally_write(table, &request) == TALLY_EXISTS;
    return true;
}

/* Asks `pick` about an entry, and removes it if so. Returns false to stop for lack of memory. */
static bool sweep_entry(struct iterator *iterator, struct entry entry, void *context)
{
    struct sweep *sweep = context;
    struct watch *watch = watch_ahead(sweep, iterator, entry);
    struct place place;
    if (UNLIKELY(!head_holds_copy(sweep->table, entry) ||
                 atomic_load(&watch->fingerprint) == WATCH_ENDED)) {
        entry = copy_under_lock(sweep, watch, entry, &place);
        if (!entry.words)
            return true;
    }
    return !sweep->pick(iterator, entry, sweep->visitor) || remove_picked(sweep, watch, entry);
}

tally_status tally_sweep(tally_table *table, visit_fn *pick, void *visitor, size_t *removed,
                         const char *name)
{
    thread_admit(WRITES, name);
    struct sweep sweep = {table, tally_watches_open(table), pick, visitor, name, 0, false};
    tally_status status = TALLY_NO_MEMORY;
    if (sweep.watches) {
        status = iterate(table, NULL, sweep_entry, &sweep, name);
        tally_watches_close(sweep.watches, table);
    }
    if (removed)
        *removed = sweep.removed;
    tally_resize_catch_up(table);
    return sweep.lacks_memory ? TALLY_NO_MEMORY : status;
}
