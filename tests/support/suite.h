/* What every test program shares. It defines add_tests(), and main.c runs them. */
#ifndef TALLY_TESTS_SUITE_H
#define TALLY_TESTS_SUITE_H

#include <check.h>
#include <stdint.h>

void add_tests(TCase *tests);

/* Check writes to a pipe for each assertion that passes. Loops and threads use this instead. */
#define require(condition)                          \
    do {                                            \
        if (!(condition))                           \
            ck_abort_msg("failed: %s", #condition); \
    } while (0)

/* TALLY_TEST_SEED, or a fixed default. A failing run prints it. */
uint64_t test_seed(void);

/* TALLY_TEST_SECONDS: how long a soak test should go on for. 0 means its short, fixed version. */
unsigned test_seconds(void);

/* Tests run with the default sampling, so any unnamed table may by chance be tracked. One that
 * counts allocations, or needs its tables untracked, calls this before it makes the first. Running
 * the suite with TALLY_SAMPLE_RATE=1 shows any that has forgotten. */
void forgo_sampling(void);

/* SplitMix64. Any value of *state will do. */
static inline uint64_t random_next(uint64_t *state)
{
    uint64_t bits = *state += UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bits ^ bits >> 31;
}

static inline uint64_t random_below(uint64_t *state, uint64_t bound)
{
    return random_next(state) % bound;
}

#endif
