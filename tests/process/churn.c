/* Forks and short-lived threads together, under load, for as long as it is asked to. */
#include "common.h"
#include "heap.h"
#include "load.h"

#include <stdio.h>
#include <time.h>

enum { FEWEST_FORKS = 20, AT_ONCE = 4, KEYS_EACH = 8 };

static struct subject subject;
static _Atomic uint64_t releases, threads;
static _Atomic bool stopping;

static void pass_through(unsigned index, void *context)
{
    (void)context;
    const uint64_t first = (uint64_t)index * KEYS_EACH;
    fill(subject, first, first + KEYS_EACH);
    drain(subject, first, first + KEYS_EACH);
    threads++;
}

static void *start_threads(void *unused)
{
    while (!stopping)
        run_threads(AT_ONCE, pass_through, NULL);
    return unused;
}

START_TEST(forks_and_threads_come_and_go_in_flat_memory)
{
    /* The first bound allows for the backlog at which writers are slowed. */
    enum { MOST_RESIDENT_KIB = 256 << 10, MOST_LEFT_ON_HEAP = 1 << 20 };
    subject = counting_subject(STRINGS, &releases);
    load_start();
    const pthread_t starter = start_thread(start_threads, NULL);
    unsigned long forks = 0;
    for (const time_t end = time(NULL) + test_seconds(); forks < FEWEST_FORKS || time(NULL) < end;
         forks++)
        fork_under_load(NULL);
    stopping = true;
    pthread_join(starter, NULL);

    const tally_statistics statistics = statistics_of(subject);
    ck_assert_uint_eq(statistics.adds, threads * KEYS_EACH);
    ck_assert_uint_eq(statistics.entries, 0);
    tally_free(subject.table);
    load_stop();
    ck_assert_uint_eq(releases, statistics.adds);

    const unsigned long peak = process_status("VmHWM");
    printf("%lu forks, %lu threads, at most %lu KiB resident\n", forks, (unsigned long)threads,
           peak);
    ck_assert_uint_le(peak, MOST_RESIDENT_KIB);
    ck_assert_uint_le(heap_bytes(), MOST_LEFT_ON_HEAP);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, forks_and_threads_come_and_go_in_flat_memory);
}
