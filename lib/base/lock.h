/* Locks on state of the whole process, and how fork() gets past them.
 *
 * The usual way, taking every lock in a pthread_atfork() hook, can deadlock: a later hook may want
 * a lock of the program's whose holder is waiting for one of ours. So a fork takes nothing. It asks
 * other threads to hold back from these locks, and waits until all are free. Both sides wait for a
 * bounded time. The child then looks at each lock, and is unusable if a thread vanished with one.
 *
 * Each module owns its lock and registers its own guard. docs/design.md has the lock order. */
#ifndef TALLY_LIB_BASE_LOCK_H
#define TALLY_LIB_BASE_LOCK_H

#include "base/wait.h"

/* Zero is unlocked. */
struct lock {
    struct spinlock spin;
};

extern INTERNAL _Atomic uint32_t tally_forks_running;

/* Whether the thread must hold back for a fork. It asks after announcing what it is about to do, as
 * a fork announces itself before it looks: so one of the two sees the other. */
__attribute__((cold)) bool tally_must_hold_back(void);

/* Sleeps while a fork is running, for a bounded time. */
void tally_hold_back(void);

/* Between these the thread is in the middle of something that a fork waits for, so it never holds
 * back. They nest. */
void tally_fork_exemption_begin(void);
void tally_fork_exemption_end(void);

/* The same question, with the usual answer inlined. */
static inline bool fork_is_in_the_way(void)
{
    return UNLIKELY(atomic_load(&tally_forks_running) != 0) && tally_must_hold_back();
}

static inline bool lock_is_held(const struct lock *lock)
{
    return atomic_load(&lock->spin.held);
}

static inline void lock_release(struct lock *lock)
{
    spin_unlock(&lock->spin);
}

/* Never waits. */
static inline bool lock_try(struct lock *lock)
{
    if (fork_is_in_the_way() || !spin_try_lock(&lock->spin))
        return false;
    if (!fork_is_in_the_way())
        return true;
    lock_release(lock);
    return false;
}

__attribute__((cold)) void tally_lock_wait(struct lock *lock);

/* The holder does a bounded amount of work: it does not allocate, map, wait, take another lock or
 * call the program. A module that needs an outer lock takes an exemption with it. */
static inline void lock_acquire(struct lock *lock)
{
    if (!lock_try(lock))
        tally_lock_wait(lock);
}

enum patience { MAY_WAIT, MUST_NOT_WAIT };

static inline bool lock_with(struct lock *lock, enum patience patience)
{
    if (patience == MUST_NOT_WAIT)
        return lock_try(lock);
    lock_acquire(lock);
    return true;
}

/* What a module tells fork(). Any member may be NULL. */
struct fork_guard {
    const struct lock *lock;
    /* Whether another thread is at a point where a child could not do without it. Once the fork
     * has `waited` so many nanoseconds, the module may decide that such a thread is harmless. */
    bool (*is_busy)(uint64_t waited);
    /* In a usable child: forgets the threads that are gone. */
    void (*in_child)(void);
    struct fork_guard *next;
};

void tally_fork_guard_add(struct fork_guard *guard);

#define FORK_GUARD(name, ...)                                 \
    static struct fork_guard name;                            \
    __attribute__((constructor)) static void add_##name(void) \
    {                                                         \
        tally_fork_guard_add(&name);                          \
    }                                                         \
    static struct fork_guard name = {__VA_ARGS__}

/* Has other threads hold back, and waits until no guard is busy. */
void tally_guards_before_fork(void);

/* Runs each guard's `in_child`, unless a guard is busy. It then returns false: the child is
 * unusable. */
bool tally_guards_in_child(void);

/* Lets other threads go on. Call it in the child too, where an earlier hook of the program's may
 * have started some. */
void tally_guards_after_fork(void);

#endif
