#include "hashes.h"

#include "suite.h"
#include "table/table.h"

static enum hashing chosen;

/* The word that the library makes of each key, learned by looking the key up. */
static struct {
    enum subject_kind kind;
    bool known;
    uint64_t of_key[TRIAL_KEYS];
    uint64_t *learning;
} words;

uint64_t tally_test_hash(uint64_t word)
{
    if (words.learning)
        *words.learning = word;
    uint64_t key = 0;
    while (key < TRIAL_KEYS - 1 && words.of_key[key] != word)
        key++;
    if (chosen == ORDERED_HASH)
        return key * (UINT64_MAX / TRIAL_KEYS + 1) + key;
    return chosen == IDENTITY_HASH ? key : 42;
}

static void learn_words(enum subject_kind kind)
{
    if (words.known && words.kind == kind)
        return;
    const struct subject subject = subject_new(kind, (tally_options){.seed = 1});
    require(subject.table);
    subject.table->seed = TEST_HASH_SEED;
    for (uint64_t key = 0; key < TRIAL_KEYS; key++) {
        words.learning = &words.of_key[key];
        subject_get(subject, key, NULL);
    }
    tally_free(subject.table);
    words.learning = NULL;
    words.kind = kind;
    words.known = true;
}

void hashes_choose(enum subject_kind kind, enum hashing hashing)
{
    chosen = hashing;
    learn_words(kind);
}

/* With no mask, keys that begin alike share a first word, and only the others tell them apart. */
uint64_t hashes_seed(enum hashing hashing)
{
    return hashing == CONSTANT_HASH ? TEST_HASH_SEED_UNMASKED : TEST_HASH_SEED;
}
