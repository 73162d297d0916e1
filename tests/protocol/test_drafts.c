/* A value of several words is read whole wherever its writer stops, whoever has the draft next. */
#include "rcu/drafts.h"
#include "rcu/thread.h"
#include "stage.h"
#include "subject.h"
#include "suite.h"

#include <unistd.h>

/* A reader meets their drafts in this order. */
enum { EARLIER_WRITER, WRITER, OTHER_WRITER, READER };

enum { FIRST = 1, OLD, NEW, UNRELATED };

static struct subject map, other_map;
static bool writers_have_no_number;
static struct tally_draft *writers_draft;

/* A thread passes for one with no number, since really having none takes 16,384 others. */
static void put_through(struct tally_draft *draft, struct subject subject, uint64_t value)
{
    const uint32_t number = tally_self.number;
    const struct tally_thread thread = tally_thread;
    tally_thread.draft = draft;
    if (writers_have_no_number) {
        tally_self.number = NO_NUMBER;
        tally_thread.id = SLOW_PATH_ONLY;
    }
    require(subject_put(subject, 0, value, NULL) == TALLY_EXISTS);
    tally_self.number = number;
    tally_thread = thread;
}

static void write_once(unsigned actor, void *unused)
{
    (void)unused;
    struct tally_draft *draft =
        tally_draft_of(writers_have_no_number ? NO_NUMBER : tally_self.number);
    if (actor == WRITER)
        writers_draft = draft;
    if (actor == OTHER_WRITER)
        put_through(draft, other_map, UNRELATED);
    else
        put_through(draft, map, actor == WRITER ? NEW : OLD);
}

/* The subject fails the test if the words are not all of one value. */
static uint64_t value_now(void)
{
    uint64_t value;
    require(subject_get(map, 0, &value));
    return value;
}

static void begin(int variant)
{
    writers_have_no_number = variant % 2;
    map = subject_new(variant / 2 ? BYTE_MAPS : MAPS, (tally_options){0});
    other_map = subject_new(map.kind, (tally_options){0});
    require(subject_add(map, 0, FIRST, NULL) == TALLY_OK);
    require(subject_add(other_map, 0, FIRST, NULL) == TALLY_OK);
    actor_cast(EARLIER_WRITER, write_once, NULL);
    stage_finish();
    actor_cast(WRITER, write_once, NULL);
}

enum { VARIANTS = 4 };

static void end(void)
{
    stage_finish();
    ck_assert_uint_eq(value_now(), NEW);
    tally_free(map.table);
    tally_free(other_map.table);
}

START_TEST(a_value_changes_as_its_rewrite_begins)
{
    stage_open(WITHOUT_HELPER);
    begin(_i);
    for (bool has_begun = false; actor_is_on_stage(WRITER);) {
        has_begun |= actor_run(WRITER, ANYWHERE, 1) == AFTER_REWRITE_BEGUN;
        ck_assert_uint_eq(value_now(), has_begun ? NEW : OLD);
    }
    end();
}
END_TEST

static void read_new_value(unsigned actor, void *unused)
{
    (void)actor, (void)unused;
    require(value_now() == NEW);
}

START_TEST(a_reader_that_found_a_draft_never_sees_its_next_value)
{
    stage_open(WITHOUT_HELPER);
    for (unsigned steps = 0, place = AFTER_REWRITE_BEGUN; place != OFF_STAGE; steps++) {
        begin(_i);
        ck_assert_uint_eq(actor_run(WRITER, AT(AFTER_REWRITE_BEGUN), 1), AFTER_REWRITE_BEGUN);
        actor_cast(READER, read_new_value, NULL);
        ck_assert_uint_eq(actor_run(READER, AT(AFTER_DRAFT_SOUGHT), 1), AFTER_DRAFT_SOUGHT);
        place = actor_run(WRITER, ANYWHERE, steps);
        actor_cast(OTHER_WRITER, write_once, NULL);
        actor_run(OTHER_WRITER, 0, 1);
        ck_assert_uint_eq(actor_run(READER, 0, 1), OFF_STAGE);
        end();
    }
}
END_TEST

/* The child's thread stands for a new one that is given the writer's number. */
static void read_in_a_child(bool has_begun)
{
    const pid_t child = spawn();
    if (child == 0) {
        const uint64_t value = value_now();
        require(value == NEW || (value == OLD && !has_begun));
        put_through(writers_draft, other_map, UNRELATED);
        require(value_now() == value);
        _exit(0);
    }
    require_success(child);
}

START_TEST(a_child_reads_a_whole_value_wherever_it_lost_the_writer)
{
    stage_open(WITHOUT_HELPER);
    begin(_i);
    for (bool has_begun = false; actor_is_on_stage(WRITER);) {
        has_begun |= actor_run(WRITER, ANYWHERE, 1) == AFTER_REWRITE_BEGUN;
        read_in_a_child(has_begun);
    }
    end();
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_value_changes_as_its_rewrite_begins, 0, VARIANTS);
    tcase_add_loop_test(tests, a_reader_that_found_a_draft_never_sees_its_next_value, 0, VARIANTS);
    tcase_add_loop_test(tests, a_child_reads_a_whole_value_wherever_it_lost_the_writer, 0,
                        VARIANTS);
}
