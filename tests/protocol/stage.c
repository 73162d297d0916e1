#include "stage.h"

#include "base/spawn.h"
#include "suite.h"
#include "table/table.h"

#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdlib.h>

enum {
    /* A wait of this many rounds, with nobody else able to move, will never end. */
    HOPELESS_ROUNDS = 200,
    /* Nor will a call that passes this many sync points while all other threads stand still. */
    HOPELESS_POINTS = 20 * 1000 * 1000,
    POINTS_PER_STUMBLE = 200,
};

#define NEEDING_NO_SECTION                                                               \
    (AT(AFTER_RETIRE) | AT(AFTER_GRACE_PERIOD) | AT(AFTER_RELEASE) | AT(WHILE_WAITING) | \
     AT(OUTSIDE_LIBRARY))

struct actor {
    pthread_t thread;
    sem_t turn;
    thread_fn *role;
    void *context;
    point_set stops;
    unsigned stops_left, place;
    const void *sleeps_on; /* or NULL */

    uint64_t points_this_turn, waits_this_turn;
};

static struct actor actors[ACTORS + 1];
static bool without_helper;

static _Thread_local struct actor *self;
static _Thread_local uint64_t waits;
static _Thread_local uint64_t stumbling; /* a random state, or 0 */

/* ---- Taking turns ---- */

static void await_turn(void)
{
    while (sem_wait(&self->turn) != 0) {
    }
    self->points_this_turn = self->waits_this_turn = 0;
}

static void park(unsigned place)
{
    self->place = place;
    sem_post(&actors[DIRECTOR].turn);
    await_turn();
}

static void pass_as_actor(unsigned point)
{
    if (point == WHILE_WAITING || (self->stops & AT(point) && --self->stops_left == 0))
        park(point);
}

static void pass(unsigned point)
{
    const bool in_section = section_is_open();
    require(in_section || AT(point) & NEEDING_NO_SECTION);
    waits += point == WHILE_WAITING;
    if (self) {
        self->waits_this_turn += point == WHILE_WAITING;
        require(self->waits_this_turn < HOPELESS_ROUNDS);
        require(++self->points_this_turn < HOPELESS_POINTS);
        if (self != &actors[DIRECTOR])
            pass_as_actor(point);
    } else if (stumbling != 0 && random_below(&stumbling, POINTS_PER_STUMBLE) == 0) {
        sched_yield();
    }
}

void tally_sync_point(enum sync_point point)
{
    pass(point);
}

void stage_sync_point(void)
{
    pass(OUTSIDE_LIBRARY);
}

uint64_t stage_waits(void)
{
    return waits;
}

void stumble_from_now_on(uint64_t seed)
{
    stumbling = seed | 1;
}

/* ---- Doing without the helper ---- */

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names */
__typeof__(tally_spawn) __real_tally_spawn, __wrap_tally_spawn;
__typeof__(tally_futex_wait) __real_tally_futex_wait, __wrap_tally_futex_wait;
__typeof__(tally_futex_wake_all) __real_tally_futex_wake_all, __wrap_tally_futex_wake_all;
__typeof__(tally_join) __real_tally_join, __wrap_tally_join;

/* Nobody stands in for a helper that seems to have started. */
bool __wrap_tally_spawn(pthread_t *thread, void *(*function)(void *), void *argument)
{
    return without_helper || __real_tally_spawn(thread, function, argument);
}

void __wrap_tally_join(pthread_t thread, uint64_t nanoseconds)
{
    if (!without_helper)
        __real_tally_join(thread, nanoseconds);
}

/* A sleep is a wait like any other. It lasts until the actor's next turn, woken or not. */
bool __wrap_tally_futex_wait(const void *word, uint32_t seen, uint64_t nanoseconds)
{
    if (!self)
        return __real_tally_futex_wait(word, seen, nanoseconds);
    self->sleeps_on = TALLY_LOAD((const uint32_t *)word) == seen ? word : NULL;
    pass(WHILE_WAITING);
    self->sleeps_on = NULL;
    return TALLY_LOAD((const uint32_t *)word) != seen;
}

void __wrap_tally_futex_wake_all(const void *word)
{
    for (struct actor *actor = actors; self && actor < actors + ACTORS; actor++) {
        if (actor->sleeps_on == word)
            actor->sleeps_on = NULL;
    }
    __real_tally_futex_wake_all(word);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

/* ---- Directing ---- */

static void *actor_main(void *actor)
{
    self = actor;
    thread_admit(READS, __func__);
    for (park(OFF_STAGE); self->role; park(OFF_STAGE)) {
        /* Walks and random picks then do the same whatever the thread has done before. */
        tally_self.draws = 0;
        tally_self.shared_calls[READS] = tally_self.shared_calls[WRITES] = 0;
        self->role((unsigned)(self - actors), self->context);
    }
    return NULL;
}

/* ThreadSanitizer lingers for a second in a process that exits with threads still running. */
static void dismiss_actors(void)
{
    for (struct actor *actor = actors; actor < actors + ACTORS; actor++) {
        if (actor->place == OFF_STAGE) {
            actor->role = NULL;
            sem_post(&actor->turn);
            pthread_join(actor->thread, NULL);
        }
    }
}

/* Only one thread runs at a time, and a turn passes several times faster within one processor. */
static void keep_to_this_processor(void)
{
    cpu_set_t processors;
    CPU_ZERO(&processors);
    CPU_SET((size_t)sched_getcpu(), &processors);
    sched_setaffinity(0, sizeof processors, &processors);
}

void stage_open(enum helper_use use)
{
    keep_to_this_processor();
    without_helper = use == WITHOUT_HELPER;
    self = &actors[DIRECTOR];
    sem_init(&self->turn, 0, 0);
    thread_admit(READS, __func__);
    for (struct actor *actor = actors; actor < actors + ACTORS; actor++) {
        sem_init(&actor->turn, 0, 0);
        actor->thread = start_thread(actor_main, actor);
        await_turn();
    }
    require(atexit(dismiss_actors) == 0);
}

bool actor_is_on_stage(unsigned actor)
{
    return actors[actor].place != OFF_STAGE;
}

bool actor_is_asleep(unsigned actor)
{
    return actors[actor].sleeps_on != NULL;
}

void actor_cast(unsigned actor, thread_fn *role, void *context)
{
    require(!actor_is_on_stage(actor));
    actors[actor].role = role;
    actors[actor].context = context;
    actors[actor].place = OUTSIDE_LIBRARY;
}

unsigned actor_run(unsigned actor, point_set stops, unsigned count)
{
    if (actor_is_on_stage(actor) && count > 0) {
        actors[actor].stops = stops;
        actors[actor].stops_left = count;
        sem_post(&actors[actor].turn);
        await_turn();
    }
    return actors[actor].place;
}

void stage_finish(void)
{
    for (unsigned round = 0, waiting = ACTORS; waiting > 0; round++) {
        require(round < HOPELESS_ROUNDS);
        waiting = 0;
        for (unsigned actor = 0; actor < ACTORS; actor++)
            waiting += actor_run(actor, 0, 1) != OFF_STAGE;
    }
}
