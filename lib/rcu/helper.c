#include "rcu/helper.h"

#include "base/misuse.h"
#include "base/wait.h"
#include "rcu/process.h"
#include "rcu/retire.h"
#include "rcu/section.h"
#include "resize/pending.h"
#include "storage/slabs.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define TICK (10 * MILLISECOND)
#define LONGEST_WAIT_AT_EXIT (200 * MILLISECOND)
enum { IDLE_TICKS = 50, TICKS_PER_TRIM = 20 };

_Atomic bool tally_helper_wanted;

/* Held by whichever thread is collecting. */
static pthread_mutex_t collector = PTHREAD_MUTEX_INITIALIZER;
static _Atomic uint32_t barriers_waiting;

/* Set under the process lock. */
static _Atomic bool exiting;

/* Under the process lock. */
static struct {
    pthread_t thread;
    enum { HELPER_NONE, HELPER_RUNNING, HELPER_ENDED } state;
    uint64_t next_try;
    bool exit_hook_installed;
} helper;

static void collector_lock(void)
{
    pthread_mutex_lock(&collector);
}

static void collector_unlock(void)
{
    pthread_mutex_unlock(&collector);
}

/* ---- The thread ---- */

static bool work_one_tick(void)
{
    /* A mutex is not fair, and a barrier does this same work. */
    if (atomic_load(&barriers_waiting) > 0) {
        tally_sleep(TICK);
        return true;
    }
    collector_lock();
    const uint64_t next_tick = tally_now() + TICK;
    const bool resizing = tally_resizes_tend(next_tick);
    const bool released = tally_retire_collect(&exiting);
    collector_unlock();
    const uint64_t now = tally_now();
    if (now < next_tick)
        tally_sleep(next_tick - now);
    return resizing || released;
}

static bool may_end(void)
{
    if (!atomic_load(&exiting)) {
        atomic_store(&tally_helper_wanted, false);
        tally_grace_period();
        if (tally_retire_backlog().items > 0 || tally_resizes_are_open())
            atomic_store(&tally_helper_wanted, true);
        collector_lock();
        tally_retire_trim();
        tally_slabs_trim(true);
        collector_unlock();
    }
    tally_process_lock();
    const bool ending = atomic_load(&exiting) || !helper_is_wanted();
    if (ending && helper.state == HELPER_RUNNING)
        helper.state = HELPER_ENDED;
    tally_process_unlock();
    return ending;
}

/* A helper joins the one before if that was still on its way out, since the writer that started it
 * must not wait. */
static void *helper_main(void *predecessor)
{
    if (predecessor)
        pthread_join((pthread_t)predecessor, NULL);
    pthread_setname_np(pthread_self(), "tally-helper");
    /* The writer may be pinned to a processor that it never leaves. */
    cpu_set_t processors;
    if (sched_getaffinity(getpid(), sizeof processors, &processors) == 0)
        sched_setaffinity(0, sizeof processors, &processors);

    thread_admit(WRITES, __func__);
    do {
        for (unsigned tick = 1, idle = 0; idle < IDLE_TICKS && !atomic_load(&exiting); tick++) {
            idle = work_one_tick() ? 0 : idle + 1;
            if (tick % TICKS_PER_TRIM == 0)
                tally_slabs_trim(false);
        }
    } while (!may_end());
    return NULL;
}

/* ---- Starting and stopping it ---- */

/* Keeps release functions from running while the program takes itself apart, and leak checkers from
 * finding a thread. The wait is bounded because a reader may never leave its section. */
static void stop_at_exit(void)
{
    if (tally_threads_are_refused())
        return;
    tally_process_lock();
    atomic_store(&exiting, true);
    const bool joinable = helper.state != HELPER_NONE;
    const pthread_t thread = helper.thread;
    helper.state = HELPER_NONE;
    tally_process_unlock();
    if (!joinable || pthread_equal(thread, pthread_self()))
        return;

    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    const uint64_t nanoseconds = (uint64_t)deadline.tv_nsec + LONGEST_WAIT_AT_EXIT;
    deadline.tv_sec += (time_t)(nanoseconds / SECOND);
    deadline.tv_nsec = (long)(nanoseconds % SECOND);
    if (pthread_timedjoin_np(thread, NULL, &deadline) != 0)
        pthread_detach(thread);
}

static void start_thread(void)
{
    if (tally_now() < helper.next_try)
        return;
    if (!helper.exit_hook_installed)
        helper.exit_hook_installed = atexit(stop_at_exit) == 0;

    /* Joining gives its stack back, which may be the only room there is for another. */
    if (helper.state == HELPER_ENDED && pthread_tryjoin_np(helper.thread, NULL) == 0)
        helper.state = HELPER_NONE;
    void *predecessor = helper.state == HELPER_ENDED ? as_pointer((uint64_t)helper.thread) : NULL;
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    if (pthread_create(&thread, NULL, helper_main, predecessor) == 0) {
        helper.thread = thread;
        helper.state = HELPER_RUNNING;
    } else {
        helper.next_try = tally_now() + TICK;
        tally_self.must_pace = true;
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void tally_helper_summon(void)
{
    const int saved = errno;
    tally_process_lock();
    if (helper.state != HELPER_RUNNING && !atomic_load(&exiting))
        start_thread();
    if (helper.state == HELPER_RUNNING)
        atomic_store(&tally_helper_wanted, true);
    tally_process_unlock();
    errno = saved;
}

/* A fork does not wait for the collector, whose release functions may want a lock that the forking
 * thread holds. A release that was running then is never finished in the child. */
void tally_helper_forget(void)
{
    if (!tally_self.releasing)
        collector = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    helper.state = HELPER_NONE;
    atomic_store(&barriers_waiting, 0);
    atomic_store(&tally_helper_wanted, false);
    tally_retire_forget_collector();
}

/* ---- Doing its work in its place ---- */

/* With the collector's lock, which it releases. */
static void collect_everything(void)
{
    static const _Atomic bool never = false;
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    do {
        tally_resizes_finish();
        tally_self.retired = false;
        tally_retire_collect(&never);
    } while (tally_self.retired);
    tally_retire_trim();
    tally_slabs_trim(false);
    collector_unlock();
    pthread_setcancelstate(cancel_state, NULL);
}

void tally_helper_stand_in(void)
{
    if (!atomic_load(&exiting) && pthread_mutex_trylock(&collector) == 0)
        collect_everything();
}

void tally_barrier(void)
{
    thread_admit(READS, __func__);
    if (tally_self.releasing)
        tally_misuse(__func__, "called from a release function, which it would wait for");
    if (section_is_open())
        tally_misuse(__func__,
                     "called inside a read section or a callback, which it would wait for");
    atomic_fetch_add(&barriers_waiting, 1);
    collector_lock();
    atomic_fetch_sub(&barriers_waiting, 1);
    collect_everything();
}
