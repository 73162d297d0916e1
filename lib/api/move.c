/* tally_move(): adding every entry of one table to another, and then emptying the first. */
#include "ops/clear.h"
#include "ops/walk.h"
#include "ops/write.h"
#include "rcu/throttle.h"
#include "resize/compaction.h"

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
        struct unpacker unpacker = {transfer->from->seed, NULL};
        task =
            map_task(TALLY_DO_ADD, to, map_key_of(table_format(to), &unpacker, entry, room), key);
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

/* The target's heads are prefetched first, so that their cache misses overlap. */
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
        throttle_if_due();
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

/* Every entry is first added to `to`, so for a while both tables point to the same values and
 * records. Then `from` is emptied, or after a failure `to`, without releasing anything. Compaction
 * is suspended meanwhile: if it moved a record in one table, the other would keep a dangling
 * pointer. */
tally_status tally_move(tally_table *from, tally_table *to, tally_hash_fn *rehash)
{
    thread_admit(WRITES, __func__);
    if (!may_move(from, to, rehash != NULL))
        return TALLY_INVALID;
    bool has_cells = tally_compaction_unlist(from);
    has_cells |= tally_compaction_unlist(to);
    const tally_status status = transfer_all(&(struct transfer){from, to, rehash});
    tally_remove_all(status == TALLY_OK ? from : to, OTHER_TABLE_OWNS);
    if (has_cells)
        tally_compaction_list(status == TALLY_OK ? to : from);
    return status;
}
