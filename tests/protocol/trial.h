/* A trial is one table's life, with every call on it recorded and judged at the end. A process runs
 * one at a time.
 *
 * A walk counts as a lookup of every key. Its history is then linearizable only if it visited each
 * key that was present throughout, with a value that the key had during the walk. */
#ifndef TALLY_TESTS_TRIAL_H
#define TALLY_TESTS_TRIAL_H

#include "hashes.h"

struct setting {
    enum subject_kind kind;
    enum hashing hashing;
    bool owning; /* the table has a release function, and callers borrow what they find */
    bool busy;   /* threads have their own counters, so calls begin with an attempt */
    uint32_t keys;
    size_t capacity;
    size_t max_entries;
    uint64_t seed;
};

enum verb {
    END_OF_SCRIPT,
    /* These only read. */
    GET,
    ACQUIRE,
    GET_MANY, /* the key and the next two */
    WALK,
    LOOP,
    PICK_AT_RANDOM,
    /* These write one key, or in a batch the key and the next two. */
    ADD,
    PUT,
    PUT_MANY,
    INCREMENT, /* these two are puts in a table of objects, an owning one or a limited one */
    INCREMENT_MANY,
    UPDATE_KEEPING,
    UPDATE_STORING,
    UPDATE_REMOVING,
    REMOVE,
    STEAL,
    REMOVE_EXACT, /* a get, then a remove of only that value */
    REMOVE_IF,
    /* These take no key. */
    CLEAR,   /* judged as one removal of each key, so no other thread may be adding */
    RESERVE, /* for `argument` entries */
    BARRIER,
    VERBS
};

struct order {
    enum verb verb;
    uint32_t argument;
};

/* `label` is printed if the trial fails, and is read only then. */
void trial_begin(struct setting setting, const char *label);

tally_table *trial_table(void);

/* If the setting is busy, earns counters for the calling thread and all that are older. */
void trial_warm_up(unsigned thread, void *unused);

/* Each thread passes a number of its own, below HISTORY_THREADS. */
void trial_do(unsigned thread, struct order order);

/* A role for an actor: an array of orders that ends with END_OF_SCRIPT. */
void trial_follow(unsigned thread, void *script);

/* Fails unless the history is linearizable and within max_entries, the count is exact, and the
 * table released each value that it owned exactly once. Returns a digest of the history. */
uint64_t trial_end(void);

#endif
