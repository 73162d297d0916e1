/* A map's record: one key, and a value that is rewritten in place while readers copy it.
 *
 *   | header | sequence | key | value, if the sequence is even | value, if it is odd |
 *
 * A writer, which holds the chain's lock, fills the copy that is not current and then advances the
 * sequence. So a reader has a whole value to copy wherever the writer is suspended. Its copy can be
 * spoilt only by a second write, and that begins after the first has advanced the sequence:
 *
 *   reader                                   writers
 *   reads sequence 4; copies half of even
 *                                            fills odd; sequence 5
 *                                            begins to fill even
 *   copies the rest; sees 5, and starts again
 *
 * Stores are releases and loads acquires, so a reader that sees a word of that second write also
 * sees sequence 5. */
#ifndef TALLY_LIB_STORAGE_MAP_RECORD_H
#define TALLY_LIB_STORAGE_MAP_RECORD_H

#include "base/atomics.h"
#include "base/sync_point.h"
#include "storage/record.h"
#include "storage/tags.h"

#include <string.h>

struct map_record {
    char header[sizeof(struct record)];
    _Atomic uint32_t sequence;
    uint64_t key[];
};

/* The same for every record of a map. */
struct map_layout {
    uint32_t key_size, value_words;
    uint32_t value_offset, record_bytes;
};

static inline struct map_layout map_layout_of(uint32_t key_size, uint32_t value_size)
{
    const uint32_t value_words = (value_size + 7) / 8;
    const uint32_t value_offset = (uint32_t)sizeof(struct map_record) + (key_size + 7) / 8 * 8;
    return (struct map_layout){key_size, value_words, value_offset,
                               value_offset + 2 * 8 * value_words};
}

static ALWAYS_INLINE uint32_t map_sequence(const struct map_record *record)
{
    return atomic_load_explicit(&record->sequence, memory_order_acquire);
}

static ALWAYS_INLINE _Atomic uint64_t *
map_copy_for(struct map_layout layout, const struct map_record *record, uint32_t sequence)
{
    return as_pointer(as_bits(record) + layout.value_offset +
                      (size_t)(sequence % 2 * layout.value_words) * 8);
}

/* On x86-64, two words at a time. That halves the instructions, and the program's compiler may well
 * load the buffer in pairs, which would wait for two separate stores to finish. */
static ALWAYS_INLINE void map_read_as(struct map_layout layout, const struct map_record *record,
                                      uint32_t sequence, char *value)
{
    const _Atomic uint64_t *words = map_copy_for(layout, record, sequence);
    size_t i = 0;
#if X86_ASSEMBLY
    for (; i + 2 <= layout.value_words; i += 2) {
        __m128i pair;
        __asm__ volatile("movdqu %1, %0" : "=x"(pair) : "m"(words[i]) : "memory");
        memcpy(value + i * sizeof *words, &pair, sizeof pair);
        SYNC_POINT(AFTER_VALUE_WORD_READ);
    }
#endif
    for (; i < layout.value_words; i++) {
        const uint64_t word = atomic_load_explicit(&words[i], memory_order_acquire);
        memcpy(value + i * sizeof word, &word, sizeof word);
        SYNC_POINT(AFTER_VALUE_WORD_READ);
    }
}

/* With or without the lock. */
static ALWAYS_INLINE void map_read(struct map_layout layout, const struct map_record *record,
                                   char *value)
{
    uint32_t sequence;
    do {
        sequence = map_sequence(record);
        map_read_as(layout, record, sequence, value);
    } while (UNLIKELY(!acquire_equals_u32(&record->sequence, sequence)));
}

static ALWAYS_INLINE void map_write_as(struct map_layout layout, struct map_record *record,
                                       uint32_t sequence, const char *value)
{
    _Atomic uint64_t *words = map_copy_for(layout, record, sequence);
    for (size_t i = 0; i < layout.value_words; i++) {
        uint64_t word;
        memcpy(&word, value + i * sizeof word, sizeof word);
        atomic_store_explicit(&words[i], word, memory_order_release);
        SYNC_POINT(AFTER_VALUE_WORD_WRITE);
    }
    atomic_store_explicit(&record->sequence, sequence, memory_order_release);
}

/* Under the chain's lock. */
static ALWAYS_INLINE void map_write(struct map_layout layout, struct map_record *record,
                                    const char *value)
{
    map_write_as(layout, record, map_sequence(record) + 1, value);
}

/* For a record that is not yet in a slot. Its first sequence is random, so that a sweep
 * does not take it for the record that the key had before. */
static ALWAYS_INLINE void map_fill(struct map_layout layout, struct map_record *record,
                                   uint32_t sequence, const void *key, const char *value)
{
    memcpy(record->key, key, layout.key_size);
    map_write_as(layout, record, sequence, value);
}

/* Fetches a record's cache lines together: the first, the middle and the last, which for most is
 * all. */
static ALWAYS_INLINE void map_prefetch(struct map_layout layout, const char *record, bool to_write)
{
    const char *const lines[] = {record, record + layout.record_bytes / 2,
                                 record + layout.record_bytes - 1};
#pragma GCC unroll 3
    for (size_t i = 0; i < 3; i++) {
        if (to_write)
            prefetch_to_write(lines[i]);
        else
            __builtin_prefetch(lines[i]);
    }
}

#endif
