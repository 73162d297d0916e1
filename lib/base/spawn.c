#include "base/spawn.h"

#include "base/wait.h"

#include <sched.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The program's release functions run on it, and musl's default is only 128 KiB. */
enum { SMALLEST_STACK = 2 << 20 };

_Atomic bool tally_threads_are_forbidden;

bool tally_signal_is_a_fault(int signal)
{
    return signal == SIGSEGV || signal == SIGBUS || signal == SIGFPE || signal == SIGILL ||
           signal == SIGTRAP || signal == SIGSYS || signal == SIGABRT;
}

/* Faults stay unblocked: a blocked one would kill the process without running any handler. */
bool tally_spawn(pthread_t *thread, void *(*function)(void *), void *argument)
{
    sigset_t blocked, before;
    sigfillset(&blocked);
    for (int signal = 1; signal < SIGRTMIN; signal++) {
        if (tally_signal_is_a_fault(signal))
            sigdelset(&blocked, signal);
    }
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    pthread_attr_t attributes;
    size_t stack_bytes;
    pthread_attr_init(&attributes);
    if (pthread_attr_getstacksize(&attributes, &stack_bytes) == 0 && stack_bytes < SMALLEST_STACK)
        pthread_attr_setstacksize(&attributes, SMALLEST_STACK);
    const bool started = pthread_create(thread, &attributes, function, argument) == 0;
    pthread_attr_destroy(&attributes);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return started;
}

/* Common seccomp filters kill for sched_setaffinity(), so it is called only if it changes
 * something. */
void tally_spawned(const char *name)
{
    pthread_setname_np(pthread_self(), name);
    cpu_set_t own, wanted;
    if (sched_getaffinity(0, sizeof own, &own) == 0 &&
        sched_getaffinity(getpid(), sizeof wanted, &wanted) == 0 && !CPU_EQUAL(&own, &wanted))
        sched_setaffinity(0, sizeof wanted, &wanted);
}

void tally_join(pthread_t thread, uint64_t nanoseconds)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    const struct timespec deadline =
        timespec_of((uint64_t)now.tv_sec * SECOND + (uint64_t)now.tv_nsec + nanoseconds);
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    if (pthread_equal(thread, pthread_self()) || pthread_timedjoin_np(thread, NULL, &deadline) != 0)
        pthread_detach(thread);
    pthread_setcancelstate(cancel_state, NULL);
}

/* On Linux both calls are about the thread. musl has no working wrapper for the first. */
int tally_priority(void)
{
    enum { IDLE = -100 };
    const long policy = syscall(SYS_sched_getscheduler, 0) & ~SCHED_RESET_ON_FORK;
    return policy == SCHED_IDLE ? IDLE
                                : -2 * getpriority(PRIO_PROCESS, 0) - (policy == SCHED_BATCH);
}
