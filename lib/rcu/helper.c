#include "rcu/helper.h"

#include "base/lock.h"
#include "base/spawn.h"
#include "rcu/thread.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>

#define IDLE_LIFE (500 * MILLISECOND)
#define LONGEST_WAIT_TO_STOP (200 * MILLISECOND)

enum {
    MOST_HELPERS = 16,
    /* Writers that stand in for the helper spend at most one part in this many of the time on its
     * jobs. */
    STAND_IN_DUTY = 10,
};

static struct lock lock;

/* Under the lock. An element is free for a new helper once its thread is neither starting nor
 * alive. */
static struct helper {
    pthread_t thread;
    bool starting, alive, joinable;
    int priority;
    _Atomic bool dismissed;
} helpers[MOST_HELPERS];
static bool has_exit_hook;
static uint64_t next_try;

/* `serving` and `failing_since` are set under the lock. */
static _Atomic uint32_t serving; /* helpers that are alive and not dismissed */
static _Atomic(struct job *) jobs;
static _Atomic bool exiting;
static _Atomic uint64_t failing_since; /* when the system began to refuse a thread, or 0 */

/* A thread inherits the priority of the one that starts it, and without privilege cannot raise it.
 * So a helper whose priority is below that at which the library was loaded is replaced, as soon as
 * a thread of higher priority has work for it. */
static int usual_priority;
static _Atomic int lowest_priority = INT_MAX; /* among the helpers that are serving */

/* A requester sets `wanted` and then reads `serving`. The last helper lowers `serving` and then
 * reads `wanted`. So one of the two sees the other. */
static _Atomic bool wanted;

static _Atomic uint32_t asleep, wakeups;
static _Atomic uint64_t next_stand_in;

static THREAD_LOCAL struct helper *own;

__attribute__((constructor)) static void note_usual_priority(void)
{
    usual_priority = tally_priority();
}

/* ---- Jobs ---- */

void tally_job_add(struct job *job)
{
    if (LIKELY(atomic_load(&job->known)) || atomic_exchange(&job->known, true))
        return;
    job->next = atomic_load(&jobs);
    while (!atomic_compare_exchange_weak(&jobs, &job->next, job)) {
    }
}

uint64_t tally_jobs_run(enum job_occasion occasion)
{
    uint64_t soonest = JOB_DONE;
    for (const struct job *job = atomic_load(&jobs); job; job = job->next)
        soonest = min_u64(soonest, job->run(occasion));
    return soonest;
}

/* Like tally_jobs_run(), but if a job was requested it never returns JOB_DONE, so the helper stays
 * for a while. */
static uint64_t run_requests(enum job_occasion occasion)
{
    const bool requested = atomic_exchange(&wanted, false);
    const uint64_t soonest = tally_jobs_run(occasion);
    if (soonest != JOB_DONE)
        atomic_store(&wanted, true);
    return requested ? min_u64(soonest, HELPER_TICK) : soonest;
}

/* ---- The thread ---- */

/* Under the lock. */
static void count_helpers(void)
{
    uint32_t count = 0;
    int lowest = INT_MAX;
    for (const struct helper *helper = helpers; helper < helpers + MOST_HELPERS; helper++) {
        if (helper->alive && !atomic_load(&helper->dismissed)) {
            count++;
            lowest = helper->priority < lowest ? helper->priority : lowest;
        }
    }
    atomic_store(&lowest_priority, lowest);
    atomic_store(&serving, count);
}

/* Returns once this helper has not been needed for a while: there was no work, or another was free
 * to do it. It is counted in `asleep` both before and after the call. */
static void serve(void)
{
    for (uint64_t needed = tally_now();
         time_since(needed) < IDLE_LIFE && !atomic_load(&own->dismissed);) {
        const uint32_t seen = atomic_load(&wakeups);
        atomic_fetch_sub(&asleep, 1);
        const uint64_t delay = run_requests(ON_HELPER);
        if (atomic_fetch_add(&asleep, 1) == 0 && delay != JOB_DONE)
            needed = tally_now();
        if (delay > 0)
            tally_futex_wait(&wakeups, seen, min_u64(delay, HELPER_TICK));
    }
}

static bool try_to_end(void)
{
    if (!atomic_load(&own->dismissed) && atomic_load(&serving) == 1)
        tally_jobs_run(HELPER_ENDING);
    lock_acquire(&lock);
    own->alive = false;
    count_helpers();
    const bool stays =
        !atomic_load(&own->dismissed) && atomic_load(&serving) == 0 && atomic_load(&wanted);
    own->alive = stays;
    count_helpers();
    atomic_fetch_sub(&asleep, !stays);
    lock_release(&lock);
    return !stays;
}

static void *helper_main(void *helper)
{
    own = helper;
    tally_spawned("tally-helper");
    thread_admit(WRITES, __func__);
    do
        serve();
    while (!try_to_end());
    return NULL;
}

const _Atomic bool *tally_helper_stop_flag(void)
{
    return own ? &own->dismissed : &tally_never_stop;
}

/* ---- Stopping ---- */

void tally_helpers_stop(void)
{
    pthread_t threads[MOST_HELPERS];
    size_t count = 0;
    lock_acquire(&lock);
    for (struct helper *helper = helpers; helper < helpers + MOST_HELPERS; helper++) {
        atomic_store(&helper->dismissed, true);
        if (helper->joinable)
            threads[count++] = helper->thread;
        helper->joinable = false;
    }
    count_helpers();
    lock_release(&lock);
    if (count > 0)
        tally_futex_wake(&wakeups, INT_MAX);
    const uint64_t began = tally_now();
    while (count > 0)
        tally_join(threads[--count],
                   LONGEST_WAIT_TO_STOP - min_u64(time_since(began), LONGEST_WAIT_TO_STOP));
}

/* Keeps release functions from running while the program takes itself apart, and leak checkers from
 * finding a thread. */
static void stop_at_exit(void)
{
    atomic_store(&exiting, true);
    if (!tally_process_is_unusable())
        tally_helpers_stop();
}

bool tally_helper_is_gone_for_good(void)
{
    return atomic_load(&exiting);
}

/* The child has no helper until it needs one. */
static void forget_helpers(void)
{
    for (struct helper *helper = helpers; helper < helpers + MOST_HELPERS; helper++)
        *helper = (struct helper){0};
    count_helpers();
    atomic_store(&asleep, 0);
}

FORK_GUARD(guard, .lock = &lock, .in_child = forget_helpers);

/* ---- Starting ---- */

static bool may_start(void)
{
    return !atomic_load(&exiting) && !atomic_load(&tally_threads_are_forbidden);
}

enum reason { FOR_A_REQUEST, ALL_ARE_BUSY };

/* Under the lock. Returns the place for a new helper, if one is called for. */
static struct helper *claim_place(enum reason reason, int priority)
{
    struct helper *place = NULL;
    for (struct helper *helper = helpers; helper < helpers + MOST_HELPERS; helper++) {
        if (helper->priority < priority && helper->priority < usual_priority)
            atomic_store(&helper->dismissed, true);
        if (!place && !helper->alive && !helper->starting)
            place = helper;
    }
    count_helpers();
    const bool needed = atomic_load(reason == ALL_ARE_BUSY ? &asleep : &serving) == 0;
    if (!place || !needed || !may_start() || tally_now() < next_try)
        return NULL;
    place->starting = place->alive = true;
    place->priority = priority;
    atomic_store(&place->dismissed, false);
    count_helpers();
    atomic_fetch_add(&asleep, 1);
    return place;
}

static void start_helper(enum reason reason)
{
    const int priority = tally_priority();
    lock_acquire(&lock);
    struct helper *place = claim_place(reason, priority);
    const bool has_predecessor = place && place->joinable;
    const bool needs_exit_hook = place && !has_exit_hook;
    if (place) {
        place->joinable = false;
        has_exit_hook = true;
    }
    lock_release(&lock);
    if (!place)
        return;

    if (needs_exit_hook)
        atexit(stop_at_exit);
    /* Joining gives its stack back, which may be the only room there is for another. */
    if (has_predecessor)
        tally_join(place->thread, 0);
    pthread_t thread = 0;
    const bool started = tally_spawn(&thread, helper_main, place);

    lock_acquire(&lock);
    place->thread = thread;
    place->starting = false;
    place->joinable = started;
    if (started) {
        atomic_store(&failing_since, 0);
    } else {
        place->alive = false;
        count_helpers();
        atomic_fetch_sub(&asleep, 1);
        next_try = tally_now() + HELPER_TICK;
        if (atomic_load(&failing_since) == 0)
            atomic_store(&failing_since, tally_now());
    }
    lock_release(&lock);
}

/* Whether the calling thread's priority is higher. Finding out takes system calls, so after a no it
 * gives the same answer for a tick. */
static bool outranks(int priority)
{
    static THREAD_LOCAL uint64_t next_look;
    const uint64_t now = tally_now();
    if (now < next_look)
        return false;
    if (tally_priority() > priority)
        return true;
    next_look = now + HELPER_TICK;
    return false;
}

static void ensure_helper(void)
{
    const int lowest = atomic_load(&lowest_priority);
    if (LIKELY(atomic_load(&serving) > 0 && lowest >= usual_priority))
        return;
    const int saved = errno;
    if (may_start() && (atomic_load(&serving) == 0 || outranks(lowest)))
        start_helper(FOR_A_REQUEST);
    if (atomic_load(&serving) == 0)
        tally_thread.must_throttle = true;
    errno = saved;
}

void tally_job_request(struct job *job)
{
    tally_job_add(job);
    if (!atomic_load(&wanted))
        atomic_store(&wanted, true);
    ensure_helper();
}

bool tally_helper_wake(void)
{
    if (atomic_load(&asleep) == 0)
        return false;
    tally_futex_wake(&wakeups, 1);
    return true;
}

void tally_helper_start_another(void)
{
    if (may_start())
        start_helper(ALL_ARE_BUSY);
}

/* ---- Doing without ---- */

/* A release function may take a lock that the writer holds, so writers do not run
 * them unless the system has refused a thread for some time. */
bool tally_helper_is_unavailable(void)
{
    if (atomic_load(&serving) > 0 || atomic_load(&exiting))
        return false;
    const uint64_t failing = atomic_load(&failing_since);
    return atomic_load(&tally_threads_are_forbidden) ||
           (failing != 0 && time_since(failing) >= STALL);
}

bool tally_helper_stand_in(void)
{
    if (atomic_load(&serving) > 0 || atomic_load(&exiting))
        return false;
    if (!atomic_load(&wanted))
        return atomic_load(&tally_threads_are_forbidden);
    const uint64_t began = tally_now();
    uint64_t due = atomic_load(&next_stand_in);
    if (began < due || !atomic_compare_exchange_strong(&next_stand_in, &due, began + JOB_SLICE))
        return true;
    ensure_helper();
    if (tally_helper_is_unavailable()) {
        run_requests(STANDING_IN);
        raise_to(&next_stand_in, began + min_u64(STAND_IN_DUTY * time_since(began), STALL));
    }
    return true;
}
