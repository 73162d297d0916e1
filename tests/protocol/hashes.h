/* Hashes that a test chooses, and with them the chains and tags of its keys. */
#ifndef TALLY_TESTS_HASHES_H
#define TALLY_TESTS_HASHES_H

#include "subject.h"

enum { TRIAL_KEYS = 64 };

enum hashing {
    GOOD_HASH,     /* the library's own */
    IDENTITY_HASH, /* one chain, many tags */
    CONSTANT_HASH, /* one chain, one tag, and for some short strings and byte keys one first word */
    ORDERED_HASH,  /* of n chains, the first has the first n-th of the keys, and so on */
    HASHINGS
};

/* For the tables of this kind with a fixed seed that are made from now on. Unless it is GOOD_HASH,
 * each must then be given the seed that the second call returns. */
void hashes_choose(enum subject_kind kind, enum hashing hashing);
uint64_t hashes_seed(enum hashing hashing);

#endif
