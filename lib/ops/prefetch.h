/* The hint that a call on a key is coming. */
#ifndef TALLY_LIB_OPS_PREFETCH_H
#define TALLY_LIB_OPS_PREFETCH_H

#include "ops/search.h"

/* In a read section. During a resize, nothing short of the head itself says which array it is in.
 */
static ALWAYS_INLINE void send_for_head(const struct array *array, const struct array *successor,
                                        enum width width, uint64_t hash, enum intent intent)
{
    head_prefetch(array_head_of_width(array, hash, width), width, intent);
    if (UNLIKELY(successor))
        head_prefetch(array_head_of_width(successor, hash, width), width, intent);
}

/* A record's or an object's address is in the head, so it can be sent for only once that has come.
 * A hint for such a key therefore also follows up the hint that the thread gave so many earlier.
 * The number divides by 2 and by 3, so that it suits a thread that hints to tables in turn. */
enum { HINT_DELAY = 6 };

struct hints {
    struct hint {
        uint64_t seed; /* stands for the table, whose address here would hide a leak of it */
        uint64_t hash;
    } recent[HINT_DELAY];
    uint32_t oldest;
};

extern INTERNAL THREAD_LOCAL struct hints tally_hints;

/* What it reads may be torn or stale, and is only ever prefetched. */
static ALWAYS_INLINE void send_for_outside(const tally_table *table, tally_kind kind,
                                           const struct array *array, uint64_t hash)
{
    const struct bucket *head = array_head_of_width(array, hash, width_of(kind));
    const slot_set slots = bucket_match(head, tag_pattern_of(hash));
    if (slots) {
        const struct entry entry = bucket_entry(head, width_of(kind), slots_first(slots));
        entry_prefetch(kind, table->policy->map, &entry);
    } else {
        array_prefetch_overflow(array, hash_part(hash, array->size));
    }
}

static ALWAYS_INLINE void prefetch_key(const tally_table *table, struct key key)
{
    table_check_kind(table, key.kind, key.caller);
    thread_admit(READS, key.caller);
    const uint64_t hash = hash_mix(key.word, table->seed);
    section_enter();
    const struct array *array = table_array(table);
    send_for_head(array, array_successor(array), width_of(key.kind), hash, LOOKS);
    if (key.rule == BY_BYTES || key.rule == BY_MATCH) {
        struct hint *oldest = &tally_hints.recent[tally_hints.oldest];
        tally_hints.oldest = tally_hints.oldest == HINT_DELAY - 1 ? 0 : tally_hints.oldest + 1;
        if (oldest->seed == table->seed)
            send_for_outside(table, key.kind, array, oldest->hash);
        *oldest = (struct hint){table->seed, hash};
    }
    section_leave();
}

#endif
