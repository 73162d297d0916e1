/* The rare steps of an attempt, which inlined calls leave to the library. */
#include "ops/write.h"
#include "rcu/throttle.h"

#include <tally/inline/batch.h>
#include <tally/inline/map_type.h>

static struct stripe *own_stripe(const tally_table *table)
{
    struct stripe *stripe = NULL;
    counters_find(&table->counters, tally_thread.id, &stripe);
    return stripe;
}

void tally_inline_tell_sweeps(const tally_table *table, const uint64_t *slot, unsigned tag_bit)
{
    tally_watch_store(table, (struct entry){slot, tag_bit});
}

/* No resize can end while the head is locked, so the head is still in the table's array. */
void tally_inline_remove(const tally_table *table, struct tally_head *head, size_t slot,
                         tally_action action)
{
    static const char *const names[] = {[TALLY_U64] = "tally_u64_update",
                                        [TALLY_STR] = "tally_str_update",
                                        [TALLY_OBJ] = "tally_obj_update",
                                        [TALLY_MAP_KIND] = "tally_map_update"};
    tally_check_action(action, names[table->kind]);
    struct place place;
    place.array = table_array(table);
    place.head = head;
    place.index = (uint64_t)(head - array_head(place.array, 0));
    place.bucket = array_bucket(place.array, place.index);
    place.slot = slot;
    section_enter(); /* without this, a write here could pause as if in the program's own section */
    const struct removed_parts parts =
        tally_remove_at((struct call){table_to_count(table), own_stripe(table)}, &place,
                        TALLY_COUNT_UPDATE_REMOVED);
    retire_parts(table_to_count(table), &parts, NOBODY_OWNS);
    section_leave();
}

void tally_inline_finish(const tally_table *table, struct tally_head *head, uint64_t word,
                         unsigned follow_ups)
{
    struct stripe *stripe = own_stripe(table);
    if (follow_ups & TALLY_WAKE)
        head_wake(head);
    if (follow_ups & TALLY_NOTE_ADD)
        tally_note_insert(table, stripe, word, tally_mix(word, table->seed));
    if (follow_ups & TALLY_NOTE_REMOVE)
        tally_note_erase(table, stripe, tally_mix(word, table->seed));
    throttle_if_due();
    /* Without a helper thread, writers do all the freeing. This brings the thread's next add or
     * remove here too. */
    if (UNLIKELY(tally_thread.must_throttle) && stripe)
        stripe_write_statistics(stripe)->skips = 0;
}

void tally_inline_fetch_further(const struct tally_array *view, uint64_t hash)
{
    const struct array *array = (const void *)view;
    const uint64_t index = array_index_of(array, hash);
    if (head_is_moved(array_head(array, index)))
        array_prefetch_key(array_successor(array), hash);
    else
        array_prefetch_overflow(array, index);
}

uint64_t tally_inline_hash_string(const tally_table *table, struct tally_string string)
{
    return string_hash(table, string.bytes, string.length);
}

bool tally_inline_has_string(const uint64_t *slot, const void *sought)
{
    const struct tally_string *string = sought;
    return slot_has_long_string(slot, string->bytes, string->length);
}
