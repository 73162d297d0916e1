/* The system calls that the manual lists, at MANUAL_PATH, are all that the library makes. */
#include "common.h"
#include "heap.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define CALL(name)                \
    {                             \
        "`" #name "`", SYS_##name \
    }

static const struct {
    const char *name;
    unsigned number;
} candidates[] = {
    CALL(brk),
    CALL(clock_gettime),
    CALL(clone),
    CALL(exit),
    CALL(futex),
    CALL(getpid),
    CALL(getpriority),
    CALL(getrandom),
    CALL(madvise),
    CALL(membarrier),
    CALL(mlock2),
    CALL(mmap),
    CALL(mprotect),
    CALL(mremap),
    CALL(munmap),
    CALL(nanosleep),
    CALL(ppoll),
    CALL(prctl),
    CALL(restart_syscall),
    CALL(rt_sigaction),
    CALL(rt_sigprocmask),
    CALL(sched_getaffinity),
    CALL(sched_getscheduler),
    CALL(sched_setaffinity),
    CALL(sched_yield),
    CALL(set_robust_list),
#ifdef SYS_clone3
    CALL(clone3),
#endif
#ifdef SYS_poll
    CALL(poll),
#endif
#ifdef SYS_rseq
    CALL(rseq),
#endif
};

enum { CANDIDATES = sizeof candidates / sizeof *candidates };

/* Appends the row of the manual's table that begins so. */
static void read_row(const char *start, char *rows, size_t room)
{
    FILE *manual = fopen(MANUAL_PATH, "r");
    require(manual);
    char *row = rows + strlen(rows);
    do
        require(fgets(row, (int)(room - (size_t)(row - rows)), manual));
    while (strncmp(row, start, strlen(start)) != 0);
    fclose(manual);
}

static void allow_only(const char *rows)
{
    struct sock_filter steps[2 * CANDIDATES + 4] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr))};
    unsigned short count = 1;
    for (size_t i = 0; i <= CANDIDATES; i++) {
        if (i < CANDIDATES && !strstr(rows, candidates[i].name))
            continue;
        const unsigned number = i < CANDIDATES ? candidates[i].number : SYS_exit_group;
        steps[count++] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1);
        steps[count++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    }
    steps[count++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS);
    require(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    require(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){count, steps}) == 0);
}

/* Large enough for huge pages, slabs, shared resizes and a full backlog. */
static void use_every_kind(void)
{
    enum { KEYS = 150000 };
    static _Atomic uint64_t releases;
    static tally_snapshot snapshot;
    tally_set_sample_rate(1);
    for (unsigned kind = 0; kind < KEY_KINDS; kind++) {
        const struct subject subject = counting_subject(kind, &releases);
        fill(subject, 0, KEYS);
        require_keys(subject, KEYS);
        require(tally_snapshot_get(subject.table, 0, &snapshot) >= 0);
        drain(subject, KEYS / 2, KEYS);
        require(tally_defer(count_call, &releases) == TALLY_OK);
        tally_clear(subject.table);
        tally_free(subject.table);
    }
    tally_barrier();
    require(releases == KEY_KINDS * (KEYS + 1));
}

/* A thread that was stopped in a timed wait goes back to it through a system call of its own. */
static int stop_and_continue_until_it_ends(pid_t child)
{
    for (int status;; usleep(5000)) {
        require(kill(child, SIGSTOP) == 0 && waitpid(child, &status, WUNTRACED) == child);
        if (!WIFSTOPPED(status))
            return status;
        require(kill(child, SIGCONT) == 0);
    }
}

/* Returns the wait status of a child that has used the library under the filter. */
static int use_under_filter(bool with_helper, bool allow_helpers_calls)
{
    char rows[2048] = "";
    read_row("| Always |", rows, sizeof rows);
    if (allow_helpers_calls)
        read_row("| With the helper |", rows, sizeof rows);
    const pid_t child = spawn();
    if (child == 0) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        keep_to_one_arena();
        allow_only(rows);
        tally_set_helper_thread(with_helper);
        use_every_kind();
        _exit(EXIT_SUCCESS);
    }
    return stop_and_continue_until_it_ends(child);
}

START_TEST(the_listed_calls_are_enough)
{
    ck_assert_int_eq(use_under_filter(_i, _i), 0);
}
END_TEST

START_TEST(the_filter_catches_a_helper_that_it_does_not_allow)
{
    const int status = use_under_filter(true, false);
    ck_assert(WIFSIGNALED(status) && WTERMSIG(status) == SIGSYS);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, the_listed_calls_are_enough, 0, 2);
    tcase_add_test(tests, the_filter_catches_a_helper_that_it_does_not_allow);
}
