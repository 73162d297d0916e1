/* A writer that waits for a chain sleeps until it is woken, and gets its turn. */
#include "base/parking.h"
#include "base/wait.h"
#include "ops/chain_lock.h"
#include "stage.h"
#include "subject.h"
#include "suite.h"
#include "table/table.h"

enum { HOG, WAITER };

static struct subject subject;
static _Atomic bool stopping;
static bool hog_increments;

static tally_action add_one(bool found, uint64_t *value, void *context)
{
    (void)found, (void)context;
    ++*value;
    return TALLY_STORE;
}

static void update_without_pause(unsigned actor, void *unused)
{
    (void)actor, (void)unused;
    tally_counters_add_line(&subject.table->counters, &subject.table->flags, tally_self.number,
                            WRITES);
    while (!stopping)
        require((hog_increments ? subject_increment(subject, 0, 1, NULL)
                                : subject_update(subject, 0, add_one, NULL)) == TALLY_EXISTS);
}

static void put_once(unsigned actor, void *unused)
{
    (void)actor, (void)unused;
    require(subject_put(subject, 1, 7, NULL) == TALLY_OK);
}

/* After each kind of key comes each that has increments, whose hog writes in the head. */
enum { HOGS = KEY_KINDS + OBJECTS };

static void open_with_a_hog(int hog)
{
    hog_increments = hog >= KEY_KINDS;
    stage_open(WITHOUT_HELPER);
    subject = subject_new((unsigned)hog % KEY_KINDS, (tally_options){0});
    require(subject_add(subject, 0, 0, NULL) == TALLY_OK);
    actor_cast(HOG, update_without_pause, NULL);
    actor_cast(WAITER, put_once, NULL);
    ck_assert_uint_eq(actor_run(HOG, AT(AFTER_LOCK), 1), AFTER_LOCK);
}

static void close_and_check(void)
{
    stopping = true;
    stage_finish();
    uint64_t value;
    ck_assert(subject_get(subject, 1, &value) && value == 7);
    ck_assert_uint_eq(subject.table->plain_kind, subject.kind);
    tally_free(subject.table);
}

/* The waiter only ever runs just after the hog has locked the chain again, if it can. */
START_TEST(a_writer_that_always_loses_gets_its_turn)
{
    enum { MOST_UPDATES = 8 };
    open_with_a_hog(_i);
    for (unsigned updates = 0; actor_is_on_stage(WAITER); updates++) {
        ck_assert_uint_lt(updates, MOST_UPDATES);
        for (unsigned round = 0; round <= ROUNDS_BEFORE_SLEEP + 1; round++)
            actor_run(WAITER, 0, 1);
        actor_run(HOG, AT(AFTER_LOCK), 1);
    }
    close_and_check();
}
END_TEST

START_TEST(an_unlock_wakes_the_sleepers)
{
    open_with_a_hog(_i);
    for (unsigned round = 0; tally_parked == 0; round++)
        require(actor_run(WAITER, 0, 1) == WHILE_WAITING && round <= ROUNDS_BEFORE_SLEEP);
    ck_assert_uint_eq(actor_run(HOG, AT(AFTER_UNLOCK), 1), AFTER_UNLOCK);
    ck_assert_uint_eq(tally_parked, 0);
    ck_assert_uint_eq(actor_run(WAITER, 0, 1), OFF_STAGE);
    close_and_check();
}
END_TEST

/* The owner of a turn may be suspended, or waiting in `match` for the very thread behind it. */
START_TEST(a_turn_that_is_not_taken_lapses)
{
    open_with_a_hog(INTEGERS);
    while (actor_run(HOG, AT(AFTER_LOCK), 1) == AFTER_LOCK) {
        for (unsigned round = 0; round <= ROUNDS_BEFORE_SLEEP + 1; round++)
            require(actor_run(WAITER, 0, 1) == WHILE_WAITING);
    }
    ck_assert_uint_eq(actor_run(HOG, AT(AFTER_LOCK), 1), AFTER_LOCK);
    close_and_check();
}
END_TEST

static bool pick_nothing(uint64_t key, uint64_t value, void *context)
{
    (void)key, (void)value, (void)context;
    return false;
}

static void sweep_once(unsigned actor, void *unused)
{
    (void)actor, (void)unused;
    require(subject_remove_if(subject, pick_nothing, NULL, NULL) == TALLY_OK);
}

/* The sweep waits long enough to claim a turn, and then finds the chain free and never locks it. */
START_TEST(a_sweep_that_waited_leaves_no_claim_behind)
{
    enum { SWEEPER = WAITER + 1, LONG_WAIT = 4 * ROUNDS_BEFORE_SLEEP };
    open_with_a_hog(INTEGERS);
    actor_cast(SWEEPER, sweep_once, NULL);
    for (unsigned round = 0; subject.table->plain_kind == subject.kind; round++) {
        require(round < LONG_WAIT && actor_run(SWEEPER, 0, 1) == WHILE_WAITING);
        if (tally_parked != 0) {
            actor_run(HOG, AT(AFTER_UNLOCK), 1);
            actor_run(HOG, AT(AFTER_LOCK), 1);
        }
    }
    while (tally_parked == 0)
        require(actor_run(SWEEPER, 0, 1) == WHILE_WAITING);
    actor_run(HOG, AT(AFTER_UNLOCK), 1);
    ck_assert_uint_eq(actor_run(SWEEPER, 0, 1), OFF_STAGE);
    ck_assert_uint_eq(subject.table->plain_kind, subject.kind);
    close_and_check();
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_sweep_that_waited_leaves_no_claim_behind);
    tcase_add_loop_test(tests, a_writer_that_always_loses_gets_its_turn, 0, HOGS);
    tcase_add_loop_test(tests, an_unlock_wakes_the_sleepers, 0, HOGS);
    tcase_add_test(tests, a_turn_that_is_not_taken_lapses);
}
