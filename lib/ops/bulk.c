/* Removing every entry: clear and move. */
#include "ops/keys.h"
#include "ops/waiting.h"
#include "ops/walk.h"
#include "ops/write.h"
#include "resize/compaction.h"
#include "resize/resize.h"

/* ---- clear ---- */

/* A new chain is reached through one moved head, but holds copies from that head's neighbours too.
 * Until the mover has marked those as well, readers still find the originals. */
static bool is_still_in_old_array(const tally_table *table, const struct place *place)
{
    bool still = false;
    for (unsigned used = slots_in_use(place->bucket.header);
         used && place->array != table_array(table); used &= used - 1) {
        const uint64_t *slot = array_slot(place->array, place->bucket, tally_first_slot(used));
        const uint64_t hash = tally_mix(TALLY_LOAD(slot), table->seed);
        still |= array_holding(table_array(table), hash) != place->array;
    }
    return still;
}

/* Empties the last bucket of a locked chain, and unlocks it. No slot is refilled meanwhile, so one
 * advance of the version serves them all. Returns how many entries left. */
static size_t empty_last_bucket(struct call call, struct place *place, struct departure *departures)
{
    enum { OWNING_WORDS = 3 }; /* of a slot: all that can lead to anything to retire */
    uint64_t words[TALLY_HEAD_SLOTS][OWNING_WORDS];
    struct entry entries[TALLY_HEAD_SLOTS];
    size_t count = 0;
    for (unsigned used = slots_in_use(place->bucket.header); used; used &= used - 1, count++) {
        place->slot = tally_first_slot(used);
        slot_copy_out(words[count], place_slot(place),
                      min_u64(place->array->shape.words, OWNING_WORDS));
        entries[count] = (struct entry){words[count], tag_at(place->bucket.header, place->slot)};
        if (used & (used - 1)) {
            call_count(call, TALLY_COUNT_BULK_REMOVED, 1);
            bucket_vacate(place->bucket, place->slot);
        }
    }
    tally_unlink_at(call, place, TALLY_COUNT_BULK_REMOVED);
    for (size_t i = 0; i < count; i++)
        departures[i] = tally_entry_left(call, entries[i]);
    return count;
}

/* Removes the last bucket's worth of the chain that holds *hash, or if there is none, moves *hash
 * past it. Returns whether there is more to do. */
static bool clear_some(tally_table *table, uint64_t *hash, enum fate fate)
{
    enum { LEAD = 8 }; /* heads by which overflow buckets are fetched ahead */
    const struct call call = call_begin(table, WRITES, "tally_clear");
    struct waiter waiter = {0};
    struct departure departures[TALLY_HEAD_SLOTS];
    size_t count = 0;
    bool more = true;
    for (unsigned waits = 0; count == 0;) {
        struct place place;
        place.array = array_holding(table_array(table), *hash);
        place.index = array_index_of(place.array, *hash);
        place.head = array_head(place.array, place.index);
        place.state = head_begin_reading(place.head);
        if (!slots_in_use(place.head) && head_is_unchanged(place.head, place.state)) {
            const struct array *array = table_array(table); /* a successor's next heads are unset */
            array_prefetch_overflow(array, array_index_of(array, *hash) + LEAD);
            *hash = array_chain_end(place.array, *hash);
            more = *hash != 0;
            break;
        }
        if (!waiter_lock(&waiter, call, place.head, place.state))
            continue;
        place.bucket = tally_chain_last(place.array, place.index);
        if (is_still_in_old_array(table, &place)) {
            head_unlock(place.head);
            tally_back_off(waits++);
        } else {
            count = empty_last_bucket(call, &place, departures);
        }
    }
    waiter_end(&waiter);
    call_end();
    for (size_t i = 0; i < count; i++)
        departure_retire(table, &departures[i], fate);
    return more;
}

/* In hash order. A writer may find the table sparse part way, with all that is left at one end, and
 * then the survey holds the shrink back. */
static void clear(tally_table *table, enum fate fate)
{
    for (uint64_t hash = 0; clear_some(table, &hash, fate);) {
    }
    tally_resize_settle(table);
}

void tally_clear(tally_table *table)
{
    clear(table, RELEASED);
}

/* ---- move ---- */

struct transfer {
    const tally_table *from;
    tally_table *to;
    tally_hash_fn *rehash;
};

/* The task that adds an entry of the source to the target. A record is not copied but handed on. */
static struct tally_task task_in_target(const struct transfer *transfer, struct entry entry,
                                        struct key *key, union key_room *room)
{
    const tally_table *to = transfer->to;
    const struct record *record = entry_record(table_format(to)->form, entry);
    if (to->kind == TALLY_U64)
        return integer_task(TALLY_DO_ADD, entry.words[0], key);
    if (to->kind == TALLY_OBJ) {
        const void *object = as_pointer(entry.words[1]);
        const uint64_t hash =
            transfer->rehash ? transfer->rehash(object, to->policy->context) : entry.words[0];
        return pointer_task(TALLY_DO_ADD, TALLY_OBJ, hash, object, key);
    }
    struct tally_task task;
    if (to->kind == TALLY_STR) {
        const struct tally_string string =
            string_unpack(entry, transfer->from->seed, room->short_key);
        task = string_task(TALLY_DO_ADD, to, string.bytes, string.length, key);
    } else {
        struct speller speller = {transfer->from->seed, NULL};
        task = map_task(TALLY_DO_ADD, to, map_key_of(table_format(to), &speller, entry, room), key);
    }
    task.needs_record = false;
    if (record)
        key->words[RECORD_WORD] = as_bits(record);
    return task;
}

/* A key can be in the target already only if an object was stored under two keys with one hash. */
static tally_status transfer_entry(const struct transfer *transfer, struct entry entry,
                                   struct tally_task task, bool has_value)
{
    const tally_table *from = transfer->from;
    const struct slot_format *format = table_format(from);
    struct key key;
    struct place place;
    if (has_value) {
        slot_copy_out(place.copy, entry.words, format->shape.words);
    } else {
        const struct tally_task lookup = entry_task(TALLY_DO_GET, from, entry, &key);
        if (!tally_find(from, &lookup, &place))
            return TALLY_INVALID;
    }
    task.value = place.copy + format->shape.key_words;
    struct request request;
    request_init(&request, task, "tally_move");
    request.record = entry_record(format->form, entry);
    const tally_status status = tally_write(transfer->to, &request);
    return status == TALLY_EXISTS ? TALLY_INVALID : status;
}

/* The target's heads are sent for first, so that their cache misses overlap. */
static tally_status transfer_step(const struct transfer *transfer, const struct walk_step *step)
{
    enum { AT_ONCE = 16 };
    const struct copies *copies = &step->copies;
    struct key keys[AT_ONCE];
    struct tally_task tasks[AT_ONCE];
    union key_room rooms[AT_ONCE];
    for (size_t i = 0; i < copies->count; i++) {
        for (size_t j = 0; i % AT_ONCE == 0 && j < min_u64(AT_ONCE, copies->count - i); j++) {
            tasks[j] = task_in_target(transfer, copies_at(copies, i + j), &keys[j], &rooms[j]);
            array_prefetch_key(table_newest_array(transfer->to),
                               tally_mix(keys[j].words[0], transfer->to->seed));
        }
        const tally_status status =
            transfer_entry(transfer, copies_at(copies, i), tasks[i % AT_ONCE], step->has_values);
        if (status != TALLY_OK)
            return status;
    }
    return TALLY_OK;
}

static tally_status transfer_all(const struct transfer *transfer)
{
    tally_cursor cursor = {{0}};
    tally_status walked, status;
    do {
        struct walk_step step;
        section_enter();
        walked = tally_walk_step(transfer->from, &cursor, SCANNED_CHAINS, &step);
        status = transfer_step(transfer, &step);
        section_leave();
        tally_walk_step_end(&step);
        settle_if_due();
    } while (walked == TALLY_MORE && status == TALLY_OK);
    return status == TALLY_OK ? walked : status;
}

static bool may_move(const tally_table *from, const tally_table *to, bool rehashing)
{
    const struct policy *old = from->policy;
    const struct policy *new = to->policy;
    /* A map's keys are hashed again, since each file that declares it has functions of its own. */
    const bool same_hash = to->kind == TALLY_MAP_KIND ||
                           (old->hash == new->hash && (!old->hash || old->context == new->context));
    return from != to && from->kind == to->kind &&
           memcmp(&old->format, &new->format, sizeof old->format) == 0 &&
           !old->release == !new->release && (rehashing ? to->kind == TALLY_OBJ : same_hash) &&
           census_most(table_census(to)) == 0;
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
    const tally_status status = transfer_all(&(struct transfer){from, to, rehash});
    clear(status == TALLY_OK ? from : to, MOVED);
    if (has_cells)
        tally_compaction_open(status == TALLY_OK ? to : from);
    return status;
}
