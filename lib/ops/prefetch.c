#include "ops/prefetch.h"

/* Which large slot holds a key, and where its record or object is, are known only once the head has
 * come. A hint for such a key therefore also follows up the hint that the thread gave so many
 * earlier. The number divides by 2 and by 3, so that it suits a thread that hints to tables in
 * turn.
 */
enum { HINT_DELAY = 6 };

static THREAD_LOCAL struct {
    struct hint {
        uint64_t seed; /* stands for the table, whose address here would hide a leak of it */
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
