/* Promises B, C, E and F under schedules drawn from a seed, which replay exactly. */
#include "stage.h"
#include "suite.h"
#include "table/table.h"
#include "workload.h"

/* The other actors make calls on keys. */
enum { RESIZER = ACTORS - 2, COLLECTOR = ACTORS - 1 };
enum { CALLS = 12, RESIZES = 3, BARRIERS = 3, MOST_TURNS = 1000 * 1000 };

struct play {
    struct order scripts[ACTORS][CALLS + 1];
    /* An actor with a small share of the turns stands still while others make whole calls. */
    uint64_t shares[ACTORS];
};

static void write_play(struct play *play, uint64_t *random, uint32_t keys)
{
    *play = (struct play){0};
    for (unsigned actor = 0; actor < RESIZER; actor++) {
        for (unsigned i = 0; i < CALLS; i++)
            play->scripts[actor][i] = random_order(random, keys);
    }
    for (unsigned i = 0; i < RESIZES; i++)
        play->scripts[RESIZER][i] = random_resize(random);
    /* Two reservations at once wait for each other, and share the moving. */
    play->scripts[0][random_below(random, CALLS)] = random_resize(random);
    for (unsigned i = 0; i < BARRIERS; i++)
        play->scripts[COLLECTOR][i].verb = BARRIER;
    for (unsigned actor = 0; actor < ACTORS; actor++)
        play->shares[actor] = UINT64_C(1) << random_below(random, 4);
}

/* DIRECTOR once all have finished. */
static unsigned choose_actor(const struct play *play, uint64_t *random, bool evenly)
{
    unsigned chosen = DIRECTOR;
    uint64_t total = 0;
    for (unsigned actor = 0; actor < ACTORS; actor++) {
        const uint64_t share = evenly ? 1 : play->shares[actor];
        if (actor_is_on_stage(actor) && random_below(random, total += share) < share)
            chosen = actor;
    }
    return chosen;
}

/* A turn is a few steps, or lasts until one of a few kinds of step, however rare they are. */
static unsigned take_turn(unsigned actor, uint64_t *random)
{
    point_set stops = ANYWHERE;
    unsigned count = 1 + (unsigned)random_below(random, 8);
    if (random_below(random, 2)) {
        stops = random_next(random);
        stops &= random_next(random);
        count = 1 + count / 8;
        stops &= random_below(random, 2) ? ANYWHERE : ~SEARCHING;
    }
    unsigned place = actor_run(actor, stops, count);
    /* Now and then a mover is left to spin until it gives up. */
    if (place == WHILE_WAITING && actor == RESIZER && random_below(random, 16) == 0) {
        for (unsigned round = 0; round < SPIN_ROUNDS && place == WHILE_WAITING; round++)
            place = actor_run(actor, AT(AFTER_UNLOCK) | AT(AFTER_GROUP_LOCKED), 1);
    }
    return place;
}

/* Returns a digest of the schedule and the history. */
static uint64_t perform(uint64_t number, uint64_t random, const char *label)
{
    const struct setting setting = random_setting(&random, number);
    trial_begin(setting, label);
    actor_cast(ACTORS - 1, trial_warm_up, NULL);
    stage_finish();
    fill_at_random(&random, setting.keys);

    struct play play;
    write_play(&play, &random, setting.keys);
    for (unsigned actor = 0; actor < ACTORS; actor++)
        actor_cast(actor, trial_follow, play.scripts[actor]);

    uint64_t digest = 0;
    unsigned place = OUTSIDE_LIBRARY;
    for (unsigned turns = 0;; turns++) {
        const unsigned actor = choose_actor(&play, &random, place == WHILE_WAITING);
        if (actor == DIRECTOR)
            return digest ^ trial_end();
        if (turns == MOST_TURNS)
            ck_abort_msg("the actors never finish, in %s", label);
        place = take_turn(actor, &random);
        digest = tally_mix(digest, place * ACTORS + actor);
    }
}

static void run_round(uint64_t number, uint64_t seed, const char *label)
{
    perform(number, seed, label);
}

START_TEST(random_schedules_are_linearizable)
{
    stage_open(WITHOUT_HELPER);
    run_rounds((INSTRUMENTED ? 2 : 20) * SETTINGS, run_round);
}
END_TEST

/* The second pass goes backwards, so a schedule cannot depend on those before it either. */
START_TEST(a_seed_replays_exactly)
{
    stage_open(WITHOUT_HELPER);
    uint64_t digests[SETTINGS];
    for (uint64_t i = 0; i < SETTINGS; i++)
        digests[i] = perform(i, test_seed() + i, "the first pass");
    for (uint64_t i = SETTINGS; i-- > 0;)
        ck_assert_uint_eq(perform(i, test_seed() + i, "the second pass"), digests[i]);
    ck_assert_uint_ne(perform(0, test_seed() + 1, "another seed"), digests[0]);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, random_schedules_are_linearizable);
    tcase_add_test(tests, a_seed_replays_exactly);
}
