/* A string table's copy of a key, with its value. The slot's payload points here. */
#ifndef TALLY_LIB_RECORD_H
#define TALLY_LIB_RECORD_H

#include "compiler.h"
#include "slabs.h"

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
    const size_t bytes = record_bytes(length);
    struct record *record = bytes <= LARGEST_CELL ? tally_cell_new(bytes) : malloc(bytes);
    if (record) {
        record->length = (uint32_t)length;
        memcpy(record->key, key, length);
        record->key[length] = '\0';
    }
    return record;
}

/* Given its size, freeing a record does not touch it. */
static inline void record_free_sized(struct record *record, size_t bytes)
{
    if (bytes <= LARGEST_CELL)
        tally_cell_free(record);
    else
        free(record);
}

static inline void record_free(struct record *record)
{
    record_free_sized(record, record_bytes(record->length));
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
