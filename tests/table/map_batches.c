/* The batches of maps and sets do what one call a key would. */
#include "aborts.h"
#include "fixtures.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <tally/typed.h>

static const enum subject_kind kinds[] = {MAPS,      BYTE_MAPS,   LARGE_MAPS, SETS,
                                          BYTE_SETS, HASHED_SETS, LARGE_SETS};
enum { KINDS = LENGTH(kinds), KINDS_WITH_UPDATES = 3 };

/* Around the ends of the blocks of writes and of lookups, and of the runs. */
static const size_t lengths[] = {0,  1,   2,   15,  16,  17,  31,  32,  33,  48,  49,  63, 64,
                                 65, 127, 128, 129, 192, 193, 255, 256, 257, 511, 512, 513};
enum { LONGEST = 20000 / LIGHTEN, UNTOUCHED = 77 };

/* ---- Two tables, one of which gets batches and the other single calls ---- */

struct twins {
    struct subject batched, single;
    uint64_t random;
    uint64_t keys[LONGEST];
};

/* With one seed they have the same layout, until one of them resizes. */
static struct twins *twins_new(int number, tally_options options)
{
    struct twins *twins = calloc(1, sizeof *twins);
    require(twins);
    options.seed = twins->random = test_seed() | 1;
    twins->batched = filled((int)kinds[number], options, 0);
    twins->single = filled((int)kinds[number], options, 0);
    make_busy(twins->batched);
    make_busy(twins->single);
    return twins;
}

static void choose_keys(struct twins *twins, size_t count, uint64_t span)
{
    for (size_t i = 0; i < count; i++)
        twins->keys[i] = random_below(&twins->random, span);
}

/* Whether a hit was in a head or past it depends on when the table resized, so those are summed. */
static void require_same_figures(const struct twins *twins)
{
    const tally_outcomes ours = outcomes_of(twins->batched), theirs = outcomes_of(twins->single);
    for (int operation = 0; operation < TALLY_OPERATIONS; operation++)
        require(operation == TALLY_OP_GET ||
                memcmp(ours.counts[operation], theirs.counts[operation], sizeof *ours.counts) == 0);
    const tally_statistics a = figures(twins->batched.table), b = figures(twins->single.table);
    require(a.lookups == b.lookups && a.hits == b.hits);
    require(a.adds == b.adds && a.removes == b.removes && a.literal_bytes == b.literal_bytes);
}

static void twins_finish(struct twins *twins)
{
    require_same_figures(twins);
    require(subject_each(twins->single, require_in, &twins->batched) == TALLY_OK);
    finish(twins->batched);
    finish(twins->single);
    free(twins);
}

/* What an update's function does depends on its index and on the value that it is shown. */
struct updates {
    size_t calls;
    uint64_t digest; /* of all that it was shown, in order */
};

static tally_action update_nth(bool found, uint64_t *value, size_t index, void *context)
{
    struct updates *updates = context;
    require(index == updates->calls++ && (found || *value == 0));
    updates->digest += *value + found;
    const uint64_t choice = random_next(&updates->digest) % 8;
    *value = 3 * *value + index;
    return choice == 0 ? TALLY_KEEP : choice == 1 ? TALLY_REMOVE : TALLY_STORE;
}

static tally_action update_next(bool found, uint64_t *value, void *updates)
{
    return update_nth(found, value, ((const struct updates *)updates)->calls, updates);
}

/* Returns how many of the keys were written. */
static size_t compare_writes(struct twins *twins, size_t count)
{
    static bool added[LONGEST];
    const bool is_set = twins->batched.kind >= SETS;
    struct updates ours = {0}, theirs = {0};
    size_t done = SIZE_MAX, i = 0;
    memset(added, true, sizeof added);
    const tally_status status =
        is_set ? subject_add_many(twins->batched, twins->keys, count, added, &done)
               : subject_update_many(twins->batched, twins->keys, count, update_nth, &ours, &done);
    tally_status last = TALLY_OK;
    for (; i < count; i++) {
        last = is_set ? subject_add(twins->single, twins->keys[i], 0, NULL)
                      : subject_update(twins->single, twins->keys[i], update_next, &theirs);
        if (last < 0)
            break;
        require(!is_set || added[i] == (last == TALLY_OK));
    }
    require(done == i && status == (last < 0 ? last : TALLY_OK));
    require(ours.calls == theirs.calls && ours.digest == theirs.digest);
    for (; i < LONGEST; i++)
        require(added[i]);
    require_same_figures(twins);
    return done;
}

static void compare_lookups(struct twins *twins, size_t count)
{
    static uint64_t values[LONGEST];
    static bool found[LONGEST + 1];
    for (size_t i = 0; i < count; i++)
        values[i] = UNTOUCHED;
    memset(found, true, sizeof found);
    size_t hits = subject_get_many(twins->batched, twins->keys, count, values, found);
    for (size_t i = 0; i < count; i++) {
        uint64_t value = UNTOUCHED;
        require(subject_get(twins->single, twins->keys[i], &value) == found[i]);
        require(values[i] == value);
        hits -= found[i];
    }
    require(hits == 0 && found[count]);
    require_same_figures(twins);
}

/* The spans give runs of one key, some repeats, and hardly any. */
START_TEST(a_batch_of_any_length_is_in_order_and_counted_exactly)
{
    const tally_options options = {.max_entries = _i >= KINDS ? LONGEST : 0};
    for (size_t i = 0; i < LENGTH(lengths); i++) {
        const size_t count = lengths[i];
        const uint64_t spans[] = {2, 1 + count / 3, 1 + 4 * count};
        struct twins *twins = twins_new(_i % KINDS, options);
        for (size_t round = 0; round < LENGTH(spans); round++) {
            choose_keys(twins, count, spans[round]);
            compare_lookups(twins, count);
            require(compare_writes(twins, count) == count);
            compare_lookups(twins, count);
        }
        twins_finish(twins);
    }
}
END_TEST

START_TEST(a_batch_carries_on_across_resizes)
{
    tally_set_helper_thread(false); /* so that lookups meet the resizes that writes have left */
    struct twins *twins = twins_new(_i, (tally_options){0});
    for (size_t count = LONGEST; count > 0; count /= 2) {
        choose_keys(twins, count, 4 * LONGEST);
        ck_assert_uint_eq(compare_writes(twins, count), count);
        choose_keys(twins, LONGEST, 4 * LONGEST);
        compare_lookups(twins, LONGEST);
    }
    ck_assert_uint_gt(figures(twins->batched.table).buckets, LONGEST / 16);
    twins_finish(twins);
}
END_TEST

START_TEST(a_batch_stops_wherever_the_table_fills)
{
    enum { COUNT = 700 };
    for (size_t i = 1; lengths[i] < COUNT / 2; i++) {
        struct twins *twins = twins_new(_i, (tally_options){.max_entries = lengths[i]});
        choose_keys(twins, COUNT, 4 * COUNT);
        ck_assert_uint_lt(compare_writes(twins, COUNT), COUNT);
        ck_assert_uint_eq(tally_count(twins->batched.table), lengths[i]);
        twins_finish(twins);
    }
}
END_TEST

/* ---- One table ---- */

enum { KEYS = 600 };

static const uint64_t *first_keys(void)
{
    static uint64_t keys[KEYS];
    for (uint64_t key = 0; key < KEYS; key++)
        keys[key] = key;
    return keys;
}

static tally_action store_index(bool found, uint64_t *value, size_t index, void *unused)
{
    (void)found, (void)unused;
    *value = index;
    return TALLY_STORE;
}

START_TEST(every_out_pointer_may_be_null)
{
    const struct subject subject = filled((int)kinds[_i], (tally_options){0}, KEYS / 2);
    ck_assert_uint_eq(subject_get_many(subject, first_keys(), KEYS, NULL, NULL), KEYS / 2);
    ck_assert_int_eq(
        subject.kind >= SETS
            ? subject_add_many(subject, first_keys(), KEYS, NULL, NULL)
            : subject_update_many(subject, first_keys(), KEYS, store_index, NULL, NULL),
        TALLY_OK);
    require_range(subject, 0, KEYS);
    finish(subject);
}
END_TEST

static tally_action remove_nth(bool found, uint64_t *value, size_t index, void *unused)
{
    (void)unused;
    require(found && *value == index);
    return TALLY_REMOVE;
}

START_TEST(a_batch_that_removes_everything_lets_the_table_shrink)
{
    const struct subject subject = filled((int)kinds[_i], (tally_options){0}, KEYS);
    const uint64_t buckets = settled(subject.table).buckets;
    ck_assert_int_eq(subject_update_many(subject, first_keys(), KEYS, remove_nth, NULL, NULL),
                     TALLY_OK);
    const tally_statistics after = settled(subject.table);
    ck_assert(after.entries == 0 && after.literal_bytes == 0 && after.buckets < buckets);
    finish(subject);
}
END_TEST

static bool look_all_up(uint64_t key, uint64_t value, void *context)
{
    (void)key, (void)value;
    const struct subject *subject = context;
    require(subject_get_many(*subject, first_keys(), KEYS, NULL, NULL) == KEYS);
    return true;
}

static tally_action read_in_update(bool found, uint64_t *value, size_t index, void *subject)
{
    require(found && *value == index && look_all_up(index, index, subject));
    return TALLY_STORE;
}

START_TEST(a_loop_or_an_update_function_may_look_up_a_batch)
{
    struct subject subject = filled((int)kinds[_i], (tally_options){0}, KEYS);
    subject_loop(subject, look_all_up, &subject);
    ck_assert_int_eq(subject_update_many(subject, first_keys(), 40, read_in_update, &subject, NULL),
                     TALLY_OK);
    ck_assert_uint_eq(figures(subject.table).hits, (KEYS + 40) * KEYS);
    finish(subject);
}
END_TEST

/* ---- Keys that are refused ---- */

static uint64_t hash_real(double key)
{
    return key > 0 ? (uint64_t)key : 0;
}

#define SAME_REAL(a, b) ((a) <= (b) && (a) >= (b))

TALLY_MAP(gauges, double, char, hash_real, SAME_REAL);
TALLY_SET(reals, double, hash_real, SAME_REAL);

static tally_action count_call(bool found, char *value, size_t index, void *calls)
{
    (void)found;
    require(index == (*(size_t *)calls)++);
    *value = (char)(index % 100);
    return TALLY_STORE;
}

START_TEST(a_batch_stops_at_a_key_that_is_not_equal_to_itself)
{
    double keys[KEYS];
    char values[KEYS];
    for (size_t i = 0; i < LENGTH(lengths); i++) {
        const size_t bad = lengths[i];
        for (size_t j = 0; j < KEYS; j++)
            keys[j] = j == bad ? (double)NAN : (double)j;
        gauges_table *map = tally_typed_new(gauges, &(tally_options){.capacity = KEYS});
        reals_table *set = tally_typed_new(reals, &(tally_options){.capacity = KEYS});
        size_t updated = SIZE_MAX, added = SIZE_MAX, calls = 0;
        require(gauges_update_many(map, keys, KEYS, count_call, &calls, &updated) == TALLY_INVALID);
        require(reals_add_many(set, keys, KEYS, NULL, &added) == TALLY_INVALID);
        require(updated == bad && calls == bad && added == bad);
        require(reals_has_many(set, keys, KEYS, NULL) == bad && reals_count(set) == bad);
        memset(values, UNTOUCHED, sizeof values);
        require(gauges_get_many(map, keys, KEYS, values, NULL) == bad);
        for (size_t j = 0; j < KEYS; j++)
            require(values[j] == (char)(j < bad ? j % 100 : UNTOUCHED));
        gauges_free(map);
        reals_free(set);
        tally_barrier();
    }
}
END_TEST

/* ---- Misuse ---- */

static tally_action write_in_update(bool found, uint64_t *value, size_t index, void *subject)
{
    (void)found, (void)value, (void)index;
    subject_put_many(*(const struct subject *)subject, first_keys(), first_keys(), 1, NULL);
    return TALLY_KEEP;
}

static tally_action return_nonsense(bool found, uint64_t *value, size_t index, void *unused)
{
    (void)found, (void)value, (void)index, (void)unused;
    return (tally_action)7;
}

struct mistake {
    struct subject subject;
    nth_update_fn *function;
    struct subject *other;
};

static void make_mistake(const void *context)
{
    const struct mistake *mistake = context;
    subject_update_many(mistake->subject, first_keys(), 1, mistake->function, mistake->other, NULL);
}

START_TEST(an_update_function_that_writes_or_returns_nonsense_aborts)
{
    struct subject map = filled((int)kinds[_i], (tally_options){0}, 1);
    struct subject set = filled(SETS, (tally_options){0}, 1);
    require_abort(make_mistake, &(struct mistake){map, write_in_update, &map}, "tally_map_update",
                  "update function");
    require_abort(make_mistake, &(struct mistake){map, write_in_update, &set}, "tally_map_add",
                  "update function");
    require_abort(make_mistake, &(struct mistake){map, return_nonsense, NULL}, "tally_map_update",
                  "tally_action");
    finish(map);
    finish(set);
}
END_TEST

static void add_as_to_a_set(const void *subject)
{
    const struct subject set = {((const struct subject *)subject)->table, SETS};
    subject_add_many(set, first_keys(), 1, NULL, NULL);
}

START_TEST(a_batch_on_another_kind_of_table_aborts)
{
    const struct subject integers = filled(INTEGERS, (tally_options){0}, 1);
    require_abort(add_as_to_a_set, &integers, "tally_map_prefetch", "integer keys");
    finish(integers);
}
END_TEST

/* ---- Threads ---- */

enum { THREADS = 4, RACED_KEYS = 50000 / LIGHTEN, RACED_BATCH = 500 };

struct race {
    struct subject subject;
    _Atomic uint8_t firsts[RACED_KEYS]; /* how often each key was said to be new */
};

struct share {
    struct race *race;
    const uint64_t *keys;
};

static tally_action count_nth(bool found, uint64_t *value, size_t index, void *context)
{
    const struct share *share = context;
    share->race->firsts[share->keys[index]] += !found;
    ++*value;
    return TALLY_STORE;
}

/* All threads go through the keys in one order, and so keep meeting. */
static void write_every_key(unsigned thread, void *context)
{
    (void)thread;
    struct race *race = context;
    uint64_t keys[RACED_BATCH];
    bool added[RACED_BATCH] = {0};
    for (uint64_t first = 0; first < RACED_KEYS; first += RACED_BATCH) {
        for (size_t i = 0; i < RACED_BATCH; i++)
            keys[i] = first + i;
        require((race->subject.kind >= SETS
                     ? subject_add_many(race->subject, keys, RACED_BATCH, added, NULL)
                     : subject_update_many(race->subject, keys, RACED_BATCH, count_nth,
                                           &(struct share){race, keys}, NULL)) == TALLY_OK);
        for (size_t i = 0; i < RACED_BATCH; i++)
            race->firsts[keys[i]] += added[i];
        require(subject_get_many(race->subject, keys, RACED_BATCH, NULL, NULL) == RACED_BATCH);
    }
}

START_TEST(of_racing_batches_just_one_finds_each_key_new)
{
    static struct race race;
    memset(&race, 0, sizeof race);
    race.subject = filled((int)kinds[_i], (tally_options){0}, 0);
    run_threads(THREADS, write_every_key, &race);
    for (uint64_t key = 0, value; key < RACED_KEYS; key++) {
        require(race.firsts[key] == 1 && subject_get(race.subject, key, &value));
        require(race.subject.kind >= SETS || value == THREADS);
    }
    const tally_statistics after = settled(race.subject.table);
    ck_assert(after.entries == RACED_KEYS && after.hits == (THREADS + 1) * RACED_KEYS);
    finish(race.subject);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_batch_of_any_length_is_in_order_and_counted_exactly, 0, 2 * KINDS);
    tcase_add_loop_test(tests, a_batch_carries_on_across_resizes, 0, KINDS);
    tcase_add_loop_test(tests, a_batch_stops_wherever_the_table_fills, 0, KINDS);
    tcase_add_loop_test(tests, every_out_pointer_may_be_null, 0, KINDS);
    tcase_add_loop_test(tests, a_batch_that_removes_everything_lets_the_table_shrink, 0,
                        KINDS_WITH_UPDATES);
    tcase_add_loop_test(tests, a_loop_or_an_update_function_may_look_up_a_batch, 0,
                        KINDS_WITH_UPDATES);
    tcase_add_test(tests, a_batch_stops_at_a_key_that_is_not_equal_to_itself);
    tcase_add_loop_test(tests, an_update_function_that_writes_or_returns_nonsense_aborts, 0,
                        KINDS_WITH_UPDATES);
    tcase_add_test(tests, a_batch_on_another_kind_of_table_aborts);
    tcase_add_loop_test(tests, of_racing_batches_just_one_finds_each_key_new, 0, KINDS);
}
