#include "base/lock.h"

#include <limits.h>
#include <sys/mman.h>
#include <unistd.h>

/* How long a fork waits for the locks. A holder has little to do, but at a low priority on a busy
 * machine it can be kept from the processor for seconds. */
#define FORK_PATIENCE (10 * SECOND)

/* How long a thread holds back. The fork may be waiting for it, in a later hook that wants a lock
 * of the program's. So after THREAD_PATIENCE the thread is exempt for a MOMENT, and then holds back
 * again. */
#define THREAD_PATIENCE (100 * MILLISECOND)
#define MOMENT (2 * MILLISECOND)

_Atomic uint32_t tally_forks_running;
static _Atomic uint32_t forks_ended; /* a futex */
static _Atomic(struct fork_guard *) guards;

/* If a fork has waited long for the locks, other threads may be exempt just as the process is
 * copied, and take one. So the fork advances this before its last look at the locks. That cancels
 * those exemptions, and each thread holds back for another THREAD_PATIENCE. */
static _Atomic uint32_t renewals;

static THREAD_LOCAL uint32_t exemptions;
static THREAD_LOCAL uint32_t renewals_seen;
static THREAD_LOCAL uint64_t exempt_until;

/* ---- Holding back ---- */

void tally_fork_exemption_begin(void)
{
    exemptions++;
}

void tally_fork_exemption_end(void)
{
    exemptions--;
}

bool tally_must_hold_back(void)
{
    return exemptions == 0 &&
           (tally_now() >= exempt_until || renewals_seen != atomic_load(&renewals));
}

/* False if a fork is still running after that long. */
static bool await_forks(uint64_t patience)
{
    for (const uint64_t began = tally_now();;) {
        const uint32_t ended = atomic_load(&forks_ended);
        const uint64_t waited = time_since(began);
        if (atomic_load(&tally_forks_running) == 0 || waited >= patience)
            return waited < patience;
        tally_futex_wait(&forks_ended, ended, patience - waited);
    }
}

void tally_hold_back(void)
{
    if (!fork_is_in_the_way())
        return;
    exempt_until = 0;
    renewals_seen = atomic_load(&renewals);
    if (await_forks(THREAD_PATIENCE))
        return;
    /* A large process may simply be slow to copy. This advice changes nothing, but it waits for
     * the kernel's lock on the address space, which the copying holds. */
    const size_t page = (size_t)getpagesize();
    madvise(as_pointer(as_bits(&forks_ended) / page * page), page, MADV_NORMAL);
    if (!await_forks(MOMENT))
        exempt_until = tally_now() + MOMENT;
}

void tally_lock_wait(struct lock *lock)
{
    unsigned round = 0;
    do {
        while (lock_is_held(lock))
            tally_back_off(round++);
        tally_hold_back();
    } while (!lock_try(lock));
}

/* ---- Forking ---- */

void tally_fork_guard_add(struct fork_guard *guard)
{
    guard->next = atomic_load(&guards);
    atomic_store(&guards, guard);
}

static bool any_is_busy(uint64_t waited)
{
    bool busy = false;
    for (const struct fork_guard *guard = atomic_load(&guards); guard; guard = guard->next) {
        busy |= guard->lock && lock_is_held(guard->lock);
        busy |= guard->is_busy && guard->is_busy(waited);
    }
    return busy;
}

/* The exemption lets a later hook of the program's call the library. */
void tally_guards_before_fork(void)
{
    tally_fork_exemption_begin();
    atomic_fetch_add(&tally_forks_running, 1);
    const uint64_t began = tally_now();
    for (unsigned round = 0; time_since(began) < FORK_PATIENCE; round++) {
        if (!any_is_busy(time_since(began))) {
            if (time_since(began) < THREAD_PATIENCE / 2)
                return;
            atomic_fetch_add(&renewals, 1);
            if (!any_is_busy(time_since(began)))
                return;
        }
        tally_back_off(round);
    }
}

void tally_guards_after_fork(void)
{
    tally_fork_exemption_end();
    atomic_fetch_sub(&tally_forks_running, 1);
    tally_futex_wake(&forks_ended, INT_MAX);
}

bool tally_guards_in_child(void)
{
    atomic_store(&tally_forks_running, 1); /* any other thread that was forking is gone */
    if (any_is_busy(0))
        return false;
    for (const struct fork_guard *guard = atomic_load(&guards); guard; guard = guard->next) {
        if (guard->in_child)
            guard->in_child();
    }
    return true;
}
