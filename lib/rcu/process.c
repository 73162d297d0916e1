#include "rcu/process.h"

#include "rcu/helper.h"
#include "rcu/readers.h"
#include "rcu/section.h"
#include "rcu/thread.h"
#include "resize/pending.h"
#include "storage/slabs.h"

#include <pthread.h>
#include <stdatomic.h>
#include <tally/table.h>

static pthread_mutex_t work_mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t process_mutex = PTHREAD_MUTEX_INITIALIZER;
static _Atomic bool program_calls_urcu_hooks;

/* What before_fork() did, for the hook that follows it on the same thread. */
static _Thread_local enum { TOOK_NOTHING, TOOK_OWN_LOCKS, TOOK_URCU_LOCKS_TOO } fork_state;

void tally_work_lock(void)
{
    pthread_mutex_lock(&work_mutex);
}

void tally_work_unlock(void)
{
    pthread_mutex_unlock(&work_mutex);
}

void tally_process_lock(void)
{
    pthread_mutex_lock(&process_mutex);
}

void tally_process_unlock(void)
{
    pthread_mutex_unlock(&process_mutex);
}

void tally_skip_urcu_fork_hooks(void)
{
    atomic_store(&program_calls_urcu_hooks, true);
}

/* liburcu's hook waits for a running grace period. From inside a read section that would never end,
 * so such a fork takes nothing and its child may not use the library. The process lock comes last
 * because a reader, which that grace period is waiting for, may want it. */
static void before_fork(void)
{
    fork_state = TOOK_NOTHING;
    if (tally_threads_are_refused() || tally_self.releasing ||
        (tally_reader_is_registered() && section_is_open()))
        return;
    fork_state = atomic_load(&program_calls_urcu_hooks) ? TOOK_OWN_LOCKS : TOOK_URCU_LOCKS_TOO;
    /* A hook of the program's may run inside these, and could not make the thread's first call. */
    if (fork_state == TOOK_URCU_LOCKS_TOO)
        thread_admit(READS, "fork");
    tally_work_lock();
    if (fork_state == TOOK_URCU_LOCKS_TOO)
        tally_readers_before_fork();
    tally_process_lock();
    tally_slabs_lock_all();
}

static void undo_before_fork(void (*urcu_hook)(void))
{
    tally_slabs_unlock_all();
    tally_process_unlock();
    if (fork_state == TOOK_URCU_LOCKS_TOO)
        urcu_hook();
    tally_work_unlock();
}

static void after_fork_in_parent(void)
{
    if (fork_state != TOOK_NOTHING)
        undo_before_fork(tally_readers_after_fork_in_parent);
}

static void after_fork_in_child(void)
{
    tally_helper_forget();
    tally_readers_forget_others();
    if (fork_state == TOOK_NOTHING) {
        tally_threads_refuse();
        return;
    }
    tally_threads_forget_others();
    tally_resizes_forget_writers();
    undo_before_fork(urcu_bp_after_fork_child);
}

void tally_fork_hooks_install(void)
{
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}
