/* What each kind of table keeps in a slot. */
#ifndef TALLY_LIB_STORAGE_ENTRY_H
#define TALLY_LIB_STORAGE_ENTRY_H

#include "storage/string_key.h"

#include <tally/table.h>

static ALWAYS_INLINE enum width width_of(tally_kind kind)
{
    return kind == TALLY_STR ? WIDE : NARROW;
}

static ALWAYS_INLINE bool kind_has_records(tally_kind kind)
{
    return kind == TALLY_STR;
}

/* The record that an entry owns, or NULL. */
static ALWAYS_INLINE struct record *entry_record(tally_kind kind, const struct entry *entry)
{
    return kind == TALLY_STR ? tail_record(entry->tail) : NULL;
}

/* What a visit to an entry will read besides the entry itself, for fetching ahead. */
static ALWAYS_INLINE const void *entry_outside(tally_kind kind, const struct entry *entry)
{
    if (kind != TALLY_STR)
        return as_pointer(entry->payload);
    return entry->tail.length == LONG_KEY ? as_pointer(entry->tail.rest) : (const void *)entry;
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
