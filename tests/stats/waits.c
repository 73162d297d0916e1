/* The time that writers lose, and its findings. Each wait is staged, and the clock is moved on by
 * hand while it lasts. */
#include "fixtures.h"

#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

/* ---- Chains ---- */

struct staged_wait {
    struct blockade blockade;
    unsigned milliseconds;
    double waited_before_yielding;
};

static _Thread_local struct staged_wait *staged;

/* Takes the place of the C library's. A staged wait passes, and ends, in its first yield. */
__attribute__((visibility("default"))) int sched_yield(void)
{
    struct staged_wait *wait = staged;
    staged = NULL;
    if (wait) {
        wait->waited_before_yielding = snapshot_of(wait->blockade.subject.table, 0)->lock_wait;
        skip_milliseconds(wait->milliseconds);
        blockade_end(&wait->blockade);
    }
    return (int)syscall(SYS_sched_yield);
}

/* Returns the table's `lock_wait` as it was when the spinning ended. */
static double wait_for_key(struct subject subject, uint64_t key, unsigned milliseconds)
{
    struct staged_wait wait = {.milliseconds = milliseconds};
    blockade_key(&wait.blockade, subject, key);
    staged = &wait;
    subject_put(subject, key, key, NULL);
    require(!staged);
    return wait.waited_before_yielding;
}

enum { KEYS = 20000 };

static struct subject table_of_keys(void)
{
    const struct subject subject = filled(INTEGERS, (tally_options){.name = "t"}, KEYS);
    skip_seconds(11);
    return subject;
}

START_TEST(spins_and_yields_are_waiting_too)
{
    const struct subject subject = table_of_keys();
    ck_assert_double_gt(wait_for_key(subject, 0, 100), 0);
    const tally_snapshot *snapshot = snapshot_of(subject.table, 0);
    ck_assert_double_ge(snapshot->recent.lock_wait, 0.1);
    ck_assert_double_ge(snapshot->recent.active, snapshot->recent.lock_wait);
    ck_assert_uint_eq(snapshot->lock_waits.count, 1);
    ck_assert_uint_ge(snapshot->lock_waits.max, 100000000);

    const double in_all = snapshot->lock_wait;
    ck_assert_double_eq(in_all, snapshot->recent.lock_wait);
    skip_seconds(11);
    ck_assert_double_eq(snapshot_of(subject.table, 0)->recent.lock_wait, 0);
    ck_assert_double_eq(snapshot_of(subject.table, 0)->lock_wait, in_all);
    tally_free(subject.table);
    ck_assert_double_eq_tol(metric_in(report_of(NULL, TALLY_PROMETHEUS, 0),
                                      "tally_waited_for_chains_seconds_total{table=\"t\"}"),
                            in_all, 1e-6);
}
END_TEST

struct pattern {
    uint64_t keys;                 /* that the waits go round */
    unsigned writes, milliseconds; /* that pass between one wait and the next */
    const char *evidence;          /* NULL if it is healthy */
};

static const struct pattern patterns[] = {
    {KEYS, 0, 0, "on many keys"},
    {20, 0, 0, "mostly on a few keys"},
    {20, 1000, 0, "mostly on a few keys"},
    {1, 0, 0, "mostly on a few keys"},
    {3, 1000, 0, "mostly on a few keys"},
    {KEYS, 1000, 0, NULL}, /* as behind writers that are preempted */
    {1, 0, 1000, NULL},    /* a hot key that costs little */
};

START_TEST(waits_for_chains_are_judged_by_the_time_lost)
{
    const struct pattern *pattern = &patterns[_i];
    const struct subject subject = table_of_keys();
    for (uint64_t round = 0; round < 60; round++) {
        wait_for_key(subject, round % pattern->keys, 80);
        for (uint64_t key = 0; key < pattern->writes; key++)
            subject_put(subject, key, key, NULL);
        skip_milliseconds(pattern->milliseconds);
    }
    ck_assert_double_ge(snapshot_of(subject.table, 0)->recent.lock_wait, 0.5);
    if (pattern->evidence) {
        const tally_finding *finding = only_finding(subject.table, TALLY_CONTENDED_KEY);
        assert_contains(finding->evidence, pattern->evidence);
        assert_contains(finding->remedy, "\"Hot keys\" in maps.md.");
        skip_seconds(11);
    }
    assert_healthy(subject.table);
    tally_free(subject.table);
}
END_TEST

/* Again if the test was kept from the processor, or the storm fell across two periods. */
START_TEST(a_brief_storm_is_not_lost_in_a_calm_period)
{
    const struct subject subject = table_of_keys();
    for (int tries = 0; tries < 20 && snapshot_of(subject.table, 0)->diagnosis.count == 0;
         tries++) {
        skip_seconds(11);
        for (int round = 0; round < 60; round++)
            wait_for_key(subject, 0, 3);
        skip_seconds(3);
    }
    only_finding(subject.table, TALLY_CONTENDED_KEY);
    tally_free(subject.table);
}
END_TEST

/* ---- Freeing ---- */

static size_t over_the_bound(const void *object, void *context)
{
    (void)object, (void)context;
    return 32 << 20;
}

static void take_time(void)
{
    nap();
    skip_milliseconds(20);
}

static void release_slowly(void *object, void *context)
{
    (void)object, (void)context;
    take_time();
}

static void release_at_once(void *object, void *context)
{
    (void)object, (void)context;
}

static bool is_throttled(const tally_table *table, const char *evidence)
{
    const tally_diagnosis *diagnosis = &snapshot_of(table, 0)->diagnosis;
    return diagnosis->count == 1 && diagnosis->findings[0].fault == TALLY_THROTTLED &&
           strstr(diagnosis->findings[0].evidence, evidence);
}

static void replace_until_throttled(struct subject subject, const char *evidence)
{
    enum { MOST_WRITES = 20000 };
    for (uint64_t value = 1; !is_throttled(subject.table, evidence); value++) {
        require(value < MOST_WRITES);
        subject_put(subject, 0, value % 2, NULL);
    }
}

START_TEST(a_slow_release_function_is_found)
{
    tally_set_helper_thread(_i);
    const tally_options options = {.name = "t", .size = over_the_bound, .release = release_slowly};
    const struct subject subject = filled(INTEGERS, options, 1);
    const struct subject bystander = filled(INTEGERS, (tally_options){.name = "other"}, 1);
    replace_until_throttled(subject, "Releases held that up.");
    assert_healthy(bystander.table);
    const char *report = report_of(NULL, TALLY_PROMETHEUS, 0);
    ck_assert_double_eq(metric_in(report, "tally_findings{table=\"t\",fault=\"throttled\"}"), 1);
    ck_assert_double_gt(metric_in(report, "tally_waited_for_freeing_seconds_total{table=\"t\"}"),
                        0);
    tally_barrier();
    skip_seconds(11);
    assert_healthy(subject.table);
    tally_free(subject.table);
    tally_free(bystander.table);
    tally_barrier();
}
END_TEST

static void release_one_in_eight_slowly(void *object, void *calls)
{
    if (++*(unsigned *)calls % 8 == 0)
        release_slowly(object, NULL);
}

START_TEST(a_small_table_is_tracked_for_being_throttled)
{
    forgo_sampling();
    unsigned calls = 0;
    const tally_options options = {
        .max_entries = 1, .release = release_one_in_eight_slowly, .context = &calls};
    const struct subject subject = filled(INTEGERS, options, 1);
    replace_until_throttled(subject, "Releases held that up.");
    ck_assert_int_eq(snapshot_of(subject.table, 0)->reason, TALLY_TROUBLED);
    tally_free(subject.table);
    tally_barrier();
}
END_TEST

static void *read_slowly(void *over)
{
    while (!atomic_load((_Atomic bool *)over)) {
        tally_read_lock();
        take_time();
        tally_read_unlock();
    }
    return NULL;
}

START_TEST(readers_that_hold_up_a_writer_are_found)
{
    const tally_options options = {.name = "t", .size = over_the_bound, .release = release_at_once};
    const struct subject subject = filled(INTEGERS, options, 1);
    _Atomic bool over = false;
    const pthread_t reader = start_thread(read_slowly, &over);
    replace_until_throttled(subject, "Readers held that up.");
    atomic_store(&over, true);
    pthread_join(reader, NULL);
    tally_free(subject.table);
    tally_barrier();
}
END_TEST

void add_wait_tests(TCase *tests)
{
    tcase_add_test(tests, spins_and_yields_are_waiting_too);
    tcase_add_loop_test(tests, waits_for_chains_are_judged_by_the_time_lost, 0,
                        sizeof patterns / sizeof *patterns);
    tcase_add_test(tests, a_brief_storm_is_not_lost_in_a_calm_period);
    tcase_add_loop_test(tests, a_slow_release_function_is_found, 0, 2);
    tcase_add_test(tests, a_small_table_is_tracked_for_being_throttled);
    tcase_add_test(tests, readers_that_hold_up_a_writer_are_found);
}
