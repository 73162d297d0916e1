/* Threads racing through growth and shrinking. There are more of them than processors, so that some
 * are suspended in the middle of a call. */
#include "fixtures.h"

#include <sched.h>
#include <stdio.h>
#include <time.h>

enum { WRITERS = 4, STABLE_KEYS = 64, WAVE_KEYS = 4000 / LIGHTEN, WAVES = 3 };

static unsigned crowd_size(void)
{
    cpu_set_t processors;
    require(sched_getaffinity(0, sizeof processors, &processors) == 0);
    return WRITERS + 1 + (unsigned)CPU_COUNT(&processors);
}

/* ---- Stable keys ---- */

struct race {
    struct subject subject;
    uint64_t wave_keys, seed;
    _Atomic unsigned writers_done;
    _Atomic uint64_t lookups, hits;
};

/* Each writer has keys of its own, so it knows what every call must return. */
static void write_waves(struct race *race, unsigned index)
{
    const uint64_t first = STABLE_KEYS + index * race->wave_keys;
    const uint64_t end = first + race->wave_keys;
    for (unsigned wave = 0; wave < WAVES; wave++) {
        add_range(race->subject, first, end);
        for (uint64_t key = first, old; key < end; key += 3) {
            require(subject_put(race->subject, key, key - 1, &old) == TALLY_EXISTS && old == key);
            require(subject_update(race->subject, key, increment, NULL) == TALLY_EXISTS);
        }
        remove_range(race->subject, first, end);
    }
    race->writers_done++;
}

static void read_stable_keys(struct race *race, unsigned index)
{
    const uint64_t most = STABLE_KEYS + WRITERS * race->wave_keys;
    uint64_t random = race->seed + index;
    do {
        require_range(race->subject, 0, STABLE_KEYS);
        uint64_t keys[SUBJECT_BATCH];
        uint64_t values[SUBJECT_BATCH];
        bool found[SUBJECT_BATCH];
        for (size_t i = 0; i < SUBJECT_BATCH; i++)
            keys[i] = random_below(&random, i % 2 ? most : STABLE_KEYS);
        const size_t hits = subject_get_many(race->subject, keys, SUBJECT_BATCH, values, found);
        for (size_t i = 0; i < SUBJECT_BATCH; i++)
            require(found[i] ? keys[i] - values[i] <= 1 : keys[i] >= STABLE_KEYS);
        require(tally_count(race->subject.table) <= WAVES * most);
        race->lookups += STABLE_KEYS + SUBJECT_BATCH;
        race->hits += STABLE_KEYS + hits;
    } while (race->writers_done < WRITERS);
}

static void write_or_read(unsigned index, void *race)
{
    (index < WRITERS ? write_waves : read_stable_keys)(race, index);
}

static void run_race(struct subject subject, uint64_t wave_keys, uint64_t seed)
{
    struct race race = {.subject = subject, .wave_keys = wave_keys, .seed = seed};
    const tally_statistics before = figures(subject.table);
    run_threads(crowd_size(), write_or_read, &race);
    const tally_statistics after = settled(subject.table);
    require(after.entries == STABLE_KEYS);
    require(tally_number_seq_sum(&after.bucket_length) == (double)STABLE_KEYS);
    require(after.adds - before.adds == WRITERS * WAVES * wave_keys);
    require(after.lookups - before.lookups == race.lookups);
    require(after.hits - before.hits == race.hits);
}

START_TEST(stable_keys_are_found_through_growth_and_shrinking)
{
    const struct subject subject = filled(_i, (tally_options){0}, STABLE_KEYS);
    run_race(subject, _i == OBJECTS_CONSTANT_HASH ? 100 / LIGHTEN : WAVE_KEYS, test_seed());
    finish(subject);
}
END_TEST

/* ---- Shared keys ---- */

enum { SHARED_KEYS = 1500 / LIGHTEN, PASSES = 2 };

struct contest {
    struct subject subject;
    uint64_t keys;
    _Atomic uint64_t wins;
};

static void count_keys(unsigned index, void *context)
{
    struct contest *contest = context;
    for (uint64_t i = 0; i < PASSES * contest->keys; i++) {
        const uint64_t key = i % contest->keys;
        const tally_status status = subject_update(contest->subject, key, increment, NULL);
        require(status >= 0);
        contest->wins += status == TALLY_OK;
        require(subject_update(contest->subject, contest->keys + index % 2, increment, NULL) >= 0);
    }
}

START_TEST(updates_lose_no_count)
{
    struct contest contest = {filled(_i, (tally_options){0}, 0), keys_for(_i, SHARED_KEYS), 0};
    run_threads(2 * WRITERS, count_keys, &contest);
    ck_assert_uint_eq(contest.wins, contest.keys);
    for (uint64_t key = 0, count; key < contest.keys + 2; key++) {
        require(subject_get(contest.subject, key, &count));
        require(count == PASSES * WRITERS * (key < contest.keys ? 2 : contest.keys));
    }
    finish(contest.subject);
}
END_TEST

static void add_keys(unsigned index, void *context)
{
    (void)index;
    struct contest *contest = context;
    for (uint64_t key = 0; key < contest->keys; key++)
        contest->wins += subject_add(contest->subject, key, key, NULL) == TALLY_OK;
}

static void remove_keys(unsigned index, void *context)
{
    (void)index;
    struct contest *contest = context;
    for (uint64_t key = 0; key < contest->keys; key++)
        contest->wins += subject_remove(contest->subject, key, NULL);
}

START_TEST(one_thread_wins_each_add_and_each_remove)
{
    struct contest contest = {filled(_i, (tally_options){0}, 0), keys_for(_i, 4 * SHARED_KEYS), 0};
    run_threads(WRITERS, add_keys, &contest);
    ck_assert_uint_eq(contest.wins, contest.keys);
    ck_assert_uint_eq(tally_count(contest.subject.table), contest.keys);
    run_threads(WRITERS, remove_keys, &contest);
    ck_assert_uint_eq(contest.wins, 2 * contest.keys);
    ck_assert_uint_eq(tally_count(contest.subject.table), 0);
    finish(contest.subject);
}
END_TEST

/* ---- Soaking ---- */

enum { WARM_ROUNDS = KEY_KINDS, LARGEST_WAVE = 100000 };

/* The same tables live through every round, and each round has new threads. */
START_TEST(memory_is_flat_over_many_races)
{
    const time_t end = time(NULL) + test_seconds();
    const uint64_t largest_wave = test_seconds() > 0 ? LARGEST_WAVE : WAVE_KEYS / 8;
    struct subject subjects[KEY_KINDS];
    for (int kind = 0; kind < KEY_KINDS; kind++)
        subjects[kind] = filled(kind, (tally_options){0}, STABLE_KEYS);

    uint64_t random = test_seed();
    size_t warm_heap = 0;
    size_t warm_resident = 0;
    unsigned round = 0;
    for (; round < 2 * WARM_ROUNDS || time(NULL) < end; round++) {
        const uint64_t wave_keys =
            largest_wave >> (round < WARM_ROUNDS ? 0 : random_below(&random, 8));
        run_race(subjects[round % KEY_KINDS], wave_keys, random_next(&random));
        const size_t heap = heap_bytes();
        const size_t resident = trimmed_resident_bytes();
        if (round < WARM_ROUNDS) {
            warm_heap = heap;
            warm_resident = resident;
        }
        ck_assert_uint_le(heap, warm_heap + MIB);
        if (!is_sanitized())
            ck_assert_uint_le(resident, warm_resident + (16 + crowd_size()) * MIB);
    }
    printf("%u rounds; heap %zu then %zu KiB; resident %zu then %zu KiB\n", round, warm_heap / KIB,
           heap_bytes() / KIB, warm_resident / KIB, resident_bytes() / KIB);
    for (int kind = 0; kind < KEY_KINDS; kind++)
        finish(subjects[kind]);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, stable_keys_are_found_through_growth_and_shrinking, 0,
                        SUBJECT_KINDS);
    tcase_add_loop_test(tests, updates_lose_no_count, 0, KEY_KINDS);
    tcase_add_loop_test(tests, one_thread_wins_each_add_and_each_remove, 0, SUBJECT_KINDS);
    tcase_add_test(tests, memory_is_flat_over_many_races);
}
