/* What only a real kernel can show: a limit on address space, signals, and system calls. */
#include "common.h"
#include "heap.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

static _Atomic uint64_t releases;

/* ---- Promises G and J under RLIMIT_AS ---- */

static void limit_address_space(rlim_t bytes)
{
    struct rlimit limit;
    require(getrlimit(RLIMIT_AS, &limit) == 0);
    limit.rlim_cur = bytes < limit.rlim_max ? bytes : limit.rlim_max;
    require(setrlimit(RLIMIT_AS, &limit) == 0);
}

static uint64_t fill_to_the_limit(struct subject subject)
{
    uint64_t end = 0;
    tally_status status;
    while ((status = subject_add(subject, end, end, NULL)) == TALLY_OK)
        end++;
    require(status == TALLY_NO_MEMORY);
    return end;
}

/* The smaller allowance has room to map and align one region of string keys, but none for a
 * thread's stack of the usual 8 MiB. */
static struct subject limited_subject(int variant)
{
    const struct subject subject = counting_subject((unsigned)variant % KEY_KINDS, &releases);
    const rlim_t allowance = variant < KEY_KINDS ? 5 << 20 : 14 << 20;
    limit_address_space(process_status("VmSize") * 1024 + allowance);
    return subject;
}

START_TEST(at_the_limit_nothing_is_lost_and_past_it_the_table_grows_again)
{
    const struct subject subject = limited_subject(_i);
    const uint64_t end = fill_to_the_limit(subject);
    require(end > 1000);
    require(tally_reserve(subject.table, 100 * end) == TALLY_NO_MEMORY);
    require(!tally_u64_new(&(tally_options){.capacity = 100 * end}) && errno == ENOMEM);
    require_keys(subject, end);
    const uint64_t buckets = statistics_of(subject).buckets;

    limit_address_space(RLIM_INFINITY);
    fill(subject, end, 3 * end);
    tally_barrier();
    require_keys(subject, 3 * end);
    ck_assert_uint_gt(statistics_of(subject).buckets, buckets);
    tally_free(subject.table);
    tally_barrier();
    ck_assert_uint_eq(releases, 3 * end);
}
END_TEST

/* The program does what a cache would: it evicts, and tries again. It calls no barrier. */
START_TEST(clearing_a_table_at_the_limit_makes_room)
{
    const struct subject subject = limited_subject(_i);
    const uint64_t end = fill_to_the_limit(subject);
    tally_clear(subject.table);
    require_keys(subject, 0);
    for (uint64_t key = 0; key < end / 2; key++)
        await(subject_add(subject, key, key, NULL) == TALLY_OK);
    require_keys(subject, end / 2);
    tally_free(subject.table);
    tally_barrier();
    require(releases == end + end / 2);
    limit_address_space(RLIM_INFINITY);
}
END_TEST

/* ---- mlockall ---- */

/* The first add past the load at which this table grows allocates 4 MiB, and should touch half of
 * that at most. Locking only what is new keeps within the usual limit of 8 MiB. */
START_TEST(under_mlockall_a_new_array_is_not_filled_at_once)
{
    enum { HEADS = 16384 };
    tally_set_helper_thread(false);
    const struct subject subject =
        subject_new(INTEGERS, (tally_options){.capacity = HEADS * 9 / 2});
    uint64_t end = HEADS * 7;
    fill(subject, 0, end);
    const uint64_t resident = process_status("VmRSS");
    ck_assert_int_eq(mlockall(MCL_FUTURE), 0);
    for (tally_statistics now = {0}; now.buckets <= HEADS; end++) {
        fill(subject, end, end + 1);
        require(tally_statistics_estimate(subject.table, NULL, &now) == TALLY_OK);
    }
    ck_assert_uint_ge(process_status("VmLck"), 4096);
    ck_assert_uint_lt(process_status("VmRSS"), resident + 3072);
    ck_assert_int_eq(munlockall(), 0);
    tally_barrier();
    require_keys(subject, end);
    tally_free(subject.table);
}
END_TEST

/* It takes Linux 5.18, and leave to lock more than the usual 8 MiB. */
static bool locked_pages_can_be_released(size_t bytes)
{
    enum { DONTNEED_LOCKED = 24 };
    void *pages = mmap(NULL, bytes, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(pages != MAP_FAILED);
    const bool can = mlock(pages, bytes) == 0 && madvise(pages, bytes, DONTNEED_LOCKED) == 0;
    munmap(pages, bytes);
    return can;
}

/* The keys that stay come in runs, which keep a part of every 2 MiB in use. */
START_TEST(under_mlockall_the_memory_of_removed_long_keys_returns)
{
    enum { KEYS = 32000, LENGTH = 1000, RUN = 60, SPACING = 1600 };
    if (!locked_pages_can_be_released(2 * KEYS * LENGTH)) {
        puts("skipped: this system cannot lock that much, or cannot release locked pages");
        return;
    }
    tally_set_helper_thread(false);
    tally_table *table = tally_str_new(NULL);
    ck_assert_int_eq(mlockall(MCL_FUTURE), 0);
    const uint64_t resident = process_status("VmRSS");
    uint64_t key[LENGTH / 8] = {0};
    for (key[0] = 0; key[0] < KEYS; key[0]++)
        require(tally_str_add(table, key, LENGTH, 0, NULL) == TALLY_OK);
    for (key[0] = 0; key[0] < KEYS; key[0]++)
        require(key[0] % SPACING < RUN || tally_str_remove(table, key, LENGTH, NULL));
    tally_barrier();
    ck_assert_uint_lt(process_status("VmRSS"), resident + KEYS * LENGTH / 1024 / 3);
    for (key[0] = 0; key[0] < KEYS; key[0]++)
        require(tally_str_get(table, key, LENGTH, NULL) == (key[0] % SPACING < RUN));
    tally_free(table);
}
END_TEST

/* ---- Promise I: no signal handled, no file opened ---- */

static void forbid(unsigned call)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    const struct sock_fprog filter = {sizeof steps / sizeof *steps, steps};
    require(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    require(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
}

static void *do_nothing(void *unused)
{
    return unused;
}

/* From here on the kernel ends the process if it tries. glibc would, for itself: it installs a
 * handler with the first thread, and reads system settings for a second malloc arena. */
static void forbid_handlers_and_files(void)
{
    keep_to_one_arena();
    pthread_join(start_thread(do_nothing, NULL), NULL);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    forbid(SYS_rt_sigaction);
#ifdef SYS_open
    forbid(SYS_open);
#endif
    forbid(SYS_openat);
    forbid(SYS_socket);
}

START_TEST(the_library_installs_no_handler_and_opens_no_file)
{
    FILE *sink = fopen("/dev/null", "w");
    ck_assert_ptr_nonnull(sink);
    forbid_handlers_and_files();
    for (unsigned kind = 0; kind < KEY_KINDS; kind++) {
        const struct subject subject = subject_new(kind, (tally_options){.name = "quiet"});
        fill_until_resizing(subject, 0, 10000);
        await(!statistics_of(subject).stale);
        ck_assert_int_eq(tally_report(subject.table, TALLY_TEXT, sink), TALLY_OK);
        tally_free(subject.table);
        use_a_new_table(kind);
    }
    fclose(sink);
}
END_TEST

START_TEST(a_program_that_does_either_is_caught)
{
    forbid_handlers_and_files();
    if (_i == 0)
        signal(SIGUSR1, SIG_IGN);
    else
        process_status("Threads");
}
END_TEST

/* ---- The helper ---- */

static cpu_set_t helpers_processors;

static void note_processors(void *calls)
{
    require(sched_getaffinity(0, sizeof helpers_processors, &helpers_processors) == 0);
    count_call(calls);
}

static void *start_the_helper(void *pinned)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET((size_t)sched_getcpu(), &one);
    require(!pinned || sched_setaffinity(0, sizeof one, &one) == 0);
    require(tally_defer(note_processors, &releases) == TALLY_OK);
    return NULL;
}

/* systemd's SystemCallFilter=~@resources forbids that call. */
START_TEST(the_helper_sets_its_affinity_only_if_its_starter_was_pinned)
{
    cpu_set_t processors;
    ck_assert_int_eq(sched_getaffinity(0, sizeof processors, &processors), 0);
    if (!_i)
        forbid(SYS_sched_setaffinity);
    pthread_join(start_thread(start_the_helper, _i ? &_i : NULL), NULL);
    await(releases == 1);
    ck_assert(CPU_EQUAL(&helpers_processors, &processors));
}
END_TEST

static void send_a_signal(void *sent)
{
    kill(getpid(), SIGUSR1);
    count_call(sent);
}

/* The helper starts while the signal is unblocked. If it took the signal, the process would die. */
START_TEST(the_helper_takes_none_of_the_programs_signals)
{
    sigset_t blocked, wanted;
    sigemptyset(&wanted);
    sigaddset(&wanted, SIGUSR1);
    tally_read_lock();
    ck_assert_int_eq(tally_defer(send_a_signal, &releases), TALLY_OK);
    pthread_sigmask(SIG_BLOCK, &wanted, &blocked);
    tally_read_unlock();
    ck_assert(!sigismember(&blocked, SIGUSR1));
    await(releases == 1);
    ck_assert_int_eq(sigwaitinfo(&wanted, NULL), SIGUSR1);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, at_the_limit_nothing_is_lost_and_past_it_the_table_grows_again, 0,
                        2 * KEY_KINDS);
    tcase_add_loop_test(tests, clearing_a_table_at_the_limit_makes_room, 0, 2 * KEY_KINDS);
    tcase_add_test(tests, under_mlockall_a_new_array_is_not_filled_at_once);
    tcase_add_test(tests, under_mlockall_the_memory_of_removed_long_keys_returns);
    tcase_add_test(tests, the_library_installs_no_handler_and_opens_no_file);
    tcase_add_loop_test_raise_signal(tests, a_program_that_does_either_is_caught, SIGSYS, 0, 2);
    tcase_add_loop_test(tests, the_helper_sets_its_affinity_only_if_its_starter_was_pinned, 0, 2);
    tcase_add_test(tests, the_helper_takes_none_of_the_programs_signals);
}
