/* A string table's copy of a key, with its value. The slot's payload points here. */
#ifndef TALLY_LIB_STORAGE_RECORD_H
#define TALLY_LIB_STORAGE_RECORD_H

#include "base/compiler.h"
#include "storage/slabs.h"
#include "storage/string_key.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <tally/table.h>

struct record {
    _Atomic uint64_t value;
    unsigned length : 31;
    unsigned is_cell : 1; /* from slabs.h, not malloc */
    char key[];           /* and a NUL */
};

static inline size_t record_bytes(size_t length)
{
    return offsetof(struct record, key) + length + 1;
}

/* Slabs cost address space in megabytes, so only a large table uses them, and only if it can. */
enum { SLABS_FROM_HEADS = 2048 };

static inline struct record *record_new(const void *key, size_t length, uint64_t heads)
{
    const size_t bytes = record_bytes(length);
    struct record *cell =
        heads >= SLABS_FROM_HEADS && bytes <= LARGEST_FITTED_CELL ? tally_cell_new(bytes) : NULL;
    struct record *record = cell ? cell : malloc(max_u64(bytes, sizeof *record));
    if (record) {
        record->length = length & INT32_MAX;
        record->is_cell = cell != NULL;
        memcpy(record->key, key, length);
        record->key[length] = '\0';
    }
    return record;
}

static inline void record_free(struct record *record)
{
    if (record->is_cell)
        tally_cell_free(record);
    else
        free(record);
}

static ALWAYS_INLINE bool record_has_key(const struct record *record, const void *key,
                                         size_t length)
{
    if (UNLIKELY(record->length != length))
        return false;
    return LIKELY(key_is_short(length)) ? short_keys_are_equal(record->key, key, length)
                                        : memcmp(record->key, key, length) == 0;
}

static inline void record_set_value(struct record *record, uint64_t value)
{
    atomic_store_explicit(&record->value, value, memory_order_release);
}

/* The value of an entry in any kind of table. */
static inline uint64_t payload_value(tally_kind kind, uint64_t payload)
{
    const struct record *record = as_pointer(payload);
    return kind == TALLY_STR ? atomic_load_explicit(&record->value, memory_order_acquire) : payload;
}

#endif
