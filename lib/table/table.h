/* The table's header. */
#ifndef TALLY_LIB_TABLE_TABLE_H
#define TALLY_LIB_TABLE_TABLE_H

#include "base/misuse.h"
#include "rcu/backlog.h"
#include "rcu/thread.h"
#include "storage/array.h"
#include "storage/entry.h"
#include "table/counters.h"

struct profile;

/* What the options add to a table. Tables with no such options share one constant policy for each
 * kind, which keeps them small. */
struct policy {
    struct slot_format format;
    const struct secret *secret;
    tally_hash_fn *hash;
    tally_match_fn *match;
    tally_release_fn *release;
    tally_acquire_fn *acquire;
    tally_size_fn *size;
    void *context;
    struct budget *budget; /* NULL without limits */
    const char *name;      /* NULL without one */
    /* Calls into inspect/registry.h, which is in a higher layer. */
    void (*enlist)(struct profile *profile); /* puts a table that is now tracked in the reports */
    void (*drop_weight)(struct profile *profile); /* just before a sample gives up its weight */
    size_t bytes; /* of the allocation that holds all this; 0 for the shared policy */
};

struct tally_table {
    _Atomic(struct array *) array;
    uint64_t seed;
    const struct policy *policy;
    uint8_t kind;
    _Atomic bool resizing; /* the resize lock, held from a resize's start to its end */
    _Atomic uint8_t flags;
    _Atomic uint32_t sweeps; /* see ops/watch.h */
    struct counters counters;
    _Atomic(struct backlog *) backlog; /* NULL until it first retires something */

    uint64_t created; /* nanoseconds, and unique, so it is also the table's id */
    /* The name of the function that made the table. To keep the header small, a tracked table
     * stores its profile here instead, and the profile has a copy of the name: see profile.h. */
    _Atomic(const void *) function_or_profile;
    const char *file; /* where it was made, with `line` */
    int line;
    _Atomic uint32_t floor;                 /* the size that `capacity` asks for, in heads */
    _Atomic(struct work_item *) compaction; /* or NULL: see resize/compaction.c */
};

_Static_assert(offsetof(tally_table, array) == offsetof(struct tally_front, array) &&
                   offsetof(tally_table, seed) == offsetof(struct tally_front, seed) &&
                   offsetof(tally_table, sweeps) == offsetof(struct tally_front, sweeps) &&
                   offsetof(tally_table, counters) == offsetof(struct tally_front, directory),
               "inlined calls read it");

/* Bits of `flags`, besides ADDING_A_STRIPE: see resize/background.h and profile.h. */
enum { KNOWN_TO_HELPER = 2, CLOSED_TO_HELPER = 4, GETTING_A_PROFILE = 8, HAS_A_PROFILE = 16 };

_Static_assert(sizeof(struct tally_table) <= 248, "with malloc's header, an empty table takes 256");

static inline struct array *table_array(const tally_table *table)
{
    return atomic_load_explicit(&table->array, memory_order_acquire);
}

/* In a read section: the array that the table is moving to, or else its own. */
static inline const struct array *table_newest_array(const tally_table *table)
{
    const struct array *array = table_array(table);
    const struct array *successor = array_successor(array);
    return successor ? successor : array;
}

static inline const struct slot_format *table_format(const tally_table *table)
{
    return &table->policy->format;
}

static inline struct budget *table_budget(const tally_table *table)
{
    return table->policy->budget;
}

/* Casts away `const`, for a lookup that must count itself. No caller can see that through
 * `const`. */
static inline tally_table *table_to_count(const tally_table *table)
{
    return as_pointer(as_bits(table));
}

/* The census to show the program. The upper bound can count both an entry and the one that replaced
 * it, so a limited table gives the lower bound instead, which never exceeds the limit. */
static inline struct census table_census(const tally_table *table)
{
    struct census census = tally_counters_census(&table->counters);
    if (table_budget(table))
        census.removes = census.adds - census_least(census);
    return census;
}

/* A random number. It writes only to thread-local memory, and repeats from run to run if the seed
 * is fixed. */
static inline uint64_t table_draw(const tally_table *table)
{
    return tally_mix(++tally_self.draws, ~table->seed);
}

/* What max_bytes is charged for the table itself. */
static inline uint64_t table_charged_bytes(const tally_table *table)
{
    return sizeof *table + table->policy->bytes;
}

/* The stripe that a thread counts in, given its own or NULL. */
static inline const struct stripe *table_stripe(const tally_table *table, const struct stripe *own)
{
    return own ? own : &table->counters.shared;
}

/* Whether entries can own memory outside their slots, which statistics call "literals". */
static inline bool table_has_literals(const tally_table *table)
{
    return form_has_records(table_format(table)->form) || table->policy->size;
}

/* The bytes of its records, and those that `size` gives for its values. */
uint64_t tally_table_literal_bytes(const tally_table *table);

/* How many of its entries own memory outside their slots. */
uint64_t tally_table_literals(const tally_table *table, uint64_t entries);

/* Gives a table its first array, unless another thread just has. */
tally_status tally_table_first_array(tally_table *table, uint64_t size);

static inline void table_check_kind(const tally_table *table, tally_kind kind, const char *name)
{
    if (UNLIKELY(table->kind != kind))
        tally_misuse_of_kind(name, (tally_kind)table->kind);
}

/* Gives the thread with this number its own stripe of counters, unless that would take memory that
 * is not there, or waiting. */
void tally_table_add_stripe(tally_table *table, uint32_t number, enum access access);

/* For a thread with no stripe that is about to add an entry. If no thread has one yet, it gets one
 * at once, so that even a small table's calls are inlined. Returns that stripe, or NULL. */
struct stripe *tally_table_first_stripe(tally_table *table);

/* For a call whose thread was not found in the table's directory. Checks the thread, and returns
 * its own stripe if it has one by now. */
struct stripe *tally_table_admit(const tally_table *table, enum access access, const char *name);

#endif
