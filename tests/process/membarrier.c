/* A system such as gVisor, where a child does not inherit the registration for membarrier(). */
#include "common.h"
#include "heap.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { PRIVATE_EXPEDITED = 8, REGISTER_PRIVATE_EXPEDITED = 16 };

/* The libraries' calls come here too. */
long syscall(long number, ...)
{
    static _Atomic pid_t registered;
    long (*real)(long, ...), words[6];
    *(void **)&real = dlsym(RTLD_NEXT, __func__);
    va_list list;
    va_start(list, number);
    for (size_t i = 0; i < 6; i++)
        words[i] = va_arg(list, long);
    va_end(list);
    if (number == SYS_membarrier && (int)words[0] == REGISTER_PRIVATE_EXPEDITED)
        registered = getpid();
    if (number == SYS_membarrier && (int)words[0] == PRIVATE_EXPEDITED && registered != getpid()) {
        errno = EPERM;
        return -1;
    }
    return real(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}

START_TEST(a_child_and_its_child_have_grace_periods)
{
    const pid_t child = spawn();
    if (child == 0) {
        use_a_new_table(STRINGS);
        const pid_t grandchild = spawn();
        use_a_new_table(STRINGS);
        if (grandchild != 0)
            require_success(grandchild);
        _exit(EXIT_SUCCESS);
    }
    require_success(child);
}
END_TEST

/* With no memory to queue a call, tally_defer() waits in liburcu and makes the call itself. */
START_TEST(a_childs_first_grace_period_may_be_liburcus)
{
    static _Atomic uint64_t queued_calls, own_calls;
    keep_to_one_arena();
    tally_set_helper_thread(false);
    struct stalled_reader reader;
    stall_reader(&reader);
    struct rlimit usual;
    require(getrlimit(RLIMIT_AS, &usual) == 0);
    require(setrlimit(RLIMIT_AS, &(struct rlimit){0, usual.rlim_max}) == 0);
    static void *volatile taken;
    do
        taken = malloc(16);
    while (taken);
    tally_read_lock();
    while (tally_defer(count_call, &queued_calls) == TALLY_OK) {
    }
    tally_read_unlock();

    const pid_t child = spawn();
    if (child == 0)
        _exit(tally_defer(count_call, &own_calls) != TALLY_OK || own_calls != 1);
    require(setrlimit(RLIMIT_AS, &usual) == 0);
    require_success(child);
    resume_reader(&reader);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_child_and_its_child_have_grace_periods);
    tcase_add_test(tests, a_childs_first_grace_period_may_be_liburcus);
}
