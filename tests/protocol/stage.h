/* Threads that run only when told to, from one sync point to another.
 *
 * The test's own thread is the director. It and the actors take turns, so exactly one runs at any
 * time and a schedule is a plain sequence of actor_run() calls, the same on every machine. */
#ifndef TALLY_TESTS_STAGE_H
#define TALLY_TESTS_STAGE_H

#include "base/sync_point.h"
#include "workers.h"

#include <stdbool.h>
#include <stdint.h>

enum { ACTORS = 5, DIRECTOR = ACTORS };

/* Where an actor can be, apart from the library's sync points. */
enum { OUTSIDE_LIBRARY = SYNC_POINTS, OFF_STAGE };

typedef uint64_t point_set;
#define AT(point) ((point_set)1 << (point))
#define ANYWHERE (AT(OFF_STAGE) - 1)
#define SEARCHING                                                                             \
    (AT(AFTER_STATE_READ) | AT(AFTER_TAGS_READ) | AT(AFTER_WORD_READ) | AT(AFTER_NEXT_READ) | \
     AT(AFTER_DRAFT_SOUGHT))

/* The helper thread keeps its own time. Without it, tally_barrier() does its work, and a grace
 * period is a wait like any other: for the actors that are in read sections to leave them. */
enum helper_use { WITHOUT_HELPER, WITH_HELPER };

/* Once in a process, before any other call on the library. */
void stage_open(enum helper_use use);

/* Gives an actor that is off stage a role, which starts at its next run. */
void actor_cast(unsigned actor, thread_fn *role, void *context);

/* Runs an actor until it has reached `count` of the `stops`, or must wait, or ends its role.
 * Returns where it is. */
unsigned actor_run(unsigned actor, point_set stops, unsigned count);

bool actor_is_on_stage(unsigned actor);

/* Whether it is in a sleep that nobody has woken it from. Its next turn then ends that, as if the
 * time had run out. */
bool actor_is_asleep(unsigned actor);

/* Runs the actors in turn, from the first, until all have ended their roles. */
void stage_finish(void);

/* A sync point in the test's own code. */
void stage_sync_point(void);

/* How often the calling thread has passed WHILE_WAITING. */
uint64_t stage_waits(void);

/* For a thread that runs freely: from now on it gives up the processor at random sync points, so
 * that threads meet in the narrow windows even on one core. */
void stumble_from_now_on(uint64_t seed);

#endif
