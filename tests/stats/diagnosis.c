/* Each fault is planted and found, and healthy tables raise none. Most run tracked and not. */
#include "fixtures.h"

#include <stdlib.h>

static const char *name_if(bool tracked)
{
    return tracked ? "t" : NULL;
}

static void assert_healthy_later(const tally_table *table)
{
    skip_seconds(11);
    assert_healthy(table);
}

/* ---- Hashes. An object is its own key: a number from 1 up. ---- */

static bool same(const void *object, const void *key, void *context)
{
    (void)context;
    return object == key;
}

static tally_table *hashed_table(uint64_t (*hash)(uint64_t), tally_options options, uint64_t count)
{
    options.match = same;
    options.seed = test_seed() + count;
    tally_table *table = tally_obj_new(&options);
    for (uint64_t key = 1; key <= count; key++) {
        void *object = (void *)key; /* NOLINT(performance-no-int-to-ptr) */
        require(tally_obj_add_hashed(table, hash(key), object, object, NULL) == TALLY_OK);
    }
    return table;
}

static uint64_t constant(uint64_t key)
{
    return key & 0;
}

static uint64_t one_byte(uint64_t key)
{
    return key & 255;
}

static uint64_t two_bits_lost(uint64_t key)
{
    return key >> 2;
}

static uint64_t sometimes_constant(uint64_t key)
{
    return key % 100 == 0 ? 0 : key;
}

START_TEST(a_weak_hash_is_found)
{
    static const struct {
        uint64_t (*hash)(uint64_t);
        uint64_t entries, capacity;
    } cases[] = {
        {constant, 40, 0},
        {constant, 600, 0},
        {one_byte, 3000, 0},
        {two_bits_lost, 25000, 25000},
        {sometimes_constant, 30000, 200000},
    };
    const tally_options options = {.name = name_if(_i % 2), .capacity = cases[_i / 2].capacity};
    tally_table *table = hashed_table(cases[_i / 2].hash, options, cases[_i / 2].entries);
    const tally_finding *finding = only_finding(table, TALLY_WEAK_HASH);
    assert_contains(finding->evidence, "repeat another's hash");
    assert_contains(finding->remedy, "tally_hash_bytes");
    if (_i == 5)
        assert_contains(finding->evidence, "56 of the hash's 64 bits never change");
    tally_free(table);
}
END_TEST

/* With 100 entries an untracked table has nowhere to note the chain, and only its links tell. */
START_TEST(one_chain_is_found_among_many_empty_ones)
{
    const tally_options options = {.name = name_if(_i % 2), .capacity = 500000};
    tally_table *table = hashed_table(constant, options, _i / 2 ? 1500 : 100);
    skip_seconds(11);
    const tally_snapshot *snapshot = snapshot_of(table, 0);
    ck_assert(snapshot->statistics.estimated);
    ck_assert_uint_eq(snapshot->diagnosis.count, 2);
    ck_assert_int_eq(snapshot->diagnosis.findings[0].fault, TALLY_WEAK_HASH);
    if (_i / 2)
        ck_assert_uint_eq(snapshot->longest_bucket, 1500);
    tally_free(table);
}
END_TEST

static uint64_t identity(uint64_t key)
{
    return key;
}

static uint64_t aligned_pointer(uint64_t key)
{
    return UINT64_C(0x7f0000000000) + 4096 * key;
}

static uint64_t thirty_two_bits(uint64_t key)
{
    return (uint32_t)random_next(&key);
}

START_TEST(plain_hashes_are_healthy)
{
    uint64_t (*const hashes[])(uint64_t) = {identity, aligned_pointer, thirty_two_bits};
    for (uint64_t count = 1; count < 30000; count += 1 + count) {
        tally_table *table = hashed_table(hashes[_i], (tally_options){.name = "t"}, count);
        assert_healthy(table);
        tally_free(table);
    }
}
END_TEST

static bool check_now_and_then(uint64_t key, uint64_t value, void *table)
{
    (void)value;
    if (key % 256 == 0)
        assert_healthy(table);
    return true;
}

/* Checked as they fill and drain, so also in the middle of resizes. */
START_TEST(healthy_tables_of_many_sizes_and_seeds_raise_nothing)
{
    uint64_t random = test_seed() + (uint64_t)_i;
    for (unsigned round = 0; round < 28; round++) {
        const uint64_t count = random_below(&random, UINT64_C(2) << round / 2);
        const struct subject subject = subject_new(
            (enum subject_kind)_i, (tally_options){.name = name_if(round % 2),
                                                   .capacity = round % 3 == 0 ? count / 4 : 0,
                                                   .seed = random_next(&random)});
        for (uint64_t key = 0; key < count; key++) {
            subject_add(subject, key, key, NULL);
            check_now_and_then(key, key, subject.table);
        }
        assert_healthy(subject.table);
        subject_remove_if(subject, check_now_and_then, subject.table, NULL);
        assert_healthy(subject.table);
        tally_free(subject.table);
    }
}
END_TEST

/* ---- Sizes ---- */

START_TEST(an_oversized_table_is_found_and_cured)
{
    const tally_options options = {.name = name_if(_i % 2), .capacity = 100000};
    const struct subject subject = filled((enum subject_kind)(_i / 2), options, 1234);
    assert_healthy(subject.table);
    skip_seconds(11);
    const tally_finding *finding = only_finding(subject.table, TALLY_OVERSIZED);
    assert_contains(finding->evidence, "never held more than 1234.");
    assert_contains(finding->remedy, "`capacity` to 1300,");
    tally_reserve(subject.table, 0);
    assert_healthy(subject.table);
    tally_free(subject.table);
}
END_TEST

/* A hundred new keys every 5 seconds will fill it in time, and one will not. */
START_TEST(a_table_that_is_still_filling_is_not_oversized)
{
    const uint64_t step = _i ? 100 : 1;
    const struct subject subject =
        filled(INTEGERS, (tally_options){.name = "t", .capacity = 1000000}, 0);
    assert_healthy(subject.table);
    for (uint64_t key = 0; key < 30 * step; key += step) {
        skip_seconds(5);
        fill(subject, key, key + step);
    }
    ck_assert_uint_gt(snapshot_of(subject.table, 0)->recent.adds, 0);
    ck_assert_uint_eq(snapshot_of(subject.table, 0)->diagnosis.count, step == 1);
    skip_seconds(11);
    only_finding(subject.table, TALLY_OVERSIZED);
    tally_free(subject.table);
}
END_TEST

START_TEST(a_table_that_was_once_full_is_not_oversized)
{
    const tally_options options = {.name = name_if(_i), .capacity = 20000};
    const struct subject subject = filled(INTEGERS, options, 15000);
    tally_clear(subject.table);
    assert_healthy_later(subject.table);
    tally_free(subject.table);
}
END_TEST

START_TEST(a_table_that_only_grows_is_healthy)
{
    const struct subject grown = filled(INTEGERS, (tally_options){.name = name_if(_i)}, 200000);
    assert_healthy(grown.table);
    tally_free(grown.table);
}
END_TEST

static void fill_and_clear(struct subject subject, unsigned rounds)
{
    for (unsigned round = 0; round < rounds; round++) {
        fill(subject, 0, 12000);
        tally_clear(subject.table);
    }
}

START_TEST(thrashing_is_found_and_the_advice_ends_it)
{
    const struct subject subject = filled(INTEGERS, (tally_options){.name = name_if(_i)}, 0);
    fill_and_clear(subject, 2);
    assert_healthy(subject.table);
    fill_and_clear(subject, 16);
    const char *remedy = only_finding(subject.table, TALLY_THRASHING)->remedy;
    const size_t advised = strtoul(strpbrk(remedy, "123456789"), NULL, 10);
    ck_assert_uint_ge(advised, 12000);
    ck_assert_uint_le(advised, 14000);
    assert_healthy_later(subject.table);

    tally_reserve(subject.table, advised);
    fill_and_clear(subject, 3);
    ck_assert_uint_le(snapshot_of(subject.table, 0)->recent.reversals, 1);
    tally_free(subject.table);
}
END_TEST

/* ---- Limits ---- */

START_TEST(a_table_that_keeps_refusing_is_found)
{
    const bool by_bytes = _i / 2;
    const tally_options options = {.name = name_if(_i % 2),
                                   .max_entries = by_bytes ? 0 : 1000,
                                   .max_bytes = by_bytes ? 50000 : 0};
    const struct subject subject = filled(INTEGERS, options, 0);
    for (uint64_t key = 0; key < 5000; key++)
        subject_add(subject, key, key, NULL);
    assert_contains(only_finding(subject.table, TALLY_AT_LIMIT)->evidence,
                    by_bytes ? "`max_bytes` is 50000." : "`max_entries` is 1000.");
    ck_assert_uint_le(snapshot_of(subject.table, 0)->recent.writes, 5000);
    ck_assert_uint_eq(snapshot_of(subject.table, 0)->max_entries, options.max_entries);
    ck_assert_uint_eq(snapshot_of(subject.table, 0)->max_bytes, options.max_bytes);
    assert_healthy_later(subject.table);
    tally_free(subject.table);
}
END_TEST

/* Every client that leaves is removed, whether it was let in or not. */
START_TEST(removes_of_absent_keys_are_not_evictions)
{
    const struct subject subject =
        filled(INTEGERS, (tally_options){.name = "t", .max_entries = 100}, 0);
    for (uint64_t client = 0; client < 5000; client++) {
        subject_add(subject, client, 1, NULL);
        if (client == 1000)
            skip_seconds(11); /* to forget the time before any client left */
        if (client >= 1000)
            subject_remove(subject, client - 1000, NULL);
    }
    only_finding(subject.table, TALLY_AT_LIMIT);
    tally_free(subject.table);
}
END_TEST

static void *remove_one(void *subject)
{
    uint64_t victim;
    require(subject_random(*(struct subject *)subject, &victim, NULL));
    subject_remove(*(struct subject *)subject, victim, NULL);
    return NULL;
}

START_TEST(a_key_that_gets_in_at_a_later_try_was_not_turned_away)
{
    struct subject subject = filled(INTEGERS, (tally_options){.name = "t", .max_entries = 50}, 50);
    for (uint64_t i = 0; i < 2000; i++) /* enough for counters of its own */
        subject_add(subject, 0, 0, NULL);
    for (uint64_t key = 50; key < 150; key++) {
        for (int tries = 0; tries < 3; tries++)
            require(subject_add(subject, key, key, NULL) == TALLY_FULL);
        pthread_join(start_thread(remove_one, &subject), NULL);
        fill(subject, key, key + 1);
    }
    ck_assert_uint_eq(snapshot_of(subject.table, 0)->recent.refusals, 0);
    tally_free(subject.table);
}
END_TEST

START_TEST(a_cache_that_makes_room_for_the_next_key_is_healthy)
{
    struct subject subject = filled(INTEGERS, (tally_options){.name = "t", .max_entries = 50}, 0);
    for (uint64_t key = 0; key < 2000; key++) {
        if (subject_add(subject, key, key, NULL) == TALLY_FULL)
            remove_one(&subject);
    }
    assert_healthy(subject.table);
    tally_free(subject.table);
}
END_TEST

static void use_as_a_cache(unsigned index, void *context)
{
    const struct subject subject = *(struct subject *)context;
    for (uint64_t key = index; key < 30000; key += 3) {
        while (subject_add(subject, key, key, NULL) == TALLY_FULL) {
            uint64_t victim;
            if (subject_random(subject, &victim, NULL))
                subject_remove(subject, victim, NULL);
        }
    }
}

START_TEST(a_full_cache_that_evicts_is_healthy)
{
    struct subject subject = filled(INTEGERS, (tally_options){.name = "t", .max_entries = 2000}, 0);
    run_threads(3, use_as_a_cache, &subject);
    ck_assert_uint_ge(snapshot_of(subject.table, 0)->outcomes.counts[TALLY_OP_ADD][TALLY_FAILED],
                      20000);
    assert_healthy(subject.table);
    tally_free(subject.table);
}
END_TEST

/* ---- Threads ---- */

/* The nap makes writers meet on any number of processors. */
static tally_action count_slowly(bool found, uint64_t *value, void *context)
{
    (void)context;
    *value += found;
    nap();
    return TALLY_STORE;
}

struct contest {
    struct subject subject;
    uint64_t keys;
    _Atomic bool over;
};

static void contend(unsigned index, void *context)
{
    struct contest *contest = context;
    if (index == 0) {
        await(snapshot_of(contest->subject.table, 0)->collisions >= 300 &&
              snapshot_of(contest->subject.table, 0)->diagnosis.count > 0);
        atomic_store(&contest->over, true);
    }
    for (uint64_t random = test_seed() + index; !atomic_load(&contest->over); nap())
        subject_update(contest->subject, random_below(&random, contest->keys), count_slowly, NULL);
}

START_TEST(a_contended_key_is_found)
{
    struct contest contest = {
        .subject = filled((enum subject_kind)_i, (tally_options){.name = name_if(_i)}, 2000),
        .keys = 1};
    run_threads(5, contend, &contest);
    assert_contains(only_finding(contest.subject.table, TALLY_CONTENDED_KEY)->evidence,
                    "mostly on a few keys");
    assert_healthy_later(contest.subject.table);
    tally_free(contest.subject.table);
}
END_TEST

START_TEST(a_few_hot_keys_are_found)
{
    struct contest contest = {.subject = filled(INTEGERS, (tally_options){.name = "t"}, 10000),
                              .keys = (uint64_t)_i};
    run_threads(7, contend, &contest);
    assert_contains(only_finding(contest.subject.table, TALLY_CONTENDED_KEY)->evidence,
                    "mostly on a few keys");
    tally_free(contest.subject.table);
}
END_TEST

START_TEST(a_calm_past_does_not_hide_a_contended_key)
{
    struct contest contest = {.subject = filled(INTEGERS, (tally_options){.name = "t"}, 1000),
                              .keys = 1};
    for (uint64_t i = 0; i < 200000; i++)
        subject_put(contest.subject, i % 1000, i, NULL);
    skip_seconds(600);
    run_threads(5, contend, &contest);
    ck_assert_uint_lt(snapshot_of(contest.subject.table, 0)->recent.writes, 200000);
    only_finding(contest.subject.table, TALLY_CONTENDED_KEY);
    tally_free(contest.subject.table);
}
END_TEST

static void *write_key_zero(void *subject)
{
    subject_put(*(struct subject *)subject, 0, 1, NULL);
    return NULL;
}

START_TEST(the_time_that_a_process_was_stopped_is_not_a_wait)
{
    struct subject subject = filled(INTEGERS, (tally_options){.name = "t"}, 10);
    struct blockade blockade;
    blockade_begin(&blockade, subject, 0);
    const pthread_t waiter = start_thread(write_key_zero, &subject);
    await(snapshot_of(subject.table, 0)->recent.lock_wait > 0);
    nap();
    skip_seconds(600);
    blockade_end(&blockade);
    pthread_join(waiter, NULL);
    ck_assert_double_lt(snapshot_of(subject.table, 0)->recent.lock_wait, 600);
    tally_free(subject.table);
}
END_TEST

enum { QUEUERS = 4 };

struct queue {
    struct subject subject;
    pthread_barrier_t formed;
    _Atomic unsigned ready;
};

/* Holds the chain until all the others have met it. */
static tally_action hold_for_a_queue(bool found, uint64_t *value, void *context)
{
    struct queue *queue = context;
    *value += found;
    pthread_barrier_wait(&queue->formed);
    await(snapshot_of(queue->subject.table, 0)->collisions >= QUEUERS);
    return TALLY_STORE;
}

static void join_queues(unsigned index, void *context)
{
    struct queue *queue = context;
    /* In turn, enough calls for counters of its own, and none that takes a lock. */
    await(atomic_load(&queue->ready) == index);
    for (uint64_t i = 0; i < 256; i++)
        subject_add(queue->subject, 0, 0, NULL);
    atomic_fetch_add(&queue->ready, 1);
    if (index == QUEUERS) {
        subject_update(queue->subject, 0, hold_for_a_queue, queue);
    } else {
        pthread_barrier_wait(&queue->formed);
        subject_put(queue->subject, 0, 0, NULL);
    }
}

/* As when a writer is preempted under a lock: everyone waits for one chain, but only once. */
START_TEST(a_queue_behind_one_writer_does_not_make_a_chain_hot)
{
    struct queue queue = {.subject = filled(INTEGERS, (tally_options){.name = "t"}, 5000)};
    pthread_barrier_init(&queue.formed, NULL, QUEUERS + 1);
    run_threads(QUEUERS + 1, join_queues, &queue);
    pthread_barrier_destroy(&queue.formed);
    ck_assert_uint_ge(snapshot_of(queue.subject.table, 0)->recent.collisions, QUEUERS);
    ck_assert_uint_eq(snapshot_of(queue.subject.table, 0)->hot_collisions, 0);
    tally_free(queue.subject.table);
}
END_TEST

/* It is found while the wait is still going on. */
START_TEST(one_very_long_wait_is_a_contended_key)
{
    struct subject subject = filled(INTEGERS, (tally_options){.name = name_if(_i)}, 10);
    struct blockade blockade;
    blockade_begin(&blockade, subject, 0);
    const pthread_t waiter = start_thread(write_key_zero, &subject);
    await(snapshot_of(subject.table, 0)->diagnosis.count > 0);
    assert_contains(only_finding(subject.table, TALLY_CONTENDED_KEY)->remedy, "that blocks");
    blockade_end(&blockade);
    pthread_join(waiter, NULL);
    assert_healthy_later(subject.table);
    tally_free(subject.table);
}
END_TEST

enum { OTHER_KEYS = 3000 };

static bool write_to_others_and_look(struct subject other, struct subject subject)
{
    for (uint64_t key = 0; key < OTHER_KEYS; key++)
        subject_put(other, key, key, NULL);
    return snapshot_of(subject.table, 0)->diagnosis.count > 0;
}

START_TEST(a_long_wait_is_one_collision_whatever_else_is_written)
{
    struct subject subject = filled(INTEGERS, (tally_options){.name = "t"}, 10);
    const struct subject other = filled(INTEGERS, (tally_options){0}, OTHER_KEYS);
    struct blockade blockade;
    blockade_begin(&blockade, subject, 0);
    const pthread_t waiter = start_thread(write_key_zero, &subject);
    await(write_to_others_and_look(other, subject));
    assert_contains(only_finding(subject.table, TALLY_CONTENDED_KEY)->remedy, "that blocks");
    ck_assert_uint_eq(snapshot_of(subject.table, 0)->collisions, 1);
    blockade_end(&blockade);
    pthread_join(waiter, NULL);
    tally_free(subject.table);
    tally_free(other.table);
}
END_TEST

static size_t too_much(const void *object, void *context)
{
    (void)object, (void)context;
    return 1 << 30;
}

START_TEST(entries_that_could_never_fit_do_not_mean_that_a_table_is_at_its_limit)
{
    const struct subject subject =
        filled(INTEGERS, (tally_options){.name = "t", .max_bytes = 1 << 20, .size = too_much}, 0);
    for (uint64_t key = 0; key < 1000; key++)
        require(subject_add(subject, key, key, NULL) == TALLY_TOO_BIG);
    assert_healthy(subject.table);
    tally_free(subject.table);
}
END_TEST

void add_diagnosis_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_weak_hash_is_found, 0, 10);
    tcase_add_loop_test(tests, one_chain_is_found_among_many_empty_ones, 0, 4);
    tcase_add_loop_test(tests, plain_hashes_are_healthy, 0, 3);
    tcase_add_loop_test(tests, healthy_tables_of_many_sizes_and_seeds_raise_nothing, 0, KEY_KINDS);
    tcase_add_loop_test(tests, an_oversized_table_is_found_and_cured, 0, 2 * KEY_KINDS);
    tcase_add_loop_test(tests, a_table_that_is_still_filling_is_not_oversized, 0, 2);
    tcase_add_loop_test(tests, a_table_that_was_once_full_is_not_oversized, 0, 2);
    tcase_add_loop_test(tests, a_table_that_only_grows_is_healthy, 0, 2);
    tcase_add_loop_test(tests, thrashing_is_found_and_the_advice_ends_it, 0, 2);
    tcase_add_loop_test(tests, a_table_that_keeps_refusing_is_found, 0, 4);
    tcase_add_test(tests, removes_of_absent_keys_are_not_evictions);
    tcase_add_test(tests, a_key_that_gets_in_at_a_later_try_was_not_turned_away);
    tcase_add_test(tests, a_cache_that_makes_room_for_the_next_key_is_healthy);
    tcase_add_test(tests, a_full_cache_that_evicts_is_healthy);
    tcase_add_loop_test(tests, a_contended_key_is_found, 0, KEY_KINDS);
    tcase_add_loop_test(tests, a_few_hot_keys_are_found, 2, 4);
    tcase_add_test(tests, a_calm_past_does_not_hide_a_contended_key);
    tcase_add_test(tests, the_time_that_a_process_was_stopped_is_not_a_wait);
    tcase_add_test(tests, a_queue_behind_one_writer_does_not_make_a_chain_hot);
    tcase_add_test(tests, a_long_wait_is_one_collision_whatever_else_is_written);
    tcase_add_test(tests, entries_that_could_never_fit_do_not_mean_that_a_table_is_at_its_limit);
    tcase_add_loop_test(tests, one_very_long_wait_is_a_contended_key, 0, 2);
}
