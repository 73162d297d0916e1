/* A thread that is suspended in the middle of a collector's step holds up no writer for good. */
#include "stage.h"
#include "suite.h"

#include "rcu/collector.h"
#include "rcu/lanes.h"

#include <stdlib.h>
#include <tally/tally.h>

enum { COLLECTOR, WRITER, PUTS = 2000 };

static void collect(unsigned index, void *context)
{
    (void)index, (void)context;
    tally_collect(MAY_BEGIN);
}

static void replace_values(unsigned index, void *table)
{
    (void)index;
    for (unsigned i = 0; i < PUTS; i++)
        require(tally_u64_put(table, 0, (uintptr_t)malloc(1), NULL) >= 0);
}

/* The collector stops at a locked lane, and so has its own lock but has begun no grace period. */
START_TEST(a_writer_gives_up_by_its_own_clock)
{
    stage_open(WITHOUT_HELPER);
    tally_table *table =
        tally_u64_new(&(tally_options){.max_entries = 1, .release = tally_release_with_free});
    struct lock *lane = &tally_lanes[own_lane()].lock;
    lock_acquire(lane);
    actor_cast(COLLECTOR, collect, NULL);
    ck_assert_uint_eq(actor_run(COLLECTOR, 0, 1), WHILE_WAITING);
    lock_release(lane);

    actor_cast(WRITER, replace_values, table);
    ck_assert_uint_eq(actor_run(WRITER, 0, 1), WHILE_WAITING);
    while (actor_is_on_stage(WRITER))
        actor_run(WRITER, 0, 1);
    stage_finish();
    tally_free(table);
    tally_barrier();
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_writer_gives_up_by_its_own_clock);
}
