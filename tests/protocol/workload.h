/* What the two random tests do to their tables, and for how long. */
#ifndef TALLY_TESTS_WORKLOAD_H
#define TALLY_TESTS_WORKLOAD_H

#include "trial.h"

/* Every combination of kind, hashing, owning and busy has a number below SETTINGS. Maps and sets
 * own nothing, so they have half as many each. */
enum {
    OWNING_KINDS = SUBJECT_KINDS,
    SETTINGS = ((int)ALL_KINDS + OWNING_KINDS) * HASHINGS * 2,
};

struct setting random_setting(uint64_t *random, uint64_t number);

/* Adds most of the keys. */
void fill_at_random(uint64_t *random, uint32_t keys);

/* Any call on a key, or a walk. */
struct order random_order(uint64_t *random, uint32_t keys);

/* A reservation that makes a table of a few keys grow, or lets it shrink. */
struct order random_resize(uint64_t *random);

/* Calls `round` with the numbers from 0: `usual` of them, or in a soak as many as there is time
 * for. Each has a seed that depends only on its number and on test_seed(). */
void run_rounds(uint64_t usual, void (*round)(uint64_t number, uint64_t seed, const char *label));

#endif
