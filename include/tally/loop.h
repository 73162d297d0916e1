/* What the for_each loops are made of. Programs use only the loops: see tally_u64_for_each(). */
#ifndef TALLY_LOOP_H
#define TALLY_LOOP_H

#include <tally/table.h>

/* A loop visits copies of entries. Those may be stale once `*epoch + *changes` is no longer `sum`,
 * and the library must then check them. The epoch advances when memory is waiting to be freed, and
 * `changes` when, for example, this thread writes to the table. */
typedef struct tally_loop_stamp {
    const uint64_t *epoch, *changes;
    uint64_t sum;
} tally_loop_stamp;

typedef struct tally_loop {
    tally_loop_stamp stamp;
    uint64_t opaque[1136];
} tally_loop;

/* Entries that are ready to be visited. One of an integer table is two words: its key and its
 * value. One of an object table is its hash and its object. One of a string table is three words:
 * its key, its length and its value. One of a map is its hash if it has functions of its own, then
 * its key and its value, each padded to whole words. A map with very large entries has no spans,
 * and uses tally_map_next(). */
typedef struct tally_loop_span {
    const uint64_t *next, *end;
} tally_loop_span;

/* Returns `loop`. Once it has begun it must be ended, however far it has got. */
TALLY_API tally_loop *tally_loop_begin(tally_loop *loop, const tally_table *table, tally_kind kind);
TALLY_API void tally_loop_end(tally_loop *loop);

/* The entries after those of the last span that come before `reached`. None only at the end. */
TALLY_API tally_loop_span tally_loop_refill(tally_loop *loop, const uint64_t *reached);

/* What a loop keeps in registers. */
typedef struct tally_loop_place {
    tally_loop_span span;
    tally_loop_stamp stamp;
} tally_loop_place;

#ifdef __cplusplus
#define TALLY_LOOP_NULL nullptr
#else
#define TALLY_LOOP_NULL NULL
#endif

#define TALLY_LOOP_FN static inline __attribute__((unused, always_inline))

TALLY_LOOP_FN tally_loop_place tally_loop_start(const tally_loop *loop)
{
    const tally_loop_place place = {{TALLY_LOOP_NULL, TALLY_LOOP_NULL}, loop->stamp};
    return place;
}

/* Sets *entry to the next, which has so many words. */
TALLY_LOOP_FN bool tally_loop_next(tally_loop *loop, tally_loop_place *place, size_t words,
                                   const uint64_t **entry)
{
    if (__builtin_expect(place->span.next == place->span.end, 0) ||
        __builtin_expect(__atomic_load_n(place->stamp.epoch, __ATOMIC_RELAXED) +
                                 *place->stamp.changes !=
                             place->stamp.sum,
                         0)) {
        place->span = tally_loop_refill(loop, place->span.next);
        place->stamp = loop->stamp;
        if (place->span.next == place->span.end)
            return false;
    }
    *entry = place->span.next;
    place->span.next += words;
    return true;
}

/* `second` is the address of a value, or of a pointer of any type. */
TALLY_LOOP_FN bool tally_loop_next_pair(tally_loop *loop, tally_loop_place *place, uint64_t *first,
                                        void *second)
{
    const uint64_t *entry;
    if (!tally_loop_next(loop, place, 2, &entry))
        return false;
    *first = entry[0];
    __builtin_memcpy(second, &entry[1], sizeof entry[1]);
    return true;
}

TALLY_LOOP_FN bool tally_loop_next_string(tally_loop *loop, tally_loop_place *place,
                                          const char **key, size_t *length, uint64_t *value)
{
    const uint64_t *entry;
    if (!tally_loop_next(loop, place, 3, &entry))
        return false;
    __builtin_memcpy(key, &entry[0], sizeof entry[0]);
    *length = entry[1];
    *value = entry[2];
    return true;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are declarations and parts of names.
 *
 * C declares variables of only one type in a `for`, so a loop is a nest of them. All but the
 * innermost run once, which is how a `break` gets out. Their names come from one of the loop's own
 * variables, so loops that nest shadow nothing. The table's expression comes before the state, so
 * that if it throws there is nothing to clean up. */
#define TALLY_LOOP_WITH(name, declaration) \
    for (declaration; tally_once_##name; tally_once_##name = TALLY_LOOP_NULL)

#define TALLY_LOOP(name, table, kind)                                                              \
    for (const tally_table *tally_over_##name = (table), **tally_once_##name = &tally_over_##name; \
         tally_once_##name; tally_once_##name = TALLY_LOOP_NULL)                                   \
        TALLY_LOOP_WITH(name,                                                                      \
                        tally_loop tally_state_##name __attribute__((cleanup(tally_loop_end))))    \
    TALLY_LOOP_WITH(name, tally_loop_place tally_place_##name = tally_loop_start(                  \
                              tally_loop_begin(&tally_state_##name, tally_over_##name, kind)))

#define TALLY_LOOP_OVER_OBJECTS(table, object_type, object, hash) \
    TALLY_LOOP(object, table, TALLY_OBJ)                          \
    TALLY_LOOP_WITH(object, uint64_t hash = 0)                    \
    for (object_type *object = TALLY_LOOP_NULL;                   \
         tally_loop_next_pair(&tally_state_##object, &tally_place_##object, &hash, &object);)
/* NOLINTEND(bugprone-macro-parentheses) */

#endif
