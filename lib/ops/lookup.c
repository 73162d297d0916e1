#include "ops/lookup.h"

#include "ops/call.h"
#include "ops/search.h"

/* ---- Getting ---- */

static ALWAYS_INLINE bool lookup_end(struct call call, const struct tally_task *task,
                                     const struct place *place, bool found)
{
    if (found && task->out) {
        entry_read_value(table_format(call.table), place->copy, task->out);
        race_checker_observe(call.table);
    }
    call_count(call,
               !found                                ? TALLY_COUNT_GET_MISSED
               : place->bucket.header == place->head ? TALLY_COUNT_GET_HIT_HEAD
                                                     : TALLY_COUNT_GET_HIT_OVERFLOW,
               1);
    call_end();
    return found;
}

bool tally_lookup(const tally_table *table, const struct tally_task *task, const char *caller)
{
    table_check_kind(table, task->kind, caller);
    const struct call call = call_begin(table, READS, caller);
    struct place place;
    const bool found = tally_find(table, task, &place);
    return lookup_end(call, task, &place, found);
}

/* If `acquire` refuses, the object's last reference has gone. If it is still the key's entry, the
 * key counts as absent. If it has been replaced meanwhile, we try the replacement. */
bool tally_lookup_acquire(const tally_table *table, const struct tally_task *task,
                          const char *caller)
{
    table_check_kind(table, task->kind, caller);
    const struct policy *policy = table->policy;
    if (!policy->acquire)
        tally_misuse(caller, "the table's options have no acquire function");
    const struct call call = call_begin(table, READS, caller);
    struct place place;
    const uint64_t *value = &place.copy[task->shape.key_words];
    bool found = tally_find(table, task, &place);
    while (found && !policy->acquire(as_pointer(*value), policy->context)) {
        const uint64_t refused = *value;
        found = tally_find(table, task, &place) && *value != refused;
    }
    return lookup_end(call, task, &place, found);
}

/* ---- Prefetching ---- */

/* Until a key's head is in the cache, we cannot tell which slot has the key, or where its record or
 * object is. So each thread remembers its last few prefetches. Each new one also follows up the
 * oldest, whose head has arrived by now, by fetching those. The delay divides by 2 and by 3, so
 * that the oldest is for the same table even if the thread takes two or three tables in turn. */
enum { HINT_DELAY = 6 };

static THREAD_LOCAL struct {
    struct hint {
        uint64_t seed; /* identifies the table; its address would hide a leak from a checker */
        uint64_t hash;
    } recent[HINT_DELAY];
    uint32_t oldest;
} hints;

/* What it reads may be torn or stale, and is only ever prefetched. */
static void follow_up(const tally_table *table, const struct array *array, uint64_t hash)
{
    const uint64_t index = array_index_of(array, hash);
    const struct bucket head = array_bucket(array, index);
    const unsigned tag = tally_tag(hash, table_format(table)->form == FORM_STRING, 0);
    const unsigned matches = tally_slots_with(tally_tags_of(head.header), tag);
    if (!matches) {
        array_prefetch_overflow(array, index);
        return;
    }
    const uint64_t *slot = array_slot(array, head, tally_first_slot(matches));
    tally_fetch_words(slot, array->shape.words, false);
    entry_prefetch(table_format(table), (struct entry){slot, tag});
}

void tally_prefetch(const tally_table *table, tally_kind kind, uint64_t word, bool follows_up,
                    const char *caller)
{
    table_check_kind(table, kind, caller);
    thread_admit(READS, caller);
    const uint64_t hash = tally_mix(word, table->seed);
    section_enter();
    const struct array *array = table_array(table);
    /* During a resize, nothing short of the head itself says which array the key is in. */
    array_prefetch_key(array, hash);
    if (UNLIKELY(array_successor(array)))
        array_prefetch_key(array_successor(array), hash);
    if (follows_up) {
        struct hint *oldest = &hints.recent[hints.oldest];
        hints.oldest = hints.oldest == HINT_DELAY - 1 ? 0 : hints.oldest + 1;
        if (oldest->seed == table->seed)
            follow_up(table, array, oldest->hash);
        *oldest = (struct hint){table->seed, hash};
    }
    section_leave();
}
