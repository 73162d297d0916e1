#include "workload.h"

#include "base/wait.h"
#include "stage.h"
#include "suite.h"

#include <inttypes.h>
#include <stdio.h>

#define ONE_OF(random, choices) (choices)[random_below(random, sizeof(choices) / sizeof *(choices))]

struct setting random_setting(uint64_t *random, uint64_t number)
{
    /* One chain of these many keys has no overflow bucket, an overflow bucket that comes and goes,
     * or several overflow buckets. */
    static const uint32_t keys[] = {3, 18, 18, 22, 22, 28, 28, 48};
    const uint64_t variant = number % SETTINGS / 2 / HASHINGS;
    struct setting setting = {
        .busy = number % 2,
        .owning = variant >= ALL_KINDS,
        .hashing = (enum hashing)(number / 2 % HASHINGS),
        .kind = (enum subject_kind)(variant % ALL_KINDS),
        .keys = ONE_OF(random, keys),
    };
    setting.seed = random_next(random);
    /* A set stores one value many times, which the check of a limit does not allow. */
    if (random_below(random, 6) == 0 && setting.kind < SETS)
        setting.max_entries = setting.keys / 2;
    return setting;
}

void fill_at_random(uint64_t *random, uint32_t keys)
{
    const uint64_t quarters = random_below(random, 5);
    for (uint32_t key = 0; key < keys && quarters > 0; key++) {
        if (random_below(random, 4) <= quarters)
            trial_do(DIRECTOR, (struct order){ADD, key});
    }
}

struct order random_order(uint64_t *random, uint32_t keys)
{
    /* About three keys in five are present in the long run. */
    static const enum verb verbs[] = {
        GET,
        GET,
        GET,
        GET,
        GET,
        ACQUIRE,
        GET_MANY,
        ADD,
        ADD,
        ADD,
        ADD,
        ADD,
        PUT,
        PUT,
        PUT,
        PUT_MANY,
        INCREMENT,
        INCREMENT_MANY,
        WALK,
        LOOP,
        REMOVE,
        REMOVE,
        REMOVE,
        REMOVE_EXACT,
        REMOVE_IF,
        UPDATE_STORING,
        UPDATE_STORING,
        REMOVE,
        REMOVE,
        REMOVE,
        STEAL,
        UPDATE_REMOVING,
        UPDATE_KEEPING,
        PICK_AT_RANDOM,
    };
    const enum verb verb = ONE_OF(random, verbs);
    /* Half of all calls are on the last two keys, which are the likeliest to be in an overflow
     * bucket. */
    const uint32_t span = random_below(random, 2) ? keys : 2;
    return (struct order){verb, keys - 1 - (uint32_t)random_below(random, span)};
}

struct order random_resize(uint64_t *random)
{
    /* 2, 3, 9, 10, 16 and 40 heads make groups of many shapes. 576 move in several chunks. */
    static const uint32_t capacities[] = {0, 0, 0, 0, 0, 14, 21, 63, 70, 112, 280};
    enum { SEVERAL_CHUNKS = 4000 };
    return (struct order){RESERVE, random_below(random, 40) == 0 ? SEVERAL_CHUNKS
                                                                 : ONE_OF(random, capacities)};
}

void run_rounds(uint64_t usual, void (*round)(uint64_t number, uint64_t seed, const char *label))
{
    const uint64_t deadline = tally_now() + test_seconds() * SECOND;
    uint64_t seeds = test_seed();
    uint64_t number = 0;
    for (; number < usual || tally_now() < deadline; number++) {
        char label[64];
        snprintf(label, sizeof label, "round %" PRIu64 " of seed %" PRIu64, number, test_seed());
        round(number, random_next(&seeds), label);
    }
    printf("%" PRIu64 " rounds\n", number);
    fflush(stdout);
}
