/* From each form of key to the task that seeks it, and from an entry back to its key. */
#ifndef TALLY_LIB_OPS_KEYS_H
#define TALLY_LIB_OPS_KEYS_H

#include "base/loans.h"
#include "storage/string_key.h"
#include "table/table.h"

/* What a task points to, which must last as long as the task. */
struct key {
    const struct policy *policy;
    const void *data; /* the program's key; for an exact one, the entry's second word */
    size_t length;    /* of a long string */
    uint64_t words[TALLY_MOST_KEY_WORDS];
};

/* ---- The tests that a slot with the right first word must pass. `sought` is a struct key. ---- */

static inline bool has_long_string(const uint64_t *slot, const void *sought)
{
    const struct key *key = sought;
    const struct record *record = entry_record(FORM_STRING, (struct entry){slot, 0});
    return record && long_key_length(record) == key->length &&
           memcmp(record->key, key->data, key->length) == 0;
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
    return (struct tally_task){verb, kind, shape, key->words, .accept = accept, .sought = key};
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

/* A key that is too long is not read at all. No record has its length, so it matches nothing. */
static ALWAYS_INLINE struct tally_task long_string_task(enum tally_verb verb,
                                                        const tally_table *table, const void *bytes,
                                                        size_t length, struct key *key)
{
    struct tally_task task = task_with(verb, TALLY_STR, STRING_SHAPE, key, has_long_string);
    task.needs_record = true;
    key->data = bytes;
    key->length = length;
    key->words[0] = LIKELY(length <= TALLY_MAX_KEY_LENGTH)
                        ? tally_hash_with(table->policy->secret, bytes, length)
                        : 0;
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

/* For just this object, or this record of a map. It calls nothing of the program's. */
static inline struct tally_task pointer_task(enum tally_verb verb, tally_kind kind, uint64_t hash,
                                             const void *pointer, struct key *key)
{
    key->data = pointer;
    key->words[0] = hash;
    return task_with(verb, kind, PAIR_SHAPE, key, has_pointer);
}

/* The table must be a map. */
struct tally_task tally_map_task(enum tally_verb verb, const tally_table *table, const void *data,
                                 struct key *key);

/* For an entry that a walk has copied, in the same read section. An object is sought by its address
 * and any other entry by its key, since a record may have been moved. */
struct tally_task tally_entry_task(enum tally_verb verb, const tally_table *table,
                                   struct entry entry, struct key *key);

/* ---- Back again ---- */

/* The key of a map's entry. It is aligned to 8, and may have been written to `room`. */
const void *tally_map_key_of(const tally_table *table, const uint64_t *entry,
                             uint64_t room[TALLY_MOST_KEY_WORDS]);

/* A short string is nowhere in the table as a string, so it is spelled out for each visit. Inside a
 * read section of the program's own, the copy must last as long as that, and so is a loan. */
struct speller {
    uint64_t seed;
    char *loan; /* room for the keys to come, or NULL if they need not outlast their visits */
};

/* Prepares to spell these entries. False for lack of memory; otherwise speller_end() must follow.
 */
bool tally_speller_begin(struct speller *speller, const tally_table *table,
                         const struct copies *copies);

/* `room`, of SHORT_KEY_ROOM bytes, is for a key that needs no loan. */
static ALWAYS_INLINE struct string speller_next(struct speller *speller, struct entry entry,
                                                char *room)
{
    const struct string key =
        string_unpack(entry, speller->seed, speller->loan ? speller->loan : room);
    if (speller->loan && key_is_short(key.length))
        speller->loan += key.length + 1;
    return key;
}

static inline void speller_end(const struct speller *speller)
{
    if (speller->loan)
        loans_release();
}

#endif
