/* Reports have a thread of their own, since a slow disk must not hold up the helper. */
#include "report/reporter.h"

#include "base/sized.h"
#include "base/wait.h"
#include "format/formats.h"
#include "inspect/sampler.h"
#include "rcu/process.h"
#include "rcu/thread.h"
#include "report/environment.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { LONGEST_JOIN = 5 }; /* seconds */

struct plan {
    tally_schedule when; /* without its path */
    char path[PATH_MAX]; /* absolute, with %p still in it; empty for no plan */
    bool has_pid;
};

/* Under the process lock. */
static struct {
    struct plan plan;
    struct sigaction displaced; /* by the handler for plan.when.signal */
    pthread_t thread;
    bool running, hooked, exiting;
} reporter;

static _Atomic bool interrupted_by_fork;
static _Atomic bool signalled, failing;
static _Atomic uint32_t wakeups; /* a futex, which a signal handler may wake */

static void wake_reporter(void)
{
    atomic_fetch_add(&wakeups, 1);
    syscall(SYS_futex, &wakeups, FUTEX_WAKE_PRIVATE, INT_MAX);
}

static void on_signal(int signal)
{
    (void)signal;
    const int saved = errno;
    atomic_store(&signalled, true);
    wake_reporter();
    errno = saved;
}

/* ---- Writing ---- */

/* False if it does not fit. */
static bool expand(const char *pattern, char *path, bool *has_pid)
{
    size_t length = 0;
    for (const char *c = pattern; *c && length < PATH_MAX - 16; c++) {
        if (c[0] == '%' && c[1] == 'p') {
            length += (size_t)snprintf(path + length, 16, "%d", getpid());
            *has_pid = true;
        } else {
            path[length++] = *c;
        }
        c += c[0] == '%' && (c[1] == 'p' || c[1] == '%');
    }
    path[length] = '\0';
    return length < PATH_MAX - 16;
}

static void write_report(struct plan *plan, unsigned flags)
{
    char path[PATH_MAX];
    expand(plan->path, path, &plan->has_pid);
    const tally_status status =
        tally_report_to_file(NULL, plan->when.format, plan->when.flags | flags, path);
    if (!atomic_exchange(&failing, status != TALLY_OK) && status != TALLY_OK)
        fprintf(stderr, "tally: cannot write the report to %s: %s\n", path,
                status == TALLY_IO_ERROR ? strerror(errno) : tally_status_message(status));
}

/* ---- The thread ---- */

static bool is_current(struct plan *plan)
{
    tally_process_lock();
    const bool current = reporter.running && pthread_equal(reporter.thread, pthread_self());
    *plan = reporter.plan;
    tally_process_unlock();
    return current;
}

/* A process whose main thread has left by pthread_exit() ends with its last thread, so this one
 * must not stay on alone. Nothing signals that. The kernel counts the main thread as a zombie. */
static bool is_last_thread(void)
{
    char status[4096];
    const int file = open("/proc/self/status", O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    const ssize_t length = read(file, status, sizeof status - 1);
    close(file);
    status[length > 0 ? length : 0] = '\0';
    return strstr(status, "\nState:\tZ") && strstr(status, "\nThreads:\t2\n");
}

static void *reporter_main(void *unused)
{
    pthread_setname_np(pthread_self(), "tally-reporter");
    struct plan plan;
    for (uint64_t last = tally_now();;) {
        const uint32_t seen = atomic_load(&wakeups);
        if (!is_current(&plan) || is_last_thread())
            return unused;
        const uint64_t interval = (uint64_t)(plan.when.interval * SECOND);
        const uint64_t waited = tally_now() - last;
        const bool due = interval != 0 && waited >= interval;
        if (atomic_exchange(&signalled, false) || due) {
            write_report(&plan, 0);
            last = due ? tally_now() : last;
        } else {
            const uint64_t left = interval != 0 ? min_u64(interval - waited, SECOND) : SECOND;
            const struct timespec span = {(time_t)(left / SECOND), (long)(left % SECOND)};
            syscall(SYS_futex, &wakeups, FUTEX_WAIT_PRIVATE, seen, &span);
        }
    }
}

/* With the process lock held, for which the thread then waits. */
static bool start_thread(const tally_schedule *when)
{
    pthread_t thread = reporter.thread;
    const bool wanted = (when->signal != 0 || when->interval > 0) && !reporter.exiting;
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const bool failed = wanted && pthread_create(&thread, NULL, reporter_main, NULL) != 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (!failed) {
        reporter.thread = thread;
        reporter.running = wanted;
    }
    return !failed;
}

/* For a thread that is out of office. The wait is bounded because a write may never end. */
static void dismiss(pthread_t thread)
{
    wake_reporter();
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += LONGEST_JOIN;
    if (pthread_timedjoin_np(thread, NULL, &deadline) != 0)
        pthread_detach(thread);
}

/* ---- The life of the process ---- */

static void report_at_exit(void)
{
    if (tally_threads_are_refused())
        return;
    tally_process_lock();
    struct plan plan = reporter.plan;
    const pthread_t thread = reporter.thread;
    const bool running = reporter.running;
    reporter.running = false;
    reporter.exiting = true;
    tally_process_unlock();
    if (running)
        dismiss(thread);
    if (plan.when.at_exit)
        write_report(&plan, TALLY_ENDED);
}

/* No thread starts here, since most children only exec. The signal stays caught: one sent to the
 * whole process group must not kill the children. */
static void after_fork_in_child(void)
{
    reporter.running = false;
    atomic_store(&signalled, false);
    atomic_store(&interrupted_by_fork, reporter.plan.has_pid);
    reporter.plan.when.at_exit &= reporter.plan.has_pid;
    tally_sample_countdown = 0;
}

void tally_reporter_resume(void)
{
    if (LIKELY(!atomic_load(&interrupted_by_fork)))
        return;
    tally_process_lock();
    if (atomic_load(&interrupted_by_fork) && start_thread(&reporter.plan.when))
        atomic_store(&interrupted_by_fork, false);
    tally_process_unlock();
}

static void install_hooks(void)
{
    reporter.hooked =
        pthread_atfork(NULL, NULL, after_fork_in_child) == 0 && atexit(report_at_exit) == 0;
}

/* ---- Setting the schedule ---- */

static bool is_ours(int signal)
{
    struct sigaction action;
    return sigaction(signal, NULL, &action) == 0 && action.sa_handler == on_signal;
}

bool tally_signal_is_free(int signal)
{
    static const int fatal[] = {SIGKILL, SIGSTOP, SIGSEGV, SIGBUS, SIGFPE,
                                SIGILL,  SIGABRT, SIGTRAP, SIGSYS};
    for (size_t i = 0; i < sizeof fatal / sizeof *fatal; i++) {
        if (signal == fatal[i])
            return false;
    }
    struct sigaction action;
    return sigaction(signal, NULL, &action) == 0 &&
           (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN || is_ours(signal));
}

static void move_handler(int from, int to)
{
    if (from == to && is_ours(to))
        return;
    if (from != 0 && is_ours(from))
        sigaction(from, &reporter.displaced, NULL);
    if (to != 0)
        sigaction(to, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_RESTART},
                  &reporter.displaced);
}

/* The program may change its directory later. That directory's name may have a % of its own. */
static tally_status make_absolute(const char *path, char *out)
{
    char directory[PATH_MAX] = "";
    if (*path != '/' && !getcwd(directory, sizeof directory))
        return TALLY_IO_ERROR;
    size_t length = 0;
    for (const char *c = directory; *c && length < PATH_MAX - 2; c++) {
        if (*c == '%')
            out[length++] = '%';
        out[length++] = *c;
    }
    const size_t room = PATH_MAX - length;
    const int wanted = snprintf(out + length, room, "%s%s", length > 0 ? "/" : "", path);
    return (size_t)wanted < room ? TALLY_OK : TALLY_INVALID;
}

static tally_status make_plan(const tally_schedule *given, struct plan *plan)
{
    const bool timed = given->interval >= SHORTEST_INTERVAL && given->interval <= LONGEST_INTERVAL;
    if (!given->path || !*given->path || (!timed && given->interval != 0) ||
        (given->signal != 0 && !tally_signal_is_free(given->signal)) ||
        (!timed && given->signal == 0 && !given->at_exit))
        return TALLY_INVALID;
    plan->when = *given;
    plan->when.path = NULL;
    tally_status status = tally_format_check(given->format, given->flags);
    if (status == TALLY_OK)
        status = make_absolute(given->path, plan->path);
    char path[PATH_MAX];
    return status == TALLY_OK && !expand(plan->path, path, &plan->has_pid) ? TALLY_INVALID : status;
}

tally_status tally_reporter_set(const tally_schedule *schedule)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    struct plan plan = {0};
    if (schedule) {
        const tally_status status = make_plan(schedule, &plan);
        if (status != TALLY_OK)
            return status;
        pthread_once(&once, install_hooks);
        if (!reporter.hooked)
            return TALLY_NO_MEMORY;
    }
    tally_process_lock();
    const pthread_t predecessor = reporter.thread;
    const bool had_thread = reporter.running;
    const bool started = start_thread(&plan.when);
    if (started) {
        move_handler(reporter.plan.when.signal, plan.when.signal);
        reporter.plan = plan;
        atomic_store(&interrupted_by_fork, false);
        atomic_store(&failing, false);
    }
    tally_process_unlock();
    if (started && had_thread)
        dismiss(predecessor);
    return started ? TALLY_OK : TALLY_NO_MEMORY;
}

tally_status tally_report_schedule_sized(const tally_schedule *given, size_t size)
{
    thread_admit(READS, "tally_report_schedule");
    tally_environment_apply();
    tally_schedule schedule;
    if (!read_sized(given, size, &schedule, sizeof schedule))
        return TALLY_INVALID;
    return tally_reporter_set(given ? &schedule : NULL);
}
