/* A table's counters take memory only for the threads that use it, and stay exact as those change.
 */
#include "fixtures.h"

enum { STRIPE = 256, IDLE_THREADS = 100 / LIGHTEN };

static struct subject subject;
static pthread_barrier_t everyone;

/* The threads take their numbers in turn, and only the last one to do so uses the table. */
static void use_if_last(unsigned index, void *by_lookups)
{
    static _Atomic unsigned numbered;
    await(numbered == index);
    require(tally_count(subject.table) == 4);
    numbered++;
    for (unsigned i = 0; index == IDLE_THREADS && i < 5000; i++)
        require(by_lookups ? subject_get(subject, 0, NULL)
                           : subject_put(subject, 0, 0, NULL) == TALLY_EXISTS);
    pthread_barrier_wait(&everyone);
}

START_TEST(one_busy_thread_costs_one_stripe_whatever_its_number)
{
    subject = filled(_i % KEY_KINDS, (tally_options){0}, 4);
    const uint64_t before = figures(subject.table).bytes;
    pthread_barrier_init(&everyone, NULL, IDLE_THREADS + 1);
    run_threads(IDLE_THREADS + 1, use_if_last, _i < KEY_KINDS ? &subject : NULL);
    ck_assert_uint_ge(figures(subject.table).bytes, before + STRIPE);
    ck_assert_uint_le(figures(subject.table).bytes, before + 2 * STRIPE);
    finish(subject);
}
END_TEST

START_TEST(small_tables_that_are_read_stay_small)
{
    enum { TABLES = 3000 };
    static struct subject subjects[TABLES];
    for (size_t i = 0; i < TABLES; i++)
        subjects[i] = filled(INTEGERS, (tally_options){0}, 4);
    make_busy(subjects[0]);
    const size_t before = resident_bytes();
    for (size_t i = 0; i < TABLES; i++)
        make_busy(subjects[i]);
    ck_assert_uint_lt(resident_bytes(), before + TABLES * 3 * STRIPE);
    for (size_t i = 0; i < TABLES; i++)
        tally_free(subjects[i].table);
}
END_TEST

START_TEST(a_table_at_its_limit_still_gets_counters)
{
    subject = filled(_i, (tally_options){.max_bytes = 2 * KIB}, 0);
    add_until_full(subject, 0);
    const tally_statistics full = settled(subject.table);
    make_busy(subject);
    ck_assert_uint_ge(figures(subject.table).uncharged_bytes, full.uncharged_bytes + STRIPE);
    ck_assert_uint_eq(figures(subject.table).bytes, full.bytes);
    finish(subject);
}
END_TEST

enum { CROWD = 24, KEPT = 3, CHURN = 600 };

static void add_a_few(unsigned index, void *wave)
{
    const uint64_t first = (*(const uint64_t *)wave * CROWD + index) * KEPT;
    for (unsigned i = 0; i < CHURN; i++) {
        add_range(subject, first, first + 1);
        require(tally_count(subject.table) > *(const uint64_t *)wave * CROWD * KEPT);
        remove_range(subject, first, first + 1);
    }
    add_range(subject, first, first + KEPT);
    pthread_barrier_wait(&everyone);
}

/* Each wave takes over the stripes of the last, whose sums a count has put aside meanwhile. */
START_TEST(the_count_stays_exact_as_threads_come_and_go)
{
    subject = filled(INTEGERS, (tally_options){0}, 0);
    pthread_barrier_init(&everyone, NULL, CROWD);
    for (uint64_t wave = 0; wave < 4; wave++) {
        run_threads(CROWD, add_a_few, &wave);
        make_busy(subject); /* a new stripe, at first, and so new sums */
        ck_assert_uint_eq(tally_count(subject.table), (wave + 1) * CROWD * KEPT);
        ck_assert_uint_eq(figures(subject.table).removes, (wave + 1) * CROWD * CHURN);
    }
    ck_assert_uint_gt(figures(subject.table).bytes, CROWD * STRIPE);
    finish(subject);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, one_busy_thread_costs_one_stripe_whatever_its_number, 0,
                        2 * KEY_KINDS);
    if (!is_sanitized())
        tcase_add_test(tests, small_tables_that_are_read_stay_small);
    tcase_add_loop_test(tests, a_table_at_its_limit_still_gets_counters, 0, KEY_KINDS);
    tcase_add_test(tests, the_count_stays_exact_as_threads_come_and_go);
}
