/* A writer that waits for a chain sleeps until it is woken, and gets its turn. */
#include "ops/waiting.h"
#include "stage.h"
#include "subject.h"
#include "suite.h"

enum { HOG, WAITER, SECOND_WAITER, THIRD_WAITER };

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
    tally_table_add_stripe(subject.table, tally_self.number, WRITES);
    while (!stopping)
        require((hog_increments ? subject_increment(subject, 0, 1, NULL)
                                : subject_update(subject, 0, add_one, NULL)) == TALLY_EXISTS);
}

/* The table has one chain, so every key is in it. */
static void put_once(unsigned actor, void *unused)
{
    (void)unused;
    require(subject_put(subject, actor, 7, NULL) == TALLY_OK);
}

static uint32_t state(void)
{
    return head_state(array_head(table_array(subject.table), 0));
}

static const struct {
    enum subject_kind kind;
    bool increments;
} hogs[] = {{INTEGERS, false},  {STRINGS, false},    {OBJECTS, false}, {MAPS, false},
            {BYTE_MAPS, false}, {LARGE_MAPS, false}, {INTEGERS, true}, {STRINGS, true}};

enum { HOGS = sizeof hogs / sizeof *hogs };

static void open_with_a_hog(int hog)
{
    hog_increments = hogs[hog].increments;
    stage_open(WITHOUT_HELPER);
    subject = subject_new(hogs[hog].kind, (tally_options){0});
    require(subject_add(subject, 0, 0, NULL) == TALLY_OK);
    require(table_array(subject.table)->size == 1);
    actor_cast(HOG, update_without_pause, NULL);
    ck_assert_uint_eq(actor_run(HOG, AT(AFTER_LOCK), 1), AFTER_LOCK);
}

/* The chain must stay locked, or kept for another writer, meanwhile. */
static void run_until_asleep(unsigned actor)
{
    for (unsigned round = 0; !actor_is_asleep(actor); round++)
        require(round <= ROUNDS_BEFORE_SLEEP && actor_run(actor, 0, 1) == WHILE_WAITING);
}

static void start_waiting(unsigned actor)
{
    actor_cast(actor, put_once, NULL);
    run_until_asleep(actor);
}

static void close_and_check(void)
{
    stopping = true;
    stage_finish();
    uint64_t value;
    ck_assert(subject_get(subject, WAITER, &value) && value == 7);
    tally_free(subject.table);
}

/* The waiter only ever runs just after the hog has locked the chain again, if it can. */
START_TEST(a_writer_that_always_loses_gets_its_turn)
{
    enum { MOST_UPDATES = 2 };
    open_with_a_hog(_i);
    actor_cast(WAITER, put_once, NULL);
    for (unsigned updates = 0; actor_is_on_stage(WAITER); updates++) {
        ck_assert_uint_lt(updates, MOST_UPDATES);
        for (unsigned round = 0; round <= ROUNDS_BEFORE_SLEEP; round++)
            actor_run(WAITER, 0, 1);
        actor_run(HOG, AT(AFTER_LOCK), 1);
    }
    close_and_check();
}
END_TEST

START_TEST(an_unlock_wakes_the_sleeper_and_keeps_the_lock_for_it)
{
    open_with_a_hog(_i);
    start_waiting(WAITER);
    ck_assert_uint_eq(actor_run(HOG, AT(AFTER_LOCK), 1), WHILE_WAITING);
    ck_assert(!actor_is_asleep(WAITER));
    ck_assert_uint_eq(actor_run(WAITER, 0, 1), OFF_STAGE);
    ck_assert_uint_eq(state() & (TALLY_LOCKED | TALLY_AWAITED), 0);
    close_and_check();
}
END_TEST

static void increment_in_a_batch(unsigned actor, void *unused)
{
    (void)actor, (void)unused;
    tally_table_add_stripe(subject.table, tally_self.number, WRITES);
    require(subject_increment_many(subject, &(uint64_t){0}, NULL, 1, NULL) == TALLY_OK);
}

/* It unlocks in another way, with no fence. */
START_TEST(a_batch_wakes_the_sleeper)
{
    stage_open(WITHOUT_HELPER);
    subject = subject_new(INTEGERS, (tally_options){0});
    require(subject_add(subject, 0, 0, NULL) == TALLY_OK);
    actor_cast(HOG, increment_in_a_batch, NULL);
    ck_assert_uint_eq(actor_run(HOG, AT(AFTER_LOCK), 1), AFTER_LOCK);
    start_waiting(WAITER);
    ck_assert_uint_eq(actor_run(HOG, 0, 1), OFF_STAGE);
    ck_assert(!actor_is_asleep(WAITER));
    close_and_check();
}
END_TEST

START_TEST(sleepers_are_woken_one_at_a_time_in_order)
{
    open_with_a_hog(INTEGERS);
    for (unsigned actor = WAITER; actor <= THIRD_WAITER; actor++)
        start_waiting(actor);
    stopping = true;
    ck_assert_uint_eq(actor_run(HOG, 0, 1), OFF_STAGE);
    for (unsigned actor = WAITER; actor <= THIRD_WAITER; actor++) {
        for (unsigned other = actor; other <= THIRD_WAITER; other++)
            ck_assert(actor_is_asleep(other) == (other != actor));
        ck_assert_uint_eq(actor_run(actor, 0, 1), OFF_STAGE);
    }
    close_and_check();
}
END_TEST

/* The first in line may be suspended, or waiting in `match` for the very thread behind it. */
START_TEST(a_turn_that_is_not_taken_lapses)
{
    open_with_a_hog(INTEGERS);
    start_waiting(WAITER);
    run_until_asleep(HOG);
    ck_assert_uint_eq(actor_run(HOG, AT(AFTER_LOCK), 1), AFTER_LOCK);
    ck_assert(state() & TALLY_AWAITED);
    close_and_check();
}
END_TEST

static void grow(unsigned actor, void *unused)
{
    (void)actor, (void)unused;
    require(tally_reserve(subject.table, 100) == TALLY_OK);
}

START_TEST(a_mover_wakes_the_sleeper_of_a_chain_that_it_moves)
{
    stage_open(WITHOUT_HELPER);
    subject = subject_new(INTEGERS, (tally_options){0});
    require(subject_add(subject, 0, 0, NULL) == TALLY_OK);
    actor_cast(HOG, grow, NULL);
    ck_assert_uint_eq(actor_run(HOG, AT(AFTER_GROUP_COPIED), 1), AFTER_GROUP_COPIED);
    start_waiting(WAITER);
    ck_assert_uint_eq(actor_run(HOG, AT(AFTER_MOVED_MARK), 1), AFTER_MOVED_MARK);
    ck_assert(!actor_is_asleep(WAITER));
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

/* Were it still in the queue, the writer behind it would never be woken. */
START_TEST(a_sweep_that_waited_leaves_no_claim_behind)
{
    open_with_a_hog(INTEGERS);
    actor_cast(SECOND_WAITER, sweep_once, NULL);
    run_until_asleep(SECOND_WAITER);
    start_waiting(WAITER);
    stopping = true;
    ck_assert_uint_eq(actor_run(HOG, 0, 1), OFF_STAGE);
    ck_assert_uint_eq(actor_run(SECOND_WAITER, 0, 1), OFF_STAGE);
    ck_assert(!actor_is_asleep(WAITER));
    ck_assert_uint_eq(state() & TALLY_AWAITED, 0);
    close_and_check();
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_writer_that_always_loses_gets_its_turn, 0, HOGS);
    tcase_add_loop_test(tests, an_unlock_wakes_the_sleeper_and_keeps_the_lock_for_it, 0, HOGS);
    tcase_add_test(tests, a_batch_wakes_the_sleeper);
    tcase_add_test(tests, sleepers_are_woken_one_at_a_time_in_order);
    tcase_add_test(tests, a_turn_that_is_not_taken_lapses);
    tcase_add_test(tests, a_mover_wakes_the_sleeper_of_a_chain_that_it_moves);
    tcase_add_test(tests, a_sweep_that_waited_leaves_no_claim_behind);
}
