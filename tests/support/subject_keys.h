/* The keys that stand for a subject's numbers. Each sort S has S_key_of(), and S_number() for the
 * way back. */
#ifndef TALLY_TESTS_SUBJECT_KEYS_H
#define TALLY_TESTS_SUBJECT_KEYS_H

#include "suite.h"

#include <stdbool.h>
#include <string.h>

/* ---- Strings: padding whose length depends on the key, then the key in hexadecimal letters ----
 */

enum { KEY_DIGITS = 6, LONGEST_TEXT = 64 };

struct text {
    char bytes[LONGEST_TEXT];
    size_t length;
};

/* Half fit in a slot, and several of those differ only near their ends. */
static inline size_t length_of(uint64_t key)
{
    static const size_t short_lengths[] = {15, 14, 15, 0, 0, 16, 0, 0, 6, 0, 11, 0};
    const size_t length = short_lengths[key % 12];
    return length ? length : 17 + key * 7 % (LONGEST_TEXT - 17);
}

static inline struct text text_key_of(uint64_t key)
{
    struct text text = {.length = length_of(key)};
    memset(text.bytes, '.', text.length);
    for (unsigned i = 0; i < KEY_DIGITS; i++)
        text.bytes[text.length - 1 - i] = (char)('a' + (key >> 4 * i & 15));
    return text;
}

static inline uint64_t text_number(const void *bytes, size_t length)
{
    require(length >= KEY_DIGITS);
    uint64_t key = 0;
    for (unsigned i = 0; i < KEY_DIGITS; i++)
        key |= (uint64_t)(((const char *)bytes)[length - 1 - i] - 'a') << 4 * i;
    const struct text text = text_key_of(key);
    require(length == text.length && memcmp(bytes, text.bytes, length + 1) == 0);
    return key;
}

/* For maps of strings: the same, but the key 0 is empty. */
static inline struct text name_key_of(uint64_t key)
{
    return key == 0 ? (struct text){.length = 0} : text_key_of(key);
}

static inline uint64_t name_number(const void *bytes, size_t length)
{
    require(((const char *)bytes)[length] == '\0');
    return length == 0 ? 0 : text_number(bytes, length);
}

/* ---- Keys of a fixed size ---- */

static inline uint64_t integer_key_of(uint64_t key)
{
    return key;
}

static inline uint64_t integer_number(uint64_t key)
{
    return key;
}

/* Keys that are equal seldom have the same bytes, as when padding is never set. */
struct split_key {
    uint8_t low;
    uint32_t ignored;
    uint64_t high;
};

static inline struct split_key split_key_of(uint64_t key)
{
    static _Thread_local uint32_t calls;
    return (struct split_key){(uint8_t)key, calls++, key >> 8};
}

static inline uint64_t split_number(struct split_key key)
{
    return key.high << 8 | key.low;
}

static inline bool same_split_key(struct split_key a, struct split_key b)
{
    return a.low == b.low && a.high == b.high;
}

/* Four keys at a time differ only in their second word. */
struct byte_key {
    uint8_t bytes[13];
};

static inline struct byte_key byte_key_of(uint64_t key)
{
    return (struct byte_key){
        {(uint8_t)(key >> 2), (uint8_t)(key >> 10), (uint8_t)(key >> 18), [12] = key % 4}};
}

static inline uint64_t byte_number(struct byte_key key)
{
    const uint8_t *bytes = key.bytes;
    return (uint64_t)(bytes[0] << 2 | bytes[1] << 10 | bytes[2] << 18 | bytes[12]);
}

struct large_key {
    uint64_t words[9];
};

static inline struct large_key large_key_of(uint64_t key)
{
    return (struct large_key){{[8] = key}};
}

static inline uint64_t large_number(struct large_key key)
{
    return key.words[8];
}

static inline bool same_large_key(struct large_key a, struct large_key b)
{
    return a.words[8] == b.words[8];
}

#endif
