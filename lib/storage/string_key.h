/* A string key on its way out of a slot, and the record of a long one. */
#ifndef TALLY_LIB_STORAGE_STRING_KEY_H
#define TALLY_LIB_STORAGE_STRING_KEY_H

#include "storage/entry.h"

enum { SHORT_KEY_ROOM = TALLY_LONGEST_SHORT_KEY + 1 };

static inline bool key_is_short(size_t length)
{
    return length <= TALLY_LONGEST_SHORT_KEY;
}

/* ---- Short keys: the reverse of tally_pack_string() ---- */

static ALWAYS_INLINE size_t short_key_length(struct entry entry)
{
    return entry.tag & TALLY_TAG_OF_16_BYTES ? TALLY_LONGEST_SHORT_KEY
                                             : (entry.words[1] & UINT8_MAX) / 2;
}

static ALWAYS_INLINE void piece_write(char *key, size_t length, unsigned piece, uint64_t bits)
{
    const uint32_t bytes = tally_little_endian((uint32_t)bits);
    memcpy(key + tally_piece_offset(length, piece), &bytes, sizeof bytes);
}

/* With a NUL. The piece that may hold the length goes first, so that the others overwrite that. */
static ALWAYS_INLINE void short_key_write(struct entry entry, uint64_t seed, char *key)
{
    const size_t length = short_key_length(entry);
    const uint64_t front = entry.words[0] ^ tally_key_mask(entry.words, 2, seed);
    if (LIKELY(length >= 4)) {
        piece_write(key, length, 3, entry.words[1]);
        piece_write(key, length, 2, entry.words[1] >> 32);
        piece_write(key, length, 1, front);
        piece_write(key, length, 0, front >> 32);
    } else if (length > 0) {
        key[0] = (char)front;
        key[length / 2] = (char)(front >> 8);
        key[length - 1] = (char)(front >> 16);
    }
    key[length] = '\0';
}

/* ---- Long keys ---- */

static inline size_t long_key_length(const struct record *record)
{
    return record->bytes - sizeof *record - 1;
}

static inline bool slot_has_long_string(const uint64_t *slot, const void *bytes, size_t length)
{
    const struct record *record = entry_record(FORM_STRING, (struct entry){slot, 0});
    return record && long_key_length(record) == length && memcmp(record->key, bytes, length) == 0;
}

/* ---- Either ---- */

/* The key of an entry. A short one is written to `room`, which has SHORT_KEY_ROOM bytes. */
static ALWAYS_INLINE struct tally_string string_unpack(struct entry entry, uint64_t seed,
                                                       char *room)
{
    const struct record *record = entry_record(FORM_STRING, entry);
    if (record)
        return (struct tally_string){record->key, long_key_length(record)};
    short_key_write(entry, seed, room);
    return (struct tally_string){room, short_key_length(entry)};
}

#endif
