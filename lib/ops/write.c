/* A write searches without a lock, and then locks the chain only if its state is still the one at
 * which it searched. If not, the write has changed nothing yet, and starts again. tally_write(), at
 * the end, has that loop. */
#include "ops/write.h"

#include "ops/keys.h"
#include "ops/waiting.h"
#include "rcu/drafts.h"
#include "rcu/retire.h"
#include "resize/compaction.h"
#include "resize/resize.h"
#include "storage/chain.h"
#include "table/troubles.h"

struct write {
    const struct request *request;
    const struct tally_task *task;
    struct call call;
    struct waiter waiter;
    tally_status status;
    struct removed_parts parts;
    struct place place;
};

enum next { START_AGAIN, RETURN };

static enum next finish(struct write *write, tally_status status)
{
    write->status = status;
    return RETURN;
}

static enum next count_and_finish(struct write *write, enum tally_counter outcome,
                                  tally_status status)
{
    call_count(write->call, outcome, 1);
    return finish(write, status);
}

/* For a write that could not store an entry of `bytes`, and holds no lock. */
static OUT_OF_LINE enum next fail(struct write *write, tally_status status, size_t bytes)
{
    const enum tally_verb verb = write->task->verb;
    if (status == TALLY_FULL && tally_plan_never_fits(write->call.table, bytes))
        status = TALLY_TOO_BIG;
    if (status == TALLY_FULL && tally_resize_make_room(write->call.table, bytes))
        return START_AGAIN;
    if (status == TALLY_FULL)
        tally_note_refusal(write->call.table, write->call.stripe, write->place.hash);
    if (status == TALLY_NO_MEMORY)
        tally_retire_hurry();
    return count_and_finish(write,
                            verb == TALLY_DO_ADD   ? TALLY_COUNT_ADD_FAILED
                            : verb == TALLY_DO_PUT ? TALLY_COUNT_PUT_FAILED
                                                   : TALLY_COUNT_UPDATE_FAILED,
                            status);
}

static ALWAYS_INLINE bool lock(struct write *write)
{
    return waiter_lock(&write->waiter, write->call, write->place.head, write->place.state);
}

/* A sum that stops at SIZE_MAX, since `size` may return anything. */
static size_t add_bytes(size_t a, size_t b)
{
    return a + b < a ? SIZE_MAX : a + b;
}

/* The bytes of the record that the key's entry has, or will have. */
static ALWAYS_INLINE size_t record_bytes(const struct write *write)
{
    const struct key *key = write->task->sought;
    if (!write->task->needs_record)
        return write->request->record ? write->request->record->bytes : 0;
    return record_bytes_for(table_format(write->call.table), key->length);
}

/* The bytes that `size` reports for the value to be stored. It calls the program, so no lock may be
 * held. */
static ALWAYS_INLINE size_t new_value_bytes(const struct write *write)
{
    const tally_table *table = write->call.table;
    return table->policy->size ? value_bytes(table, *(const uint64_t *)write->task->value) : 0;
}

/* ---- Update functions ---- */

void tally_check_action(tally_action action, const char *caller)
{
    if (UNLIKELY((unsigned)action > TALLY_REMOVE))
        tally_misuse(caller, "the update function returned something other than a tally_action");
}

static tally_action run_update(const struct write *write, bool found)
{
    const uint32_t id = tally_thread.id;
    tally_thread.id = TALLY_UPDATING; /* as in tally_attempt_before_update() */
    const tally_action action =
        write->task->function(found, write->task->value, write->task->context);
    tally_thread.id = id;
    tally_check_action(action, write->request->caller);
    race_checker_publish(write->call.table);
    return action;
}

/* `size` must not run under a lock, so the bytes of what an update function stores are counted
 * afterwards, when it is too late to refuse them. */
static void count_late_bytes(struct call call, uint64_t change)
{
    count_literals(call, change);
    budget_force_bytes(table_budget(call.table), change);
}

/* ---- A key that is absent ---- */

/* All that a new entry needs, so that inserting it cannot fail. */
struct insertion {
    struct vacancy vacancy;
    struct record *record; /* a new one, not yet filled in, or NULL */
    size_t bytes;
};

static ALWAYS_INLINE void return_room(const struct write *write, const struct insertion *insertion)
{
    if (insertion->record)
        record_free(insertion->record);
    budget_return_entry(table_budget(write->call.table), insertion->bytes);
}

static ALWAYS_INLINE tally_status secure_room(const struct write *write,
                                              struct insertion *insertion)
{
    tally_table *table = write->call.table;
    const struct place *place = &write->place;
    struct budget *budget = table_budget(table);
    tally_status status = TALLY_OK;
    if (UNLIKELY(!budget_take_entry(budget, insertion->bytes)))
        return TALLY_FULL;
    if (budget_limits_bytes(budget) && !tally_resize_admits(table, place->array, place->index)) {
        status = TALLY_FULL;
    } else if (write->task->needs_record) {
        insertion->record = tally_record_new(record_bytes(write));
        if (!insertion->record)
            status = TALLY_NO_MEMORY;
        else if (insertion->record->is_cell)
            compaction_note_cell(table);
    }
    if (status == TALLY_OK)
        status = tally_chain_reserve(place->array, place->index, place->hash, FOR_WRITER,
                                     &insertion->vacancy);
    if (UNLIKELY(status != TALLY_OK))
        return_room(write, insertion);
    return status;
}

/* Fills in the record too, if there is one. */
static ALWAYS_INLINE void fill_slot(const struct write *write, uint64_t *slot,
                                    struct record *record)
{
    const struct tally_task *task = write->task;
    const struct key *key = task->sought;
    const struct tally_shape shape = task->shape;
    if (!record) {
        slot_copy_in(slot, task->key, shape.key_words);
        slot_copy_in(slot + shape.key_words, task->value, shape.words - shape.key_words);
        return;
    }
    const struct slot_format *format = table_format(write->call.table);
    const uint64_t words[] = {task->key[0], as_bits(record)};
    record_set_key(format, record, key->data, key->length);
    if (format->form == FORM_RECORD_MAP)
        map_fill((void *)record, format->value_words, task->value);
    race_checker_publish(write->call.table);
    slot_copy_in(slot, words, 2);
    slot_copy_in(slot + 2, task->value, shape.words - 2);
}

/* The add is counted under the lock, so that a remove of the entry cannot be counted first. */
static ALWAYS_INLINE void insert_and_unlock(struct write *write, const struct insertion *insertion)
{
    const struct call call = write->call;
    const struct place *place = &write->place;
    const struct vacancy *vacancy = &insertion->vacancy;
    uint64_t *slot = array_slot(place->array, vacancy->bucket, vacancy->index);
    fill_slot(write, slot, insertion->record);
    tally_chain_occupy(place->head, vacancy, place->hash, place->tag);
    call_count(call, tally_outcome_if_absent(write->task->verb), 1);
    if (insertion->record || write->request->record)
        call_count(call, TALLY_COUNT_RECORDS, 1);
    count_literals(call, insertion->bytes);
    if (tally_store_may_be_watched(call.table, write->task))
        tally_watch_store(call.table, (struct entry){slot, write->place.tag});
    head_unlock_written(place->head, TALLY_VERSION);
    if (note_is_due(call.table, call.stripe))
        tally_note_insert(call.table, call.stripe, write->task->key[0], place->hash);
    if (table_budget(call.table))
        tally_note_admission(call.table, call.stripe, place->hash);
    const bool took_overflow = vacancy->new_overflow != NO_OVERFLOW;
    if (UNLIKELY(took_overflow))
        tally_note_overflow(call.table, call.stripe, place->hash, vacancy->depth);
    if (UNLIKELY(took_overflow || depth_is_long(vacancy->depth)))
        tally_resize_after_overflow(call.table, place->array, place->index, vacancy->depth);
}

/* A map refuses a key that is not equal to itself, since no call could find it again. */
static ALWAYS_INLINE bool key_is_sound(const tally_table *table, const struct tally_task *task)
{
    const struct key *key = task->sought;
    return task->kind != TALLY_MAP_KIND || !task->accept || !table->policy->match ||
           table->policy->match(key->data, key->data, NULL);
}

static ALWAYS_INLINE enum next insert(struct write *write)
{
    tally_table *table = write->call.table;
    const struct tally_task *task = write->task;
    const struct place *place = &write->place;
    const bool is_update = task->verb == TALLY_DO_UPDATE;
    if (UNLIKELY(!key_is_sound(table, task)))
        return fail(write, TALLY_INVALID, 0);
    if (UNLIKELY(!write->call.stripe))
        write->call.stripe = tally_table_first_stripe(table);
    struct insertion insertion;
    insertion.record = NULL;
    insertion.bytes = add_bytes(record_bytes(write), is_update ? 0 : new_value_bytes(write));
    if (UNLIKELY(place->array == NO_ARRAY)) {
        const tally_status status = tally_table_first_array(table, 1);
        return status == TALLY_OK ? START_AGAIN : fail(write, status, insertion.bytes);
    }
    if (!lock(write))
        return START_AGAIN;
    const tally_status status = secure_room(write, &insertion);
    if (UNLIKELY(status != TALLY_OK)) {
        head_unlock(place->head);
        return fail(write, status, insertion.bytes);
    }
    if (is_update) {
        memset(task->value, 0, table_format(table)->value_words * sizeof(uint64_t));
        if (run_update(write, false) != TALLY_STORE) {
            chain_cancel(place->array, place->index, &insertion.vacancy);
            return_room(write, &insertion);
            head_unlock(place->head);
            return count_and_finish(write, TALLY_COUNT_UPDATE_ABSENT, TALLY_OK);
        }
    }
    if (task->verb == TALLY_DO_INCREMENT && task->out)
        *(uint64_t *)task->out = *(const uint64_t *)task->value;
    insert_and_unlock(write, &insertion);
    if (is_update)
        count_late_bytes(write->call, new_value_bytes(write));
    return finish(write, TALLY_OK);
}

/* ---- A key that is present ---- */

/* Overwriting a value of one word does not change the state, so the search's copy may be stale.
 * This reads the value again, under the lock. */
static ALWAYS_INLINE uint64_t locked_word(const struct write *write)
{
    const struct tally_shape shape = write->task->shape;
    return shape.words > shape.key_words ? TALLY_LOAD(place_slot(&write->place) + shape.key_words)
                                         : 0;
}

static ALWAYS_INLINE void read_locked_value(const struct write *write, void *out)
{
    if (out)
        entry_read_value(table_format(write->call.table), place_slot(&write->place), out);
}

static void overwrite_and_unlock(const struct write *write, const void *value)
{
    const struct slot_format *format = table_format(write->call.table);
    uint64_t *slot = place_slot(&write->place);
    const bool shares_draft = format->value_words > 1 && tally_self.number == NO_NUMBER;
    uint32_t change = 0;
    if (UNLIKELY(shares_draft))
        tally_shared_draft_take();
    if (format->form == FORM_RECORD_MAP)
        map_write(as_pointer(locked_word(write)), format->value_words, value);
    else
        change = tally_overwrite(write->place.head, slot + format->shape.key_words, value,
                                 format->value_words);
    if (tally_store_may_be_watched(write->call.table, write->task))
        tally_watch_store(write->call.table, (struct entry){slot, write->place.tag});
    head_unlock_written(write->place.head, change);
    if (UNLIKELY(shares_draft))
        tally_shared_draft_return();
    call_count(write->call, tally_outcome_if_present(write->task->verb), 1);
}

/* The old value is released, unless it is the very value that was stored. */
static ALWAYS_INLINE void replaced(struct write *write, uint64_t old, size_t old_bytes)
{
    if (write->call.table->policy->release && old != *(const uint64_t *)write->task->value)
        write->parts = (struct removed_parts){true, old, old_bytes, NULL};
}

static enum next put_present(struct write *write)
{
    const tally_table *table = write->call.table;
    struct budget *budget = table_budget(table);
    /* `size` is asked about the old value before the lock is taken, so that value must still be
     * there afterwards. */
    const uint64_t sized =
        table->policy->size ? write->place.copy[write->task->shape.key_words] : 0;
    const size_t old_bytes = value_bytes(table, sized), bytes = new_value_bytes(write);
    if (!lock(write))
        return START_AGAIN;
    const uint64_t old = locked_word(write);
    if (table->policy->size && old != sized) {
        head_unlock(write->place.head);
        return START_AGAIN;
    }
    if (bytes <= old_bytes) {
        budget_return_bytes(budget, old_bytes - bytes);
    } else if (!budget_take_bytes(budget, bytes - old_bytes)) {
        head_unlock(write->place.head);
        return fail(write, TALLY_FULL, add_bytes(record_bytes(write), bytes));
    }
    read_locked_value(write, write->task->out);
    overwrite_and_unlock(write, write->task->value);
    count_literals(write->call, bytes - old_bytes);
    replaced(write, old, old_bytes);
    return finish(write, TALLY_EXISTS);
}

static enum next increment_present(struct write *write)
{
    if (!lock(write))
        return START_AGAIN;
    const uint64_t sum = locked_word(write) + *(const uint64_t *)write->task->value;
    if (write->task->out)
        *(uint64_t *)write->task->out = sum;
    overwrite_and_unlock(write, &sum);
    return finish(write, TALLY_EXISTS);
}

static enum next update_present(struct write *write)
{
    const tally_table *table = write->call.table;
    if (!lock(write))
        return START_AGAIN;
    const uint64_t old = locked_word(write);
    read_locked_value(write, write->task->value);
    const tally_action action = run_update(write, true);
    if (action == TALLY_STORE) {
        overwrite_and_unlock(write, write->task->value);
        const bool is_sized = table->policy->size && old != *(const uint64_t *)write->task->value;
        const size_t old_bytes = is_sized ? value_bytes(table, old) : 0;
        if (is_sized)
            count_late_bytes(write->call, new_value_bytes(write) - old_bytes);
        replaced(write, old, old_bytes);
    } else if (action == TALLY_REMOVE) {
        write->parts = tally_remove_at(write->call, &write->place, TALLY_COUNT_UPDATE_REMOVED);
    } else {
        head_unlock(write->place.head);
        call_count(write->call, TALLY_COUNT_UPDATE_PRESENT, 1);
    }
    return finish(write, TALLY_EXISTS);
}

/* A sweep's removes are not counted as calls on a key. */
static enum next remove_absent(struct write *write)
{
    return write->request->watch ? finish(write, TALLY_OK)
                                 : count_and_finish(write, TALLY_COUNT_REMOVE_ABSENT, TALLY_OK);
}

static enum next remove_present(struct write *write)
{
    const struct request *request = write->request;
    if (!lock(write))
        return START_AGAIN;
    if ((request->only && locked_word(write) != *request->only) ||
        (request->watch && !watch_holds(request->watch, write->call.table,
                                        (struct entry){write->place.copy, write->place.tag}))) {
        head_unlock(write->place.head);
        return remove_absent(write);
    }
    read_locked_value(write, write->task->out);
    write->parts =
        tally_remove_at(write->call, &write->place,
                        request->watch ? TALLY_COUNT_BULK_REMOVED : TALLY_COUNT_REMOVE_REMOVED);
    return finish(write, TALLY_EXISTS);
}

static enum next add_present(struct write *write)
{
    if (write->task->out) {
        entry_read_value(table_format(write->call.table), write->place.copy, write->task->out);
        race_checker_observe(write->call.table);
    }
    return count_and_finish(write, TALLY_COUNT_ADD_PRESENT, TALLY_EXISTS);
}

/* ---- The whole write ---- */

static ALWAYS_INLINE enum next try_once(struct write *write)
{
    const enum tally_verb verb = write->task->verb;
    if (!tally_find(write->call.table, write->task, &write->place))
        return verb == TALLY_DO_REMOVE ? remove_absent(write) : insert(write);
    return verb == TALLY_DO_ADD         ? add_present(write)
           : verb == TALLY_DO_PUT       ? put_present(write)
           : verb == TALLY_DO_INCREMENT ? increment_present(write)
           : verb == TALLY_DO_UPDATE    ? update_present(write)
                                        : remove_present(write);
}

tally_status tally_write(tally_table *table, const struct request *request)
{
    const struct policy *policy = table->policy;
    table_check_kind(table, request->task.kind, request->caller);
    if (request->task.verb == TALLY_DO_INCREMENT && UNLIKELY(policy->release || policy->size))
        tally_misuse(request->caller,
                     "the table has a release or size function, so its values are pointers");
    tally_tell_walk_of_key(table, request->task.key[0]);
    struct write write; /* not zeroed, for the sake of its place's size */
    write.request = request;
    write.task = &request->task;
    write.waiter = (struct waiter){0};
    write.parts = (struct removed_parts){0};
    for (enum next next = START_AGAIN; next == START_AGAIN; call_end()) {
        write.call = call_begin(table, WRITES, request->caller);
        next = try_once(&write);
        if (next == START_AGAIN)
            continue;
        waiter_end(&write.waiter);
        /* Until a resize ends, every call on a moved chain takes the general path. So a writer that
         * meets one helps to end the resize. */
        if (UNLIKELY(write.place.array != table_array(table)))
            tally_resize_help(table);
    }
    retire_parts(table, &write.parts, request->owner);
    throttle_if_due();
    return write.status;
}
