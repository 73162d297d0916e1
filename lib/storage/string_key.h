/* A string key in a wide slot.
 *
 *                       word                       tail.rest     tail.length
 *   up to 16 bytes      front, xor back's mask     back          the length
 *   longer              XXH3 of the key            its record    LONG_KEY
 *
 * `front` and `back` are 8 bytes each and cover a short key between them. The mask makes the word
 * depend on the whole key, so a resize or a walk needs nothing else to place it, and the key can
 * still be had back. The mask is secret, so that nobody can choose a crowd of keys with one word.
 */
#ifndef TALLY_LIB_STORAGE_STRING_KEY_H
#define TALLY_LIB_STORAGE_STRING_KEY_H

#include "storage/bucket.h"
#include "storage/hash.h"
#include "storage/record.h"

#include <string.h>

enum { LONGEST_SHORT_KEY = 16, LONG_KEY = 17, SHORT_KEY_ROOM = LONGEST_SHORT_KEY + 1 };

static inline bool key_is_short(size_t length)
{
    return length <= LONGEST_SHORT_KEY;
}

/* ---- Short keys ----
 *
 * Four overlapping pieces of 4 bytes cover any key of 4 to 16, so reading one takes no call, and no
 * branch on its length, which a processor cannot predict. Three bytes likewise cover 1 to 3. */

struct short_key {
    uint64_t front, back;
};

static ALWAYS_INLINE size_t piece_offset(size_t length, unsigned piece)
{
    const size_t inward = piece % 2 * (length / 8 * 4);
    return piece < 2 ? inward : length - inward - 4;
}

static ALWAYS_INLINE uint64_t piece_read(const uint8_t *key, size_t length, unsigned piece)
{
    uint32_t bytes;
    memcpy(&bytes, key + piece_offset(length, piece), sizeof bytes);
    return bytes;
}

static ALWAYS_INLINE void piece_write(char *key, size_t length, unsigned piece, uint64_t bits)
{
    const uint32_t bytes = (uint32_t)bits;
    memcpy(key + piece_offset(length, piece), &bytes, sizeof bytes);
}

static ALWAYS_INLINE struct short_key short_key_read(const uint8_t *key, size_t length)
{
    if (LIKELY(length >= 4))
        return (struct short_key){piece_read(key, length, 0) << 32 | piece_read(key, length, 1),
                                  piece_read(key, length, 2) << 32 | piece_read(key, length, 3)};
    if (length == 0)
        return (struct short_key){0, 0};
    return (struct short_key){
        key[0] | (uint64_t)key[length / 2] << 8 | (uint64_t)key[length - 1] << 16, 0};
}

/* With a NUL. */
static ALWAYS_INLINE void short_key_write(struct short_key bits, size_t length, char *key)
{
    if (LIKELY(length >= 4)) {
        piece_write(key, length, 0, bits.front >> 32);
        piece_write(key, length, 1, bits.front);
        piece_write(key, length, 2, bits.back >> 32);
        piece_write(key, length, 3, bits.back);
    } else if (length > 0) {
        key[0] = (char)bits.front;
        key[length / 2] = (char)(bits.front >> 8);
        key[length - 1] = (char)(bits.front >> 16);
    }
    key[length] = '\0';
}

static ALWAYS_INLINE uint64_t short_key_mask(const struct secret *secret, struct tail tail)
{
    return multiply_and_fold(tail.rest ^ secret->words[LONG_KEY], secret->words[tail.length]);
}

/* Returns the key's word. */
static ALWAYS_INLINE uint64_t short_key_pack(const struct secret *secret, const void *key,
                                             size_t length, struct tail *tail)
{
    const struct short_key bits = short_key_read(key, length);
    *tail = (struct tail){bits.back, (uint8_t)length};
    return bits.front ^ short_key_mask(secret, *tail);
}

/* ---- Long keys ---- */

static inline size_t long_key_bytes(size_t length)
{
    return sizeof(struct record) + length + 1;
}

static inline size_t long_key_length(const struct record *record)
{
    return record->bytes - long_key_bytes(0);
}

static inline void long_key_write(struct record *record, const void *key, size_t length)
{
    memcpy(record->key, key, length);
    record->key[length] = '\0';
}

/* NULL for a short key. */
static inline struct record *tail_record(struct tail tail)
{
    return tail.length == LONG_KEY ? as_pointer(tail.rest) : NULL;
}

/* ---- Either ---- */

struct string {
    const char *bytes; /* and a NUL */
    size_t length;
};

/* The key of an entry. A short one is written to `room`, which has SHORT_KEY_ROOM bytes. */
static ALWAYS_INLINE struct string string_unpack(const struct secret *secret,
                                                 const struct entry *entry, char *room)
{
    const struct tail tail = entry->tail;
    if (tail.length == LONG_KEY)
        return (struct string){tail_record(tail)->key, long_key_length(tail_record(tail))};
    short_key_write((struct short_key){entry->word ^ short_key_mask(secret, tail), tail.rest},
                    tail.length, room);
    return (struct string){room, tail.length};
}

/* Whether a slot with this tail holds a long key. */
static ALWAYS_INLINE bool long_key_matches(struct tail tail, const void *key, size_t length)
{
    const struct record *record = tail_record(tail);
    return record && long_key_length(record) == length && memcmp(record->key, key, length) == 0;
}

#endif
