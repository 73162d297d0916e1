/* A string table's copy of a key, with its value. The slot's payload points here. */
#ifndef TALLY_LIB_RECORD_H
#define TALLY_LIB_RECORD_H

#include "compiler.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <tally/table.h>

struct record {
    _Atomic uint64_t value;
    uint32_t length;
    char key[]; /* and a NUL */
};

static inline size_t record_bytes(size_t length)
{
    return offsetof(struct record, key) + length + 1;
}

static inline struct record *record_new(const void *key, size_t length)
{
    struct record *record = malloc(max_u64(record_bytes(length), sizeof *record));
    if (record) {
        record->length = (uint32_t)length;
        memcpy(record->key, key, length);
        record->key[length] = '\0';
    }
    return record;
}

static inline void record_free(struct record *record)
{
    free(record);
}

static inline bool record_has_key(const struct record *record, const void *key, size_t length)
{
    return record->length == length && memcmp(record->key, key, length) == 0;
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
