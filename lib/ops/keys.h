/* Turns each form of key into a task that searches for it, and an entry back into its key. */
#ifndef TALLY_LIB_OPS_KEYS_H
#define TALLY_LIB_OPS_KEYS_H

#include "base/scratch.h"
#include "storage/string_key.h"
#include "table/table.h"

/* What a task points to, which must last as long as the task. */
struct key {
    const struct policy *policy;
    const void *data; /* the program's key, or for pointer_task(), the pointer */
    size_t length;    /* of a key that has a record */
    uint64_t words[TALLY_MOST_KEY_WORDS];
};

/* ---- `accept` functions. `sought` is a struct key. ---- */

static inline bool has_long_string(const uint64_t *slot, const void *sought)
{
    const struct key *key = sought;
    return slot_has_long_string(slot, key->data, key->length);
}

static inline bool has_matching_object(const uint64_t *slot, const void *sought)
{
    const struct key *key = sought;
    return key->policy->match(as_pointer(slot[1]), key->data, key->policy->context);
}

static inline bool has_pointer(const uint64_t *slot, const void *sought)
{
    return slot[1] == as_bits(((const struct key *)sought)->data);
}

/* ---- Tasks. The caller adds what its verb needs. ---- */

static ALWAYS_INLINE struct tally_task task_with(enum tally_verb verb, tally_kind kind,
                                                 struct tally_shape shape, struct key *key,
                                                 tally_accept_fn *accept)
{
    return (struct tally_task){
        verb,         kind, shape, key->words, .is_string = kind == TALLY_STR, .accept = accept,
        .sought = key};
}

static ALWAYS_INLINE struct tally_task integer_task(enum tally_verb verb, uint64_t integer,
                                                    struct key *key)
{
    key->words[0] = integer;
    return task_with(verb, TALLY_U64, PAIR_SHAPE, key, NULL);
}

static ALWAYS_INLINE struct tally_task short_string_task(enum tally_verb verb,
                                                         const tally_table *table,
                                                         const void *bytes, size_t length,
                                                         struct key *key)
{
    struct tally_task task = task_with(verb, TALLY_STR, STRING_SHAPE, key, NULL);
    task.tag_bit = tally_pack_string(bytes, length, table->seed, key->words);
    return task;
}

static inline bool string_is_refused(enum tally_verb verb, size_t length)
{
    return UNLIKELY(length > TALLY_MAX_KEY_LENGTH) && verb != TALLY_DO_GET &&
           verb != TALLY_DO_REMOVE;
}

/* A key that is too long is not read at all. No record has its length, so it matches nothing. */
static ALWAYS_INLINE uint64_t string_hash(const tally_table *table, const void *bytes,
                                          size_t length)
{
    return LIKELY(length <= TALLY_MAX_KEY_LENGTH)
               ? tally_hash_with(table->policy->secret, bytes, length)
               : 0;
}

static ALWAYS_INLINE struct tally_task long_string_task(enum tally_verb verb,
                                                        const tally_table *table, const void *bytes,
                                                        size_t length, struct key *key)
{
    struct tally_task task = task_with(verb, TALLY_STR, STRING_SHAPE, key, has_long_string);
    task.needs_record = true;
    key->data = bytes;
    key->length = length;
    key->words[0] = string_hash(table, bytes, length);
    return task;
}

static ALWAYS_INLINE struct tally_task string_task(enum tally_verb verb, const tally_table *table,
                                                   const void *bytes, size_t length,
                                                   struct key *key)
{
    return key_is_short(length) ? short_string_task(verb, table, bytes, length, key)
                                : long_string_task(verb, table, bytes, length, key);
}

static ALWAYS_INLINE struct tally_task object_task(enum tally_verb verb, const tally_table *table,
                                                   uint64_t hash, const void *data, struct key *key)
{
    key->policy = table->policy;
    key->data = data;
    key->words[0] = hash;
    return task_with(verb, TALLY_OBJ, PAIR_SHAPE, key, has_matching_object);
}

/* Finds the entry that holds this very pointer, without calling the program's `match`. */
static inline struct tally_task pointer_task(enum tally_verb verb, tally_kind kind, uint64_t hash,
                                             const void *pointer, struct key *key)
{
    key->data = pointer;
    key->words[0] = hash;
    return task_with(verb, kind, PAIR_SHAPE, key, has_pointer);
}

/* ---- Maps ---- */

static inline struct tally_string key_in_record(const struct key *key, const uint64_t *slot)
{
    return record_key(&key->policy->format, as_pointer(TALLY_LOAD(&slot[RECORD_WORD])));
}

static inline bool has_equal_key(const uint64_t *slot, const void *sought)
{
    const struct key *key = sought;
    const bool has_record = key->policy->format.form == FORM_RECORD_MAP;
    return key->policy->match(
        has_record ? key_in_record(key, slot).bytes : (const void *)(slot + 1), key->data, NULL);
}

/* For a map of records. It calls nothing of the program's. */
static inline bool has_same_bytes(const uint64_t *slot, const void *sought)
{
    const struct key *key = sought;
    const struct tally_string own = key_in_record(key, slot);
    return own.length == key->length &&
           (own.length == 0 || memcmp(own.bytes, key->data, own.length) == 0);
}

/* For a table of any form but objects. The caller fills in the key's words, its data and length. */
static ALWAYS_INLINE struct tally_task packed_task(enum tally_verb verb, const tally_table *table,
                                                   bool has_record, struct key *key)
{
    const struct slot_format *format = table_format(table);
    tally_accept_fn *accept = NULL;
    if (format->form == FORM_STRING)
        accept = has_record ? has_long_string : NULL;
    else if (form_is_hashed_by_program(format->form))
        accept = format_has_strings(format) ? has_same_bytes : has_equal_key;
    struct tally_task task = task_with(verb, table->kind, format->shape, key, accept);
    task.is_string = format->form == FORM_STRING;
    task.needs_record = has_record;
    key->policy = table->policy;
    return task;
}

/* Fills in a key from what a call on a map was given. Returns the `tag_bit` of its task. */
unsigned tally_map_key_fill(const tally_table *table, const void *data, struct key *key);

static ALWAYS_INLINE struct tally_task map_task(enum tally_verb verb, const tally_table *table,
                                                const void *data, struct key *key)
{
    const enum form form = table_format(table)->form;
    const unsigned tag_bit = tally_map_key_fill(table, data, key);
    struct tally_task task = packed_task(
        verb, table, form == FORM_RECORD_MAP || (form == FORM_STRING && !key_is_short(key->length)),
        key);
    task.tag_bit = tag_bit;
    return task;
}

/* ---- Any form ---- */

/* For an entry that a walk has copied, in the same read section. An object is sought by its address
 * and any other entry by its key, since a record may have been moved. */
static ALWAYS_INLINE struct tally_task entry_task(enum tally_verb verb, const tally_table *table,
                                                  struct entry entry, struct key *key)
{
    const struct slot_format *format = table_format(table);
    const struct record *record = entry_record(format->form, entry);
    if (format->form == FORM_OBJECT)
        return pointer_task(verb, TALLY_OBJ, entry.words[0], as_pointer(entry.words[1]), key);
    slot_copy_out(key->words, entry.words, format->shape.key_words);
    key->data = key->words + 1;
    if (record) {
        key->data = record_key(format, record).bytes;
        key->length = record_key(format, record).length;
    }
    struct tally_task task = packed_task(verb, table, record != NULL, key);
    task.tag_bit = task.is_string ? entry.tag & TALLY_TAG_OF_16_BYTES : 0;
    return task;
}

/* Copies the fields that the general path reads, one by one. Given a struct assignment, gcc builds
 * the task elsewhere and copies it 16 bytes at a time. Each of those loads spans fresh stores and
 * stalls, which doubles the time of the general path. */
static ALWAYS_INLINE void task_store(struct tally_task *to, struct tally_task task)
{
    to->verb = task.verb;
    to->kind = task.kind;
    to->shape = task.shape;
    to->key = task.key;
    to->is_string = task.is_string;
    to->tag_bit = task.tag_bit;
    to->accept = task.accept;
    to->sought = task.sought;
    to->needs_record = task.needs_record;
    to->value = task.value;
    to->out = task.out;
    to->function = task.function;
    to->context = task.context;
}

/* ---- From an entry to its key ---- */

/* A short string is stored packed, so a walk unpacks a copy for each visit. If the program has a
 * read section open around the walk, the copies must last until that ends. They then go in memory
 * from tally_scratch_alloc(). */
struct unpacker {
    uint64_t seed;
    char *scratch; /* room for the keys to come, or NULL if they need not outlast their visits */
};

/* Prepares to unpack these entries. Returns false for lack of memory. Otherwise unpacker_end() must
 * follow. */
bool tally_unpacker_begin(struct unpacker *unpacker, const tally_table *table,
                          const struct copies *copies);

/* `room`, of SHORT_KEY_ROOM bytes, is for a key that needs no scratch memory. */
static ALWAYS_INLINE struct tally_string unpacker_next(struct unpacker *unpacker,
                                                       struct entry entry, char *room)
{
    const struct tally_string key =
        string_unpack(entry, unpacker->seed, unpacker->scratch ? unpacker->scratch : room);
    if (unpacker->scratch && key_is_short(key.length))
        unpacker->scratch += key.length + 1;
    return key;
}

/* Where a key is put together, if it is nowhere in the table as the program knows it. */
union key_room {
    uint64_t words[TALLY_MOST_KEY_WORDS];
    struct {
        struct tally_string string;
        char short_key[SHORT_KEY_ROOM];
    };
};

/* The key of a map's entry, as a call on the map takes it. It is aligned to 8. */
static ALWAYS_INLINE const void *map_key_of(const struct slot_format *format,
                                            struct unpacker *unpacker, struct entry entry,
                                            union key_room *room)
{
    if (format->form == FORM_BYTES_MAP)
        return format->shape.key_words == 1
                   ? entry.words
                   : tally_unpack_bytes(entry.words, format->key_size, unpacker->seed, room->words);
    if (format->form == FORM_HASHED_MAP)
        return entry.words + 1;
    room->string = format->form == FORM_STRING
                       ? unpacker_next(unpacker, entry, room->short_key)
                       : record_key(format, as_pointer(TALLY_LOAD(&entry.words[RECORD_WORD])));
    return format_has_strings(format) ? (const void *)&room->string : room->string.bytes;
}

static inline void unpacker_end(const struct unpacker *unpacker)
{
    if (unpacker->scratch)
        scratch_unpin();
}

#endif
