/* Promises A, D, F and J as threads come, go, crowd in and stall. */
#include "common.h"
#include "heap.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { SHARED_KEY = 0 };

static struct subject subject;
static _Atomic uint64_t releases, visits;

/* Two lookups, of which one hits; one add and one remove; and two releases in all. */
static void visit(void)
{
    const uint64_t key = ++visits;
    require(!subject_get(subject, key, NULL));
    fill(subject, key, key + 1);
    require(subject_get(subject, key, NULL));
    drain(subject, key, key + 1);
    require(subject_update(subject, SHARED_KEY, increment, NULL) == TALLY_EXISTS);
}

static void open_for_visits(enum subject_kind kind)
{
    subject = counting_subject(kind, &releases);
    fill(subject, SHARED_KEY, SHARED_KEY + 1);
}

/* There is no barrier, so the helper must find whatever exited threads left in their queues. */
static void close_after_visits(uint64_t expected)
{
    ck_assert_uint_eq(visits, expected);
    const tally_statistics statistics = statistics_of(subject);
    ck_assert_uint_eq(statistics.entries, 1);
    ck_assert_uint_eq(statistics.adds, expected + 1);
    ck_assert_uint_eq(statistics.removes, expected);
    ck_assert_uint_eq(statistics.lookups, 2 * expected);
    ck_assert_uint_eq(statistics.hits, expected);
    uint64_t total;
    ck_assert(subject_get(subject, SHARED_KEY, &total));
    ck_assert_uint_eq(total, expected);
    await(releases >= 2 * expected);
    tally_free(subject.table);
    tally_barrier();
    ck_assert_uint_eq(releases, 2 * expected + 1);
}

static void visit_repeatedly(unsigned index, void *times)
{
    (void)index;
    for (unsigned i = 0; i < *(const unsigned *)times; i++)
        visit();
}

/* ---- Many threads ---- */

static uint64_t heap_after_threads(unsigned count)
{
    enum { AT_ONCE = 4 };
    for (unsigned started = 0; started < count; started += AT_ONCE)
        run_threads(AT_ONCE, visit_repeatedly, &(unsigned){1});
    tally_barrier();
    return heap_bytes();
}

START_TEST(short_lived_threads_are_counted_exactly_and_leave_nothing)
{
    enum { FIRST = 400, SLACK = 128 << 10 };
    open_for_visits(STRINGS);
    const uint64_t early_heap = heap_after_threads(FIRST);
    const uint64_t late_heap = heap_after_threads(SHORT_LIVED_THREADS - FIRST);
    ck_assert_uint_le(late_heap, early_heap + SLACK);
    ck_assert_uint_le(statistics_of(subject).bytes, SLACK / 4);
    close_after_visits(SHORT_LIVED_THREADS);
}
END_TEST

START_TEST(sixty_four_threads_are_counted_exactly)
{
    enum { COUNT = 64, VISITS = 300 };
    open_for_visits((unsigned)_i);
    run_threads(COUNT, visit_repeatedly, &(unsigned){VISITS});
    close_after_visits(COUNT * VISITS);
}
END_TEST

/* ---- Thread-exit destructors ---- */

/* libc runs destructors in the order of their keys, and goes round again for any that is set anew.
 * ThreadSanitizer needs the last round to itself. */
enum { ROUNDS = PTHREAD_DESTRUCTOR_ITERATIONS - 2 };
enum { BEFORE_LIBRARIES, BEFORE_FIRST_CALL, AFTER_FIRST_CALL, DESTRUCTORS };
static pthread_key_t keys[DESTRUCTORS];

static void destructor(void *key)
{
    static _Thread_local unsigned rounds[DESTRUCTORS];
    tally_read_lock();
    visit();
    tally_read_unlock();
    if (++rounds[(pthread_key_t *)key - keys] < ROUNDS)
        require(pthread_setspecific(*(pthread_key_t *)key, key) == 0);
}

/* From .preinit_array this runs before any library's constructor, so the key comes before
 * liburcu's. musl ignores that array, and there a program's key cannot come first. */
__attribute__((constructor)) static void make_earliest_key(void)
{
    static bool made;
    if (!made && pthread_key_create(&keys[BEFORE_LIBRARIES], destructor) != 0)
        abort();
    made = true;
}
__attribute__((section(".preinit_array"), used)) static void (*preinit)(void) = make_earliest_key;

/* Half of the threads make their very first call from a destructor. */
static void arm_destructors(unsigned index, void *context)
{
    (void)context;
    for (unsigned i = 0; i < DESTRUCTORS; i++)
        require(pthread_setspecific(keys[i], &keys[i]) == 0);
    if (index % 2 == 0)
        visit();
}

START_TEST(destructors_may_call_whenever_their_keys_were_made)
{
    enum { BATCHES = 50, AT_ONCE = 4 };
    ck_assert_int_eq(pthread_key_create(&keys[BEFORE_FIRST_CALL], destructor), 0);
    open_for_visits((unsigned)_i);
    ck_assert_int_eq(pthread_key_create(&keys[AFTER_FIRST_CALL], destructor), 0);
    for (unsigned i = 0; i < BATCHES; i++)
        run_threads(AT_ONCE, arm_destructors, NULL);
    ck_assert_uint_le(statistics_of(subject).bytes, 32 << 10);
    close_after_visits(BATCHES * (AT_ONCE * DESTRUCTORS * ROUNDS + AT_ONCE / 2));
}
END_TEST

/* ---- Readers that stay ---- */

static void *exit_while_reading(void *unused)
{
    tally_read_lock();
    visit();
    return unused;
}

START_TEST(a_thread_that_exits_in_a_read_section_holds_nothing_up)
{
    open_for_visits(INTEGERS);
    pthread_join(start_thread(exit_while_reading, NULL), NULL);
    close_after_visits(1);
}
END_TEST

enum { SWELL_KEYS = 4000, SWELLS = 20, WRITERS = 2 };

/* Takes two seconds at the least, and resizes the table many times over. */
static void swell(unsigned index, void *context)
{
    (void)context;
    const uint64_t first = (uint64_t)(index + 1) * SWELL_KEYS;
    for (unsigned i = 0; i < SWELLS; i++) {
        fill(subject, first, first + SWELL_KEYS);
        drain(subject, first, first + SWELL_KEYS);
        usleep(100000);
    }
}

START_TEST(writers_go_on_while_a_reader_stalls_and_nothing_is_released_early)
{
    subject = counting_subject(STRINGS, &releases);
    fill(subject, 0, 1);
    tally_read_lock();
    const void *key;
    size_t length;
    ck_assert(tally_str_random(subject.table, &key, &length, NULL));
    char *copy = strdup(key);
    drain(subject, 0, 1);

    run_threads(WRITERS, swell, NULL);
    /* Nor is it the end of an inner section that counts. */
    for (unsigned naps = 0; naps < 100; naps++, nap()) {
        tally_read_lock();
        tally_read_unlock();
    }
    ck_assert_uint_eq(releases, 0);
    ck_assert_str_eq(key, copy);
    tally_read_unlock();

    await(releases == WRITERS * SWELLS * SWELL_KEYS + 1);
    free(copy);
    tally_free(subject.table);
    tally_barrier();
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, short_lived_threads_are_counted_exactly_and_leave_nothing);
    tcase_add_loop_test(tests, sixty_four_threads_are_counted_exactly, 0, KEY_KINDS);
    tcase_add_loop_test(tests, destructors_may_call_whenever_their_keys_were_made, 0, KEY_KINDS);
    tcase_add_test(tests, a_thread_that_exits_in_a_read_section_holds_nothing_up);
    tcase_add_test(tests, writers_go_on_while_a_reader_stalls_and_nothing_is_released_early);
}
