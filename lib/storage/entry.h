/* What each kind of table keeps in a slot. */
#ifndef TALLY_LIB_STORAGE_ENTRY_H
#define TALLY_LIB_STORAGE_ENTRY_H

#include "storage/map_record.h"
#include "storage/string_key.h"

#include <tally/table.h>

static ALWAYS_INLINE enum width width_of(tally_kind kind)
{
    return kind == TALLY_STR ? WIDE : NARROW;
}

static ALWAYS_INLINE bool kind_has_records(tally_kind kind)
{
    return kind == TALLY_STR || kind == TALLY_MAP_KIND;
}

/* The record that an entry owns, or NULL. */
static ALWAYS_INLINE struct record *entry_record(tally_kind kind, const struct entry *entry)
{
    if (kind == TALLY_MAP_KIND)
        return as_pointer(entry->payload);
    return kind == TALLY_STR ? tail_record(entry->tail) : NULL;
}

/* Fetches what an entry has outside its slot. For a short string that is nothing, so the entry
 * itself is fetched, which spares a branch. */
static ALWAYS_INLINE void entry_prefetch(tally_kind kind, struct map_layout map,
                                         const struct entry *entry)
{
    if (kind == TALLY_MAP_KIND)
        map_prefetch(map, as_pointer(entry->payload), false);
    else if (kind == TALLY_STR)
        __builtin_prefetch(
            as_pointer(entry->tail.length == LONG_KEY ? entry->tail.rest : as_bits(entry)));
    else
        __builtin_prefetch(as_pointer(entry->payload));
}

/* Under the chain's lock: gives an entry that has a record another. */
static inline void bucket_set_record(struct bucket *bucket, tally_kind kind, size_t index,
                                     const struct record *record)
{
    if (width_of(kind) == WIDE)
        bucket_set_tail(bucket, index, (struct tail){as_bits(record), LONG_KEY});
    else
        slot_set_payload(bucket_slot(bucket, NARROW, index), as_bits(record));
}

static ALWAYS_INLINE size_t entry_record_bytes(tally_kind kind, const struct entry *entry)
{
    const struct record *record = entry_record(kind, entry);
    return record ? record->bytes : 0;
}

#endif
