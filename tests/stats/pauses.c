/* Pause histograms, the program's function, and the backlog. */
#include "fixtures.h"

#include <math.h>

struct listener {
    bool only_listens; /* a write from the hook may help with a resize, and that is not heard */
    _Atomic uint64_t heard[TALLY_PAUSE_GRACE_PERIOD + 1];
    struct subject subject;
};

/* The write would never end if the pause were reported with the chain or the process locked. */
static void listen(const tally_pause *pause, void *context)
{
    struct listener *listener = context;
    require(pause->seconds >= 0);
    require(pause->table == (pause->kind <= TALLY_PAUSE_LOCK ? listener->subject.table : NULL));
    require(!pause->name || strcmp(pause->name, "t") == 0);
    if (pause->table && !listener->only_listens)
        subject_put(listener->subject, 0, 0, NULL);
    tally_free(tally_u64_new(&(tally_options){.name = "made meanwhile"}));
    atomic_fetch_add(&listener->heard[pause->kind], 1);
}

static uint64_t heard(struct listener *listener, tally_pause_kind kind)
{
    return atomic_load(&listener->heard[kind]);
}

static void stop_listening(struct listener *listener)
{
    tally_on_pause(0, NULL, NULL);
    tally_barrier();
    tally_free(listener->subject.table);
}

static void check_histogram(const tally_histogram *histogram)
{
    uint64_t count = 0;
    for (unsigned i = 0; i < TALLY_HISTOGRAM_BUCKETS; i++)
        count += histogram->buckets[i];
    ck_assert_uint_gt(count, 0);
    ck_assert_uint_eq(count, histogram->count);
    ck_assert_double_ge(histogram->sum, (double)(histogram->min * count));
    ck_assert_double_le(histogram->sum, (double)(histogram->max * count));
}

START_TEST(resizes_and_grace_periods_are_heard)
{
    forgo_sampling();
    static struct listener listener;
    /* The unnamed table must stay untracked, which a long wait for the helper would end. */
    tally_set_helper_thread(_i);
    listener.subject = filled(STRINGS, (tally_options){.name = _i ? "t" : NULL}, 1);
    listener.only_listens = _i;
    ck_assert_int_eq(tally_on_pause(0, listen, &listener), TALLY_OK);
    fill(listener.subject, 1, 12000);
    tally_barrier();
    ck_assert_uint_gt(heard(&listener, TALLY_PAUSE_RESIZE), 5);
    ck_assert_uint_gt(heard(&listener, TALLY_PAUSE_GRACE_PERIOD), 0);
    ck_assert_uint_gt(process_snapshot()->grace_periods.count, 0);
    const tally_histogram *pauses = &snapshot_of(listener.subject.table, 0)->resize_pauses;
    ck_assert_uint_eq(pauses->count, _i ? heard(&listener, TALLY_PAUSE_RESIZE) : 0);
    if (_i)
        check_histogram(pauses);
    stop_listening(&listener);
}
END_TEST

START_TEST(pauses_under_the_threshold_are_only_counted)
{
    static struct listener listener;
    ck_assert_int_eq(tally_on_pause(-1, listen, &listener), TALLY_INVALID);
    ck_assert_int_eq(tally_on_pause(NAN, listen, &listener), TALLY_INVALID);
    ck_assert_int_eq(tally_on_pause(_i ? INFINITY : 1e6, listen, &listener), TALLY_OK);
    listener.subject = filled(INTEGERS, (tally_options){.name = "t"}, 3000);
    check_histogram(&snapshot_of(listener.subject.table, 0)->resize_pauses);
    ck_assert_uint_eq(heard(&listener, TALLY_PAUSE_RESIZE), 0);
    stop_listening(&listener);
}
END_TEST

static void *put_zero(void *subject)
{
    subject_put(*(struct subject *)subject, 0, 1, NULL);
    return NULL;
}

START_TEST(a_lock_wait_is_heard_with_no_lock_held)
{
    static struct listener listener;
    listener.subject = filled((enum subject_kind)_i, (tally_options){.name = "t"}, 1);
    tally_on_pause(0, listen, &listener);
    /* Again if the waiter was preempted in its first spins, which are not timed. */
    for (uint64_t round = 1; heard(&listener, TALLY_PAUSE_LOCK) == 0; round++) {
        struct blockade blockade;
        blockade_begin(&blockade, listener.subject, 0);
        const pthread_t waiter = start_thread(put_zero, &listener.subject);
        await(snapshot_of(listener.subject.table, 0)->collisions >= round);
        blockade_end(&blockade);
        pthread_join(waiter, NULL);
    }
    check_histogram(&snapshot_of(listener.subject.table, 0)->lock_waits);
    assert_contains(report_of(listener.subject.table, TALLY_TEXT, 0), "  lock waits: Sum: ");
    stop_listening(&listener);
}
END_TEST

static size_t huge_size(const void *object, void *context)
{
    (void)object, (void)context;
    return 32 << 20;
}

static void release_nothing(void *object, void *context)
{
    (void)object, (void)context;
}

START_TEST(the_backlog_and_its_throttling_are_shown)
{
    static struct listener listener;
    listener.subject =
        filled(INTEGERS, (tally_options){.size = huge_size, .release = release_nothing}, 1);
    tally_on_pause(0, listen, &listener);
    /* Again if this thread was so slow that it passed for a stalled reader. */
    while (heard(&listener, TALLY_PAUSE_THROTTLE) == 0) {
        tally_barrier();
        tally_read_lock();
        for (uint64_t value = 1; value <= 4; value++)
            subject_put(listener.subject, 0, value % 4, NULL);
        const tally_process_snapshot *process = process_snapshot();
        ck_assert_uint_eq(process->backlog_items, 4);
        ck_assert_uint_eq(process->backlog_bytes, 4 * huge_size(NULL, NULL));
        ck_assert_double_gt(process->backlog_age, 0);
        tally_read_unlock();
    }
    check_histogram(&process_snapshot()->throttling);
    tally_barrier();
    ck_assert_uint_eq(process_snapshot()->backlog_items, 0);
    ck_assert_double_eq(process_snapshot()->backlog_age, 0);
    stop_listening(&listener);
    tally_barrier();
}
END_TEST

void add_pause_tests(TCase *tests)
{
    tcase_add_loop_test(tests, resizes_and_grace_periods_are_heard, 0, 2);
    tcase_add_loop_test(tests, pauses_under_the_threshold_are_only_counted, 0, 2);
    tcase_add_loop_test(tests, a_lock_wait_is_heard_with_no_lock_held, 0, KEY_KINDS);
    tcase_add_test(tests, the_backlog_and_its_throttling_are_shown);
}
