/* Reports have a thread of their own, since a slow disk must not hold up the helper. */
#include "report/reporter.h"

#include "base/lock.h"
#include "base/sanitizers.h"
#include "base/sized.h"
#include "base/spawn.h"
#include "format/formats.h"
#include "inspect/statistics.h"
#include "rcu/thread.h"
#include "report/destination.h"
#include "report/environment.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* How long to wait for the thread to end, since a write to a file may block for ever. */
#define LONGEST_JOIN (5 * SECOND)

struct report_plan {
    tally_schedule when; /* without its path */
    struct pattern path;
    bool signal_replaces_exit;
};

/* An outer lock, held across the start of a thread, so no call on a table waits for it. A fork
 * waits only for the inner one, under which the plan is replaced. */
static struct spinlock changing;

static struct lock lock;

/* Under `changing`. */
static struct {
    struct report_plan plan;
    struct sigaction displaced; /* by the handler for plan.when.signal */
    pthread_t thread;
    bool running, hooked, exiting;
} reporter;

static _Atomic bool signalled, reported, failing;
static _Atomic uint32_t wakeups; /* a futex, which a signal handler may wake */

static void on_signal(int signal)
{
    (void)signal;
    atomic_store(&signalled, true);
    tally_futex_wake(&wakeups, INT_MAX);
}

static bool is_ours(int signal)
{
    struct sigaction action;
    return sigaction(signal, NULL, &action) == 0 && action.sa_handler == on_signal;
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

/* ---- Writing ---- */

/* Says so on stderr, but not again until a report has succeeded. */
static void complain(const char *path, const char *reason)
{
    if (!atomic_exchange(&failing, true))
        fprintf(stderr, "tally: cannot write the report to %s: %s\n", path, reason);
}

static void write_report(const struct report_plan *plan, unsigned flags)
{
    char path[PATH_MAX];
    tally_pattern_expand(&plan->path, path);
    const tally_status status =
        tally_report_to_file(NULL, plan->when.format, plan->when.flags | flags, path);
    if (status == TALLY_OK) {
        atomic_store(&reported, true);
        atomic_store(&failing, false);
    } else {
        complain(path, status == TALLY_IO_ERROR ? strerror(errno) : tally_status_message(status));
    }
}

/* Complains at start-up if the file cannot be written, so that nobody learns that only at the end
 * of a long run. The schedule stays in force, since the program may yet make the folder. */
static OUT_OF_LINE void check_destination(const struct pattern *pattern)
{
    char path[PATH_MAX], copy[PATH_MAX];
    tally_pattern_expand(pattern, path);
    struct stat found;
    if (stat(path, &found) == 0) {
        if (S_ISDIR(found.st_mode))
            complain(path, strerror(EISDIR));
    } else if (errno != ENOENT || access(dirname(memcpy(copy, path, sizeof copy)), W_OK) != 0) {
        complain(path, errno == ENOENT ? "its folder does not exist" : strerror(errno));
    }
}

/* ---- The thread ---- */

static bool is_current(struct report_plan *plan)
{
    spin_lock(&changing);
    const bool current = reporter.running && pthread_equal(reporter.thread, pthread_self());
    *plan = reporter.plan;
    spin_unlock(&changing);
    return current;
}

/* A process whose main thread has called pthread_exit() ends with its last thread, so this one must
 * not stay on alone. There is no notice of that, so it polls. /proc still counts the main thread,
 * as a zombie. */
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
    tally_spawned("tally-reporter");
    struct report_plan plan;
    /* It opens no file at first, when a daemon may be closing and reopening its descriptors. */
    bool is_new = true;
    for (uint64_t last = tally_now();; is_new = false) {
        const uint32_t seen = atomic_load(&wakeups);
        if (!is_current(&plan) || (!is_new && is_last_thread()))
            return unused;
        const uint64_t interval = (uint64_t)(plan.when.interval * SECOND);
        const uint64_t waited = tally_now() - last;
        const bool due = interval != 0 && waited >= interval;
        if (atomic_exchange(&signalled, false) || due) {
            if (plan.path.has_pid || tally_succession_claim())
                write_report(&plan, 0);
            last = due ? tally_now() : last;
        } else {
            const uint64_t left = interval != 0 ? min_u64(interval - waited, SECOND) : SECOND;
            tally_futex_wait(&wakeups, seen, left);
        }
    }
}

static bool takes_a_thread(const tally_schedule *when)
{
    return when->signal != 0 || when->interval > 0;
}

/* Under `changing`, which the new thread takes before it does anything. */
static tally_status put_in_force(const struct report_plan *plan)
{
    pthread_t thread = reporter.thread;
    const bool wanted = takes_a_thread(&plan->when) && !reporter.exiting;
    if (wanted && atomic_load(&tally_threads_are_forbidden))
        return TALLY_UNSUPPORTED;
    if (wanted && !tally_spawn(&thread, reporter_main, NULL))
        return TALLY_NO_MEMORY;
    lock_acquire(&lock);
    reporter.thread = thread;
    reporter.running = wanted;
    if (plan != &reporter.plan) {
        move_handler(reporter.plan.when.signal, plan->when.signal);
        reporter.plan = *plan;
    }
    lock_release(&lock);
    atomic_store(&reported, false);
    atomic_store(&failing, false);
    return TALLY_OK;
}

/* For a thread that is no longer current. */
static void dismiss(pthread_t thread)
{
    tally_futex_wake(&wakeups, INT_MAX);
    tally_join(thread, LONGEST_JOIN);
}

/* ---- The life of the process ---- */

static void report_at_exit(void)
{
    if (tally_process_is_unusable())
        return;
    spin_lock(&changing);
    struct report_plan plan = reporter.plan;
    const pthread_t thread = reporter.thread;
    const bool running = reporter.running;
    reporter.running = false;
    reporter.exiting = true;
    spin_unlock(&changing);
    if (running)
        dismiss(thread);
    tally_own_prospect = GETS_NO_MORE;
    const bool replaced = plan.signal_replaces_exit && atomic_load(&reported);
    if (plan.when.at_exit && !replaced && (plan.path.has_pid || tally_succession_claim_at_exit()))
        write_report(&plan, TALLY_ENDED);
}

/* The signal stays caught: one sent to the whole process group must not kill the children. */
static void forget_thread(void)
{
    atomic_store(&changing.held, false);
    reporter.running = false;
    atomic_store(&signalled, false);
    atomic_store(&reported, false);
    tally_succession_in_child();
}

FORK_GUARD(guard, .lock = &lock, .in_child = forget_thread);

/* A daemon may never call the library again before its report is wanted, so the thread starts at
 * once. ThreadSanitizer would stop a child that started one. */
static void restart_in_child(void)
{
    if (tally_process_is_unusable() || race_checker_is_present())
        return;
    const int saved = errno;
    spin_lock(&changing);
    put_in_force(&reporter.plan);
    spin_unlock(&changing);
    errno = saved;
}

/* A child runs the hooks in the order that they were installed. By now the library's own and the
 * allocator's are in place, and starting a thread needs both to have run. */
static void install_hooks(void)
{
    reporter.hooked = atexit(report_at_exit) == 0 &&
                      pthread_atfork(tally_succession_before_fork, NULL, restart_in_child) == 0;
}

/* ---- Setting the schedule ---- */

static tally_status make_plan(const tally_schedule *given, struct report_plan *plan)
{
    const bool timed = given->interval >= SHORTEST_INTERVAL && given->interval <= LONGEST_INTERVAL;
    if (!given->path || !*given->path || (!timed && given->interval != 0) ||
        (given->signal != 0 && !tally_signal_is_free(given->signal) && !is_ours(given->signal)) ||
        (!timed && given->signal == 0 && !given->at_exit))
        return TALLY_INVALID;
    plan->when = *given;
    plan->when.path = NULL;
    const tally_status status = tally_format_check(given->format, given->flags);
    return status == TALLY_OK ? tally_pattern_make(&plan->path, given->path) : status;
}

/* Fills in the rest of *plan, unless the schedule is NULL. */
static tally_status set_schedule(const tally_schedule *schedule, struct report_plan *plan)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (schedule) {
        const tally_status status = make_plan(schedule, plan);
        if (status != TALLY_OK)
            return status;
        pthread_once(&once, install_hooks);
        if (!reporter.hooked || (!plan->path.has_pid && !tally_succession_begin()))
            return TALLY_NO_MEMORY;
    }
    spin_lock(&changing);
    const pthread_t predecessor = reporter.thread;
    const bool had_thread = reporter.running;
    const tally_status status = put_in_force(plan);
    spin_unlock(&changing);
    if (status == TALLY_OK && had_thread)
        dismiss(predecessor);
    return status;
}

static void follow_environment(void)
{
    const int saved = errno;
    const tally_schedule *schedule = &tally_settings()->schedule;
    /* Static, since the thread that makes the first table may have little stack. */
    static struct report_plan plan;
    plan.signal_replaces_exit = tally_settings()->signal_replaces_exit;
    const tally_status status = schedule->path ? set_schedule(schedule, &plan) : TALLY_OK;
    if (status == TALLY_OK && schedule->path)
        check_destination(&plan.path);
    else if (status == TALLY_UNSUPPORTED && tally_format_check(schedule->format, 0) == TALLY_OK)
        tally_complain_of_reports("this program allows no thread, which a signal or an interval "
                                  "needs; TALLY_REPORT_AT_EXIT needs none");
    else if (status == TALLY_UNSUPPORTED)
        tally_complain_of_reports(
            "this build leaves out that format; TALLY_REPORT_FORMAT takes text or prometheus");
    else if (status == TALLY_INVALID)
        tally_complain_of_reports("TALLY_REPORT_FILE takes a path of under 4000 bytes");
    else if (status == TALLY_IO_ERROR)
        tally_complain_of_reports(
            "TALLY_REPORT_FILE takes an absolute path while the working directory is unknown");
    else if (status != TALLY_OK)
        tally_complain_of_reports(tally_status_message(status));
    errno = saved;
}

void tally_reporter_prepare(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, follow_environment);
}

tally_status tally_report_schedule_sized(const tally_schedule *given, size_t size)
{
    thread_admit(READS, "tally_report_schedule");
    tally_reporter_prepare();
    tally_schedule schedule;
    if (!read_sized(given, size, &schedule, sizeof schedule))
        return TALLY_INVALID;
    struct report_plan plan = {0};
    return set_schedule(given ? &schedule : NULL, &plan);
}
