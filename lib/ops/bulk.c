/* Removing entries wholesale: clear, remove_if and move. */
#include "ops/bulk.h"

#include "ops/batch.h"
#include "ops/string_keys.h"

/* ---- clear ---- */

/* A new chain is reached through one moved head, but holds copies from that head's neighbours too.
 * Until the mover has marked those as well, readers still find the originals. */
static bool is_still_in_old_array(const tally_table *table, const struct place *place)
{
    bool still = false;
    for (slot_set used = tags_used(bucket_tags(place->bucket));
         used && place->array != table_array(table); used = slots_rest(used)) {
        const uint64_t hash =
            hash_mix(slot_word(bucket_slot(place->bucket, table_width(table), slots_first(used))),
                     table->seed);
        still |= array_holding(table_array(table), hash) != place->array;
    }
    return still;
}

/* Empties the last bucket of a locked chain, and unlocks it. No slot is refilled meanwhile, so one
 * advance of the version serves them all. Returns how many entries left. */
static size_t empty_last_bucket(struct call call, struct place *place, struct departure *departures)
{
    const tally_table *table = call.table;
    struct entry entries[HEAD_SLOTS];
    size_t count = 0;
    for (slot_set used = tags_used(bucket_tags(place->bucket)); used; used = slots_rest(used)) {
        place->index = slots_first(used);
        entries[count++] = bucket_entry(place->bucket, table_width(table), place->index);
        if (slots_rest(used)) {
            call_count(call, BULK_REMOVED, 1);
            bucket_vacate(place->bucket, place->index);
        }
    }
    entry_remove(call, place, BULK_REMOVED);
    for (size_t i = 0; i < count; i++) {
        if (i > 0)
            budget_return_entry(call_budget(call), 0);
        if (call_note_is_due(call))
            tally_note_erase(table, call.line, hash_mix(entries[i].word, table->seed));
        departures[i] = entry_left(call, table->kind, &entries[i]);
    }
    return count;
}

/* Removes the last bucket's worth of the chain that holds *hash, or if there is none, moves *hash
 * past it. Returns whether there is more to do. */
static bool clear_some(tally_table *table, uint64_t *hash, enum fate fate)
{
    enum { LEAD = 8 }; /* heads by which overflow buckets are fetched ahead */
    const struct call call = call_begin(table, WRITES, "tally_clear");
    struct departure departures[HEAD_SLOTS];
    size_t count = 0;
    bool more = true;
    for (unsigned waits = 0; count == 0;) {
        struct place place = {.array = array_holding(table_array(table), *hash)};
        place.head = array_head(place.array, *hash);
        place.version = bucket_read_version(place.head);
        const bool empty = bucket_tags(place.head) == 0;
        if (empty && bucket_unchanged(place.head, place.version)) {
            const struct array *array = table_array(table); /* a successor's next heads are unset */
            array_prefetch_overflow(array, hash_part(*hash, array->size) + LEAD);
            *hash = array_chain_end(place.array, *hash);
            more = *hash != 0;
            break;
        }
        if (!place_lock(call, &place))
            continue;
        place.bucket = tally_chain_last(place.array, place.head);
        if (is_still_in_old_array(table, &place)) {
            bucket_unlock(place.head, place.version);
            tally_back_off(waits++);
        } else {
            count = empty_last_bucket(call, &place, departures);
        }
    }
    tally_chain_lock_done();
    call_end(call);
    for (size_t i = 0; i < count; i++)
        entry_retire(table, departures[i], fate);
    return more;
}

/* In hash order. A writer may find the table sparse part way, with all that is left at one end, and
 * then the survey holds the shrink back. */
static void clear(tally_table *table, enum fate fate)
{
    for (uint64_t hash = 0; clear_some(table, &hash, fate);) {
    }
    ASSERT(tally_chain_lock_is_done());
    tally_resize_settle(table);
}

void tally_clear(tally_table *table)
{
    clear(table, RELEASED);
}

/* ---- remove_if ---- */

/* The key that finds exactly this entry again, without calling `match`. If it is added to another
 * table, it brings its record along. */
static struct key key_of_entry(tally_kind kind, struct entry entry, const char *caller)
{
    return width_of(kind) == WIDE
               ? key_with_tail(entry.word, entry.tail, caller)
               : key_make(kind, BY_PAYLOAD, entry.word, as_pointer(entry.payload), 0, caller);
}

/* An entry with a record is sought by the key in it, since the record may have been moved. */
static struct key key_of_picked(tally_kind kind, struct entry entry, const char *caller)
{
    const struct record *record = entry_record(kind, &entry);
    if (!record)
        return key_of_entry(kind, entry, caller);
    if (kind == TALLY_STR)
        return key_make(kind, BY_BYTES, entry.word, record->key, long_key_length(record), caller);
    const struct map_record *map_record = as_pointer(entry.payload);
    return key_make(kind, BY_MATCH, entry.word, map_record->key, record->bytes, caller);
}

/* How often `pick` is asked about an entry whose chain keeps being written, before it is spared. */
enum { MOST_ASKS = 4 };

struct sweep {
    tally_table *table;
    walk_visit_fn *pick;
    void *visitor;
    const char *name;
    size_t removed;
};

/* A chain that is locked may be in an update that began before the sweep, so the sweep takes its
 * turn at the lock, after that update. */
static struct chain_mark mark_chain(const struct sweep *sweep, uint64_t hash)
{
    for (;;) {
        struct place place = {.array = array_holding(table_array(sweep->table), hash)};
        place.head = array_head(place.array, hash);
        const uint32_t state = bucket_read_state(place.head);
        place.version = version_of(state);
        bool unlocked = state != STATE_MOVED && !(state & STATE_LOCKED);
        if (!unlocked) {
            const struct call call = call_begin(sweep->table, WRITES, sweep->name);
            unlocked = place_lock(call, &place);
            if (unlocked)
                bucket_unlock(place.head, place.version);
            call_end(call);
        }
        if (unlocked) {
            tally_chain_lock_done();
            return (struct chain_mark){place.head, place.version};
        }
    }
}

/* TALLY_EXISTS if it removed the entry, TALLY_OK if it stays, ASK_AGAIN or TALLY_NO_MEMORY. */
static tally_status remove_if_picked(const struct sweep *sweep, struct entry entry)
{
    tally_table *table = sweep->table;
    const struct chain_mark mark = mark_chain(sweep, hash_mix(entry.word, table->seed));
    race_checker_observe(table);
    const uint64_t stamp = stamp_of(table->kind, entry.payload);
    const tally_status picked = sweep->pick(&entry, 1, sweep->visitor);
    if (picked != TALLY_MORE)
        return picked;
    /* Inside the walk's read section, a retirement without memory could only leak. */
    if ((entry_record(table->kind, &entry) || table->policy->release) &&
        !tally_batch_reserve_is_ample())
        return TALLY_NO_MEMORY;
    const struct key key = key_of_picked(table->kind, entry, sweep->name);
    return tally_remove_slow(table, key, (struct removal){RELEASED, &stamp, &mark}, NULL);
}

static tally_status sweep_entries(const struct entry *entries, size_t count, void *context)
{
    struct sweep *sweep = context;
    for (size_t i = 0; i < count; i++) {
        tally_status status = ASK_AGAIN;
        for (unsigned asks = 0; asks < MOST_ASKS && status == ASK_AGAIN; asks++)
            status = remove_if_picked(sweep, entries[i]);
        sweep->removed += status == TALLY_EXISTS;
        if (status < 0)
            return status;
    }
    return TALLY_MORE;
}

tally_status tally_bulk_remove_if(tally_table *table, walk_visit_fn *pick, void *visitor,
                                  size_t *removed, const char *name)
{
    thread_admit(WRITES, name);
    struct sweep sweep = {.table = table, .pick = pick, .visitor = visitor, .name = name};
    sweep_begin(table);
    const tally_status status = tally_walk_each(table, sweep_entries, &sweep, name);
    sweep_end(table);
    ASSERT(tally_chain_lock_is_done());
    if (removed)
        *removed = sweep.removed;
    tally_resize_settle(table);
    return status;
}

/* ---- move ---- */

struct transfer {
    const tally_table *from;
    tally_table *to;
    tally_hash_fn *rehash;
};

static uint64_t word_in_target(const struct transfer *transfer, const struct entry *entry)
{
    const struct policy *policy = transfer->to->policy;
    if (transfer->to->kind == TALLY_STR) {
        char room[SHORT_KEY_ROOM];
        const struct string key = string_unpack(transfer->from->policy->secret, entry, room);
        return string_key(transfer->to, key.bytes, key.length, NULL).word;
    }
    if (transfer->to->kind == TALLY_MAP_KIND)
        return policy->hash(((const struct map_record *)as_pointer(entry->payload))->key, NULL);
    return transfer->rehash ? transfer->rehash(as_pointer(entry->payload), policy->context)
                            : entry->word;
}

/* The target's heads are sent for first, so that their cache misses overlap. A payload can be there
 * already only if an object was stored under two keys with one hash. */
static tally_status transfer_entries(const struct entry *entries, size_t count, void *context)
{
    struct transfer *transfer = context;
    tally_table *to = transfer->to;
    uint64_t words[BLOCK_KEYS];
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; i % BLOCK_KEYS == 0 && j < min_u64(BLOCK_KEYS, count - i); j++) {
            const struct array *array = table_array(to);
            words[j] = word_in_target(transfer, &entries[i + j]);
            send_for_head(array, array_successor(array), table_width(to),
                          hash_mix(words[j], to->seed), WILL_WRITE);
        }
        struct entry entry = entries[i];
        entry.word = words[i % BLOCK_KEYS];
        const tally_status status = tally_write_slow(
            ADD, to, key_of_entry(to->kind, entry, "tally_move"), entry.payload, NULL);
        if (status != TALLY_OK)
            return status == TALLY_EXISTS ? TALLY_INVALID : status;
    }
    return TALLY_MORE;
}

static bool may_move(const tally_table *from, const tally_table *to, bool rehashing)
{
    const struct policy *old = from->policy;
    const struct policy *new = to->policy;
    /* A map's keys are hashed again, since each file that declares it has functions of its own. */
    const bool same_hash =
        to->kind == TALLY_MAP_KIND
            ? memcmp(&old->map, &new->map, sizeof old->map) == 0
            : old->hash == new->hash && (!old->hash || old->context == new->context);
    return from != to && from->kind == to->kind && !old->release == !new->release &&
           (rehashing ? to->kind == TALLY_OBJ : same_hash) && census_most(table_census(to)) == 0;
}

/* Both tables hold every entry for a while. Then one of them lets go, according to the result.
 * Meanwhile no record may be moved, since that would leave the other table with the original. */
tally_status tally_move(tally_table *from, tally_table *to, tally_hash_fn *rehash)
{
    thread_admit(WRITES, __func__);
    if (!may_move(from, to, rehash != NULL))
        return TALLY_INVALID;
    bool has_cells = tally_compaction_suspend(from);
    has_cells |= tally_compaction_suspend(to);
    struct transfer transfer = {from, to, rehash};
    const tally_status status = tally_walk_each(from, transfer_entries, &transfer, __func__);
    clear(status == TALLY_OK ? from : to, MOVED);
    if (has_cells)
        tally_compaction_open(status == TALLY_OK ? to : from);
    return status;
}
