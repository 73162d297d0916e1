/* Promises B, E and F on threads that run freely, with the real helper and real grace periods. */
#include "stage.h"
#include "suite.h"
#include "table/table.h"
#include "workload.h"

enum {
    THREADS = 4,
    /* A fresh table must stay short of the calls that would make it busy. */
    FRESH_CALLS = 70,
    BUSY_CALLS = 600,
    CALLS_PER_RESIZE = 16,
};

struct round {
    struct setting setting;
    uint64_t seed;
    _Atomic uint64_t growths, shrinks;
};

static uint64_t heads(void)
{
    tally_read_lock();
    const uint64_t size = table_array(trial_table())->size;
    tally_read_unlock();
    return size;
}

static void resize(unsigned thread, struct round *round, uint64_t *random)
{
    const uint64_t before = heads();
    trial_do(thread, random_resize(random));
    const uint64_t after = heads();
    atomic_fetch_add_explicit(&round->growths, after > before, memory_order_relaxed);
    atomic_fetch_add_explicit(&round->shrinks, after < before, memory_order_relaxed);
}

static void work(unsigned thread, void *context)
{
    struct round *round = context;
    uint64_t random = tally_mix(thread, round->seed);
    trial_warm_up(thread, NULL);
    stumble_from_now_on(random_next(&random));
    for (unsigned calls = round->setting.busy ? BUSY_CALLS : FRESH_CALLS; calls > 0; calls--) {
        trial_do(thread, random_order(&random, round->setting.keys));
        if (random_below(&random, CALLS_PER_RESIZE) == 0)
            resize(thread, round, &random);
    }
}

static uint64_t growths, shrinks, fresh_tables;

static void run_round(uint64_t number, uint64_t seed, const char *label)
{
    struct round round = {.setting = random_setting(&seed, number)};
    trial_begin(round.setting, label);
    fill_at_random(&seed, round.setting.keys);
    round.seed = seed;
    run_threads(THREADS, work, &round);
    growths += round.growths;
    shrinks += round.shrinks;
    fresh_tables += counters_stripes(&trial_table()->counters) <= 1;
    trial_end();
}

START_TEST(histories_are_linearizable_while_the_table_resizes)
{
    run_rounds((INSTRUMENTED ? 1 : 3) * SETTINGS, run_round);
    ck_assert(growths > SETTINGS && shrinks > SETTINGS && fresh_tables > SETTINGS / 4);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, histories_are_linearizable_while_the_table_resizes);
}
