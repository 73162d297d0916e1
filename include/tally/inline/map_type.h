/* What the library and the inlined calls know of a map, a set or a map of strings.
 *
 * The library knows only sizes. It takes a key by its address, and a value by the address of a
 * buffer of whole 64-bit words. It aligns both to 8, so each is copied to a variable of its own
 * type before the program sees it. A set is a map whose values have no bytes, and the key of a map
 * of strings is a struct tally_string. */
#ifndef TALLY_INLINE_MAP_TYPE_H
#define TALLY_INLINE_MAP_TYPE_H

#include <tally/inline/attempt.h>
#include <tally/loop.h>

TALLY_INLINE_BEGIN

enum tally_map_keys {
    TALLY_HASHED_KEYS, /* with the program's own `hash` and `equal` */
    TALLY_BYTE_KEYS,   /* with ready-made functions, so keys are equal if their bytes are */
    TALLY_STRING_KEYS
};

typedef struct tally_map_type {
    enum tally_map_keys keys;
    size_t key_size, value_size;
    tally_hash_fn *hash; /* these two are NULL for strings */
    tally_match_fn *equal;
} tally_map_type;

typedef bool tally_map_pick_fn(const void *key, const void *value, void *context);

TALLY_API tally_table *tally_map_new_at(const tally_map_type *type, const tally_options *options,
                                        size_t options_size, const char *function, const char *file,
                                        int line);
TALLY_API bool tally_map_get(const tally_table *table, const void *key, void *value);
TALLY_API tally_status tally_map_add(tally_table *table, const void *key, const void *value,
                                     void *existing);
TALLY_API tally_status tally_map_put(tally_table *table, const void *key, const void *value,
                                     void *previous);
TALLY_API bool tally_map_remove(tally_table *table, const void *key, void *previous);

/* It takes a key, or with NULL for that, the first of the key's words. Were the library's layout
 * another, such a hint would just be lost. */
TALLY_API void tally_map_prefetch(const tally_table *table, const void *key, uint64_t word);

/* These three show their function each value in the buffer `room`. */
TALLY_API tally_status tally_map_update(tally_table *table, const void *key, void *room,
                                        tally_update_fn *function, void *context);
TALLY_API tally_status tally_map_scan(const tally_table *table, tally_cursor *cursor, void *room,
                                      tally_map_pick_fn *visit, void *context);
TALLY_API tally_status tally_map_remove_if(tally_table *table, void *room, tally_map_pick_fn *pick,
                                           void *context, size_t *removed);

/* Copies the next entry of a loop over a map that does not fit its slots. False at the end. */
TALLY_API bool tally_map_next(tally_loop *loop, void *key, void *value);

/* For an attempt on a long string, since only the library can hash one or read its record. The
 * second is a tally_accept_fn, which seeks a struct tally_string. */
TALLY_API uint64_t tally_inline_hash_string(const tally_table *table, struct tally_string string);
TALLY_API bool tally_inline_has_string(const uint64_t *slot, const void *sought);

/* ---- Slots ----
 *
 *   a key with ready-made functions    | key, masked | value |
 *   a string                           | two words   | value |   see hash.h
 *   any other key                      | hash | key  | value |
 *   a large key or value               | hash | record |         which only the library reads */

#define TALLY_MAP_FITS_SLOTS(key_size, value_size) \
    ((key_size) <= 8 * (TALLY_MOST_KEY_WORDS - 1) && (value_size) <= 8 * TALLY_MOST_VALUE_WORDS)

/* For a map that fits its slots, like all that follows. */
TALLY_INLINE struct tally_shape tally_map_shape(tally_map_type type)
{
    const unsigned key_words = (type.keys == TALLY_HASHED_KEYS) + (unsigned)(type.key_size + 7) / 8;
    struct tally_shape shape = {key_words, key_words + (unsigned)(type.value_size + 7) / 8};
    return shape;
}

/* Whether the key is all in its slot. */
TALLY_INLINE bool tally_map_key_is_short(tally_map_type type, const void *key)
{
    return type.keys != TALLY_STRING_KEYS ||
           ((const struct tally_string *)key)->length <= TALLY_LONGEST_SHORT_KEY;
}

/* Writes the words that a slot holds for such a key. Returns the `tag_bit` of its task. */
TALLY_INLINE unsigned tally_map_pack(tally_map_type type, const void *key, uint64_t seed,
                                     uint64_t *words)
{
    const struct tally_string *string = (const struct tally_string *)key;
    if (type.keys == TALLY_STRING_KEYS)
        return tally_pack_string(string->bytes, string->length, seed, words);
    if (type.keys == TALLY_BYTE_KEYS) {
        tally_pack_bytes(key, type.key_size, seed, words);
    } else {
        words[0] = type.hash(key, NULL);
        tally_copy_to_words(words + 1, key, type.key_size);
    }
    return 0;
}

TALLY_INLINE uint64_t tally_map_first_word(tally_map_type type, const void *key, uint64_t seed)
{
    uint64_t words[TALLY_MOST_KEY_WORDS];
    tally_map_pack(type, key, seed, words);
    return words[0];
}

/* A task whose key's words are packed already. */
TALLY_INLINE struct tally_task tally_map_task_for(enum tally_verb verb, tally_map_type type,
                                                  tally_accept_fn *accept, const void *key,
                                                  const uint64_t *words, void *value, void *out)
{
    struct tally_shape shape = tally_map_shape(type);
    struct tally_task task = tally_task_of(verb, TALLY_MAP_KIND, shape.key_words,
                                           shape.words - shape.key_words, words, value, out);
    task.is_string = type.keys == TALLY_STRING_KEYS;
    task.accept = type.keys == TALLY_HASHED_KEYS ? accept : NULL;
    task.sought = key;
    return task;
}

/* `words` is room for the key, which must last as long as the task. */
TALLY_INLINE struct tally_task tally_map_task_of(enum tally_verb verb, const tally_table *table,
                                                 tally_map_type type, tally_accept_fn *accept,
                                                 const void *key, uint64_t *words, void *value,
                                                 void *out)
{
    const unsigned tag_bit = tally_map_pack(type, key, tally_front_of(table)->seed, words);
    struct tally_task task = tally_map_task_for(verb, type, accept, key, words, value, out);
    task.tag_bit = tag_bit;
    return task;
}

/* The same for a string that is not short. */
TALLY_INLINE struct tally_task tally_map_long_task_of(enum tally_verb verb,
                                                      const tally_table *table, tally_map_type type,
                                                      const void *key, uint64_t *words, void *value,
                                                      void *out)
{
    /* A copy, so that the program's can stay in registers when it is short. */
    const void *string = tally_copy(words + 2, key, sizeof(struct tally_string));
    struct tally_task task = tally_map_task_for(verb, type, NULL, string, words, value, out);
    words[0] = tally_inline_hash_string(table, *(const struct tally_string *)key);
    task.accept = tally_inline_has_string;
    task.needs_record = true;
    return task;
}

/* The key for the library, after an attempt that gave up. It is a copy, in `room`, so that the
 * program's can stay in registers. */
TALLY_INLINE const void *tally_map_key_again(const tally_table *table, tally_map_type type,
                                             const void *key, const uint64_t *words, uint64_t *room)
{
    if (type.keys == TALLY_BYTE_KEYS)
        return tally_unpack_bytes(words, type.key_size, tally_front_of(table)->seed, room);
    tally_copy_to_words(room, key, type.key_size);
    return room;
}

/* Copies a key for the program's `hash` or `equal`, to room for whole words. `is_padded` says that
 * `key` has such room too.
 *
 * Hashes and memcmp() read an odd number of bytes with a last load that overlaps the one before. If
 * that load spanned two fresh stores it would wait for every earlier instruction, and so for the
 * cache misses of the calls before. The last two words are therefore written with one store. */
TALLY_INLINE void tally_map_copy_key(void *to, const void *key, size_t size, bool is_padded)
{
    typedef uint64_t pair __attribute__((vector_size(16)));
    const size_t readable = is_padded ? (size + 7) / 8 * 8 : size;
    if (size <= 8 || size % 4 == 0) {
        tally_copy(to, key, readable);
        return;
    }
    const size_t front = size / 8 * 8 - 8;
    uint64_t last[2];
    tally_copy(to, key, front);
    tally_copy_to_words(last, (const char *)key + front, readable - front);
    const pair both = {last[0], last[1]};
    __builtin_memcpy((char *)to + front, &both, sizeof both);
}

TALLY_INLINE_END

#endif
