/* Steps and measurements that several of the table's suites share. */
#ifndef TALLY_TESTS_FIXTURES_H
#define TALLY_TESTS_FIXTURES_H

#include "heap.h"
#include "subject.h"
#include "suite.h"
#include "workers.h"

#include <stdatomic.h>

#define LENGTH(array) (sizeof(array) / sizeof *(array))

enum { KIB = 1 << 10, MIB = 1 << 20 };

/* Divides the amount of work, since ThreadSanitizer makes each call some 25 times slower. */
#ifdef __SANITIZE_THREAD__
enum { LIGHTEN = 5 };
#else
enum { LIGHTEN = 1 };
#endif

/* ---- Tables in which each key's value is the key ---- */

/* An empty table where each value weighs as many bytes as it says. */
struct subject weighed(int kind, tally_options options);

/* A table of the keys below `count`. `kind` is an int, as Check's loop variable is. */
struct subject filled(int kind, tally_options options, uint64_t count);

/* Each requires the same of every key from `first` up to, and without, `end`. */
void add_range(struct subject subject, uint64_t first, uint64_t end);
void remove_range(struct subject subject, uint64_t first, uint64_t end);
void require_range(struct subject subject, uint64_t first, uint64_t end);

/* Adds keys from `first` on until one is refused as TALLY_FULL, and returns that key. */
uint64_t add_until_full(struct subject subject, uint64_t first);

/* `keys`, or as many as it is reasonable to put in the one chain of a constant hash. */
uint64_t keys_for(int kind, uint64_t keys);

/* Takes a table past the point where the calling thread gets the fast paths. */
void make_busy(struct subject subject);

/* Frees the table and waits for its releases. */
void finish(struct subject subject);

/* ---- Functions to pass in ---- */

tally_action increment(bool found, uint64_t *value, void *unused);
tally_action store_given(bool found, uint64_t *value, void *given);
tally_action remove_found(bool found, uint64_t *value, void *unused);
bool always(uint64_t key, uint64_t value, void *unused);
bool grant(void *object, void *unused);
void count_release(void *object, void *atomic_count); /* of uint64_t */

bool note_first(uint64_t key, uint64_t value, void *first);           /* and stops the walk */
bool delete_what_is_met(uint64_t key, uint64_t value, void *subject); /* which must be there */
bool require_in(uint64_t key, uint64_t value, void *subject);         /* with that value */

/* The keys that a walk has met. Freed with free(). */
struct visits {
    uint64_t keys, total;
    bool seen[];
};

struct visits *visits_new(uint64_t keys);

/* Fails on a key's second visit. */
bool note_visit(uint64_t key, uint64_t value, void *visits);
void require_visited(const struct visits *visits, uint64_t first, uint64_t end);

/* ---- Measurements ---- */

/* The figures as they are now; the bucket summary may be missing. */
tally_statistics figures(const tally_table *table);

/* The figures once resizes have ended. No other thread may be writing. */
tally_statistics settled(const tally_table *table);

tally_outcomes outcomes_of(struct subject subject);

/* No use of a table with a sound hash may leave a chain longer than this. */
enum { CHAIN_BOUND = 45 };

/* The most that a small table keeps of the arrays that it has outgrown. */
enum { OUTGROWN_BYTES = 32 * KIB };

/* Once resizes have ended. */
double longest_chain(struct subject subject);

size_t resident_bytes(void);

/* The same, once malloc has given back the free pages that it was keeping. */
size_t trimmed_resident_bytes(void);

static inline void *pointer_of(uint64_t bits)
{
    return (void *)(uintptr_t)bits; /* NOLINT(performance-no-int-to-ptr) */
}

#endif
