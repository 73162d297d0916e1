/* One face for every kind of table, so that a test is written once and looped over the kinds.
 *
 * Keys are below 2^24 and values below 2^39. A string table spells the key out, at various lengths.
 * An object table stores key and value together as the bits of a pointer that is never followed;
 * subject_value_of() recovers the value from what a release, acquire or size function is given. */
#ifndef TALLY_TESTS_SUBJECT_H
#define TALLY_TESTS_SUBJECT_H

#include <tally/tally.h>

enum subject_kind {
    INTEGERS,
    STRINGS,
    OBJECTS,
    OBJECTS_IDENTITY_HASH,
    OBJECTS_CONSTANT_HASH, /* one chain, so keep it to a few thousand keys */
    SUBJECT_KINDS,
    KEY_KINDS = OBJECTS + 1, /* a loop that stops here has each kind of key once */
    /* Apart, since they take none of the options' functions and have only some of the calls. Those
       that map.h lacks are made of the nearest, but for increment, remove_exact and random. */
    MAPS = SUBJECT_KINDS, /* with functions of its own */
    BYTE_MAPS,            /* with the ready-made ones */
    LARGE_MAPS,           /* whose entries have records */
    STRING_MAPS,
    WIDE_STRING_MAPS,  /* whose slots are too wide for a walk to copy their values */
    LARGE_STRING_MAPS, /* whose entries have records */
    /* A key's value is the key, whatever was stored. They have no update, and a put is an add. */
    SETS, /* of integers */
    BYTE_SETS,
    HASHED_SETS,
    LARGE_SETS,
    ALL_KINDS,
    KINDS_WITH_VALUES = SETS,
    MAP_KINDS = SETS - MAPS,
};

struct subject {
    tally_table *table;
    enum subject_kind kind;
};

/* Supplies `hash` and `match` itself. The table is NULL if it could not be made. */
struct subject subject_new(enum subject_kind kind, tally_options options);

uint64_t subject_value_of(enum subject_kind kind, const void *object);

/* The memory that the table takes for this key outside its slot. */
size_t subject_record_bytes(enum subject_kind kind, uint64_t key);

bool subject_get(struct subject subject, uint64_t key, uint64_t *value);
bool subject_acquire(struct subject subject, uint64_t key, uint64_t *value);
tally_status subject_add(struct subject subject, uint64_t key, uint64_t value, uint64_t *existing);
tally_status subject_put(struct subject subject, uint64_t key, uint64_t value, uint64_t *previous);
tally_status subject_update(struct subject subject, uint64_t key, tally_update_fn *function,
                            void *context);
bool subject_remove(struct subject subject, uint64_t key, uint64_t *previous);
bool subject_steal(struct subject subject, uint64_t key, uint64_t *previous);
bool subject_remove_exact(struct subject subject, uint64_t key, uint64_t value);

/* Only for the kinds below OBJECTS, like subject_increment_many(). */
tally_status subject_increment(struct subject subject, uint64_t key, int64_t amount,
                               uint64_t *result);
void subject_prefetch(struct subject subject, uint64_t key);

/* The most keys for subject_get_many(), except in a set or in a map that is not of strings. */
enum { SUBJECT_BATCH = 64 };
size_t subject_get_many(struct subject subject, const uint64_t *keys, size_t count,
                        uint64_t *values, bool *found);

typedef tally_action nth_update_fn(bool found, uint64_t *value, size_t index, void *context);

/* Only for the kinds from MAPS to LARGE_MAPS. */
tally_status subject_update_many(struct subject subject, const uint64_t *keys, size_t count,
                                 nth_update_fn *function, void *context, size_t *done);

/* Only for sets. */
tally_status subject_add_many(struct subject subject, const uint64_t *keys, size_t count,
                              bool *added, size_t *done);

/* Objects and maps of strings have no batch of writes, and are given the puts one by one. */
tally_status subject_put_many(struct subject subject, const uint64_t *keys, const uint64_t *values,
                              size_t count, size_t *done);
tally_status subject_increment_many(struct subject subject, const uint64_t *keys,
                                    const int64_t *amounts, size_t count, size_t *done);

/* A for_each loop, which breaks when `visit` returns false. */
void subject_loop(struct subject subject, tally_u64_visit_fn *visit, void *context);
tally_status subject_each(struct subject subject, tally_u64_visit_fn *visit, void *context);
tally_status subject_scan(struct subject subject, tally_cursor *cursor, tally_u64_visit_fn *visit,
                          void *context);
tally_status subject_remove_if(struct subject subject, tally_u64_visit_fn *pick, void *context,
                               size_t *removed);
bool subject_random(struct subject subject, uint64_t *key, uint64_t *value);

#endif
