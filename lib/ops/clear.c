/* Removing every entry, a bucket at a time, beside other threads. */
#include "ops/clear.h"

#include "ops/waiting.h"
#include "resize/resize.h"

/* During a resize, a chain of the new array can be reached as soon as one of its old heads is
 * marked moved. It also has copies of entries from other old heads. Until those are marked too,
 * readers find the originals, so removing the copies would not remove the entries. This says
 * whether the bucket has any such copy. */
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
static size_t empty_last_bucket(struct call call, struct place *place, struct removed_parts *parts)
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
        parts[i] = tally_entry_left(call, entries[i]);
    return count;
}

/* Removes the last bucket's worth of the chain that holds *hash, or if there is none, moves *hash
 * past it. Returns whether there is more to do. */
static bool clear_some(tally_table *table, uint64_t *hash, enum new_owner owner)
{
    enum { LEAD = 8 }; /* heads by which overflow buckets are fetched ahead */
    const struct call call = call_begin(table, WRITES, "tally_clear");
    tally_tell_walk(table);
    struct waiter waiter = {0};
    struct removed_parts parts[TALLY_HEAD_SLOTS];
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
            count = empty_last_bucket(call, &place, parts);
        }
    }
    waiter_end(&waiter);
    call_end();
    for (size_t i = 0; i < count; i++)
        retire_parts(table, &parts[i], owner);
    return more;
}

/* It goes in hash order, so part way through, all the entries are at one end. If another writer
 * tries to shrink the table then, the survey stops it from making long chains. */
void tally_remove_all(tally_table *table, enum new_owner owner)
{
    for (uint64_t hash = 0; clear_some(table, &hash, owner);) {
    }
    tally_resize_catch_up(table);
}

void tally_clear(tally_table *table)
{
    tally_remove_all(table, NOBODY_OWNS);
}
