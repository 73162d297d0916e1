/* The record of a map whose key or value is too large for a slot: one key, and a value that is
 * rewritten in place while readers copy it.
 *
 *   | header | sequence | value, if the sequence is even | value, if it is odd | key | NUL |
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

#include "storage/bucket.h"
#include "storage/record.h"

struct map_record {
    char header[sizeof(struct record)];
    _Atomic uint32_t sequence;
    uint64_t values[];
};

static inline uint32_t map_sequence(const struct map_record *record)
{
    return atomic_load_explicit(&record->sequence, memory_order_acquire);
}

/* Here and below, `words` is the length of a value. */
static inline uint64_t *map_copy_for(const struct map_record *record, uint32_t words,
                                     uint32_t sequence)
{
    return as_pointer(as_bits(record->values + (size_t)(sequence % 2) * words));
}

/* With or without the lock. */
static inline void map_read(const struct map_record *record, uint32_t words, void *value)
{
    uint32_t sequence;
    do {
        sequence = map_sequence(record);
        tally_read_words(value, map_copy_for(record, words, sequence), words);
    } while (UNLIKELY(map_sequence(record) != sequence));
}

/* Under the chain's lock. */
static inline void map_write(struct map_record *record, uint32_t words, const void *value)
{
    const uint32_t sequence = map_sequence(record) + 1;
    tally_write_words(map_copy_for(record, words, sequence), value, words);
    atomic_store_explicit(&record->sequence, sequence, memory_order_release);
}

/* For a record that is not yet in a slot. */
static inline void map_fill(struct map_record *record, uint32_t words, const void *value)
{
    atomic_init(&record->sequence, 0);
    map_write(record, words, value);
}

#endif
