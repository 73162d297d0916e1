/* How long a writer waits for its backlog, when a reader or a release is in the way. */
#include "common.h"

enum { LEAST_UNDER_MAX_ENTRIES = 512 };

static struct subject subject;
static _Atomic int64_t released;
static _Atomic bool may_go;

static _Atomic unsigned pauses;

static void count_pause(const tally_pause *pause, void *context)
{
    (void)context;
    pauses += pause->kind == TALLY_PAUSE_THROTTLE;
}

static void count_stall(const tally_pause *pause, void *context)
{
    (void)context;
    pauses += pause->kind == TALLY_PAUSE_THROTTLE || pause->kind == TALLY_PAUSE_GRACE_PERIOD;
}

/* Retires one value. */
static void replace(void)
{
    static uint64_t value = 1 << 24;
    require(subject_put(subject, 0, ++value, NULL) == TALLY_EXISTS);
}

static pthread_mutex_t programs_lock = PTHREAD_MUTEX_INITIALIZER;

static void release_under_lock(void *object, void *context)
{
    (void)object, (void)context;
    pthread_mutex_lock(&programs_lock);
    released++;
    pthread_mutex_unlock(&programs_lock);
}

/* Each run of writes passes the threshold with the lock held, and each would wait for a stall. */
START_TEST(a_writer_that_holds_its_releases_lock_soon_stops_waiting)
{
    enum { RUNS = 40, RUN = 1000 };
    tally_on_pause(0.05, count_stall, NULL); /* a stall is waited out in several pauses */
    subject =
        subject_new(INTEGERS, (tally_options){.max_entries = 1, .release = release_under_lock});
    fill(subject, 0, 1);
    for (int64_t run = 1; run <= RUNS; run++) {
        pthread_mutex_lock(&programs_lock);
        for (unsigned i = 0; i < RUN; i++)
            replace();
        pthread_mutex_unlock(&programs_lock);
        await(released == run * RUN);
    }
    ck_assert_uint_lt(pauses, RUNS / 2);
    tally_free(subject.table);
}
END_TEST

static void *read_under_lock(void *entered)
{
    tally_read_lock();
    *(_Atomic bool *)entered = true;
    pthread_mutex_lock(&programs_lock);
    pthread_mutex_unlock(&programs_lock);
    tally_read_unlock();
    return NULL;
}

/* The lock stays held here, so that every wait is in vain. The writer gets many chances to drop it
 * before it takes the reader or the release for stalled, and all of them are within the bound. */
START_TEST(a_writer_waits_in_short_pieces_before_it_sees_a_stall)
{
    tally_on_pause(0, count_pause, NULL);
    unsigned most_pauses = 0;
    /* Again if this thread was held up for so long that the stall came first. */
    for (unsigned round = 0; round < 3 && most_pauses < 3; round++) {
        subject =
            subject_new(INTEGERS, (tally_options){.max_entries = 1, .release = release_under_lock});
        fill(subject, 0, 1);
        _Atomic bool entered = false;
        pthread_mutex_lock(&programs_lock);
        const pthread_t reader = _i ? start_thread(read_under_lock, &entered) : 0;
        await(!_i || entered);
        pauses = 0;
        for (unsigned i = 0; i < LEAST_UNDER_MAX_ENTRIES; i++)
            replace();
        most_pauses = pauses;
        pthread_mutex_unlock(&programs_lock);
        if (_i)
            pthread_join(reader, NULL);
        tally_free(subject.table);
        tally_barrier();
    }
    ck_assert_uint_ge(most_pauses, 3);
}
END_TEST

static void release_after_a_nap(void *object, void *context)
{
    (void)object, (void)context;
    if (!may_go)
        nap();
    released++;
}

START_TEST(no_write_waits_for_what_piled_up_during_a_stall)
{
    enum { PILE = 20 * LEAST_UNDER_MAX_ENTRIES };
    subject =
        subject_new(INTEGERS, (tally_options){.max_entries = 1, .release = release_after_a_nap});
    fill(subject, 0, 1);
    struct stalled_reader reader;
    stall_reader(&reader);
    replace();
    await(grace_period_is_old());
    for (unsigned i = 1; i < PILE; i++)
        replace();
    resume_reader(&reader);
    await(released > 0);
    int64_t most = 0;
    for (unsigned i = 0; i < LEAST_UNDER_MAX_ENTRIES / 2; i++) {
        const int64_t before = released;
        replace();
        most = released - before > most ? released - before : most;
    }
    ck_assert_int_lt(most, PILE / 4);
    may_go = true;
    tally_free(subject.table);
    tally_barrier();
}
END_TEST

/* Every write leaves a long key behind, and none of those can be freed. */
START_TEST(max_entries_does_not_make_a_writer_wait_for_long_keys)
{
    tally_on_pause(0, count_pause, NULL);
    tally_table *table = tally_str_new(&(tally_options){.max_entries = 1});
    struct stalled_reader reader;
    stall_reader(&reader);
    const char key[40] = {0};
    for (unsigned i = 0; i < 4 * LEAST_UNDER_MAX_ENTRIES; i++) {
        require(tally_str_put(table, key, sizeof key, 0, NULL) == TALLY_OK);
        require(tally_str_remove(table, key, sizeof key, NULL));
    }
    ck_assert_uint_eq(pauses, 0);
    resume_reader(&reader);
    tally_free(table);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_writer_that_holds_its_releases_lock_soon_stops_waiting);
    tcase_add_loop_test(tests, a_writer_waits_in_short_pieces_before_it_sees_a_stall, 0, 2);
    tcase_add_test(tests, no_write_waits_for_what_piled_up_during_a_stall);
    tcase_add_test(tests, max_entries_does_not_make_a_writer_wait_for_long_keys);
}
