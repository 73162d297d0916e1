/* A walk shows what its own thread has done, and holds up freeing for one pass at most. */
#include "fixtures.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tally/typed.h>

enum { KEYS = 300 };

enum walk { LOOP, EACH, SCAN, REMOVE_IF, WALKS };

enum { CASES = WALKS * ALL_KINDS };

struct pass {
    tally_u64_visit_fn *body;
    void *context;
};

static bool pass_and_keep(uint64_t key, uint64_t value, void *context)
{
    const struct pass *pass = context;
    pass->body(key, value, pass->context);
    return false;
}

/* The body must return true. */
static void walk(int test_case, struct subject subject, tally_u64_visit_fn *body, void *context)
{
    const enum walk way = (enum walk)(test_case % WALKS);
    tally_cursor cursor = {{0}};
    if (way == LOOP)
        subject_loop(subject, body, context);
    else if (way == EACH)
        require(subject_each(subject, body, context) == TALLY_OK);
    else if (way == REMOVE_IF)
        require(subject_remove_if(subject, pass_and_keep, &(struct pass){body, context}, NULL) ==
                TALLY_OK);
    else
        while (subject_scan(subject, &cursor, body, context) == TALLY_MORE) {
        }
}

static struct subject busy_table(int test_case)
{
    const struct subject subject = filled(test_case / WALKS, (tally_options){0}, KEYS);
    make_busy(subject);
    return subject;
}

/* ---- What the thread has written ---- */

enum write { PUT, PUT_AFTER_A_WALK, UPDATE, PUT_MANY, REMOVE, CLEAR, WRITES };

/* Which keys a pass writes: 0 is the one that it was shown. */
static const struct targets {
    uint64_t first, last;
} patterns[] = {{0, 0}, {0, 1}, {1, 1}, {1, 5}};

struct model {
    struct subject subject;
    enum write write;
    struct targets targets;
    uint64_t passes, calm_passes;
    struct visits *visits;
    uint64_t values[KEYS];
    bool is_removed[KEYS];
};

static void walk_another_table(void)
{
    tally_table *other = tally_u64_new(NULL);
    require(other && tally_u64_each(other, always, NULL) == TALLY_OK);
    tally_free(other);
}

static void write_to(struct model *model, uint64_t key)
{
    uint64_t value = model->values[key] + KEYS;
    const bool is_set = model->subject.kind >= SETS;
    if (model->write == PUT_AFTER_A_WALK)
        walk_another_table();
    if (model->write <= PUT_AFTER_A_WALK || (model->write == UPDATE && is_set))
        subject_put(model->subject, key, value, NULL);
    else if (model->write == UPDATE)
        subject_update(model->subject, key, store_given, &value);
    else if (model->write == PUT_MANY)
        subject_put_many(model->subject, &key, &value, 1, &(size_t){0});
    else
        subject_remove(model->subject, key, NULL);
    model->values[key] = is_set ? key : value;
    model->is_removed[key] = model->write == REMOVE;
}

static bool check_and_write(uint64_t key, uint64_t value, void *context)
{
    struct model *model = context;
    note_visit(key, key, model->visits);
    require(!model->is_removed[key]);
    /* Of objects with one hash, each key is met, if need be as the object that it had before. */
    require(value == model->values[key] || model->subject.kind == OBJECTS_CONSTANT_HASH);
    if (model->passes++ < model->calm_passes)
        return true;
    if (model->write == CLEAR) {
        tally_clear(model->subject.table);
        memset(model->is_removed, true, sizeof model->is_removed);
    }
    for (uint64_t i = model->targets.first; model->write != CLEAR && i <= model->targets.last; i++)
        write_to(model, (key + i * model->passes) % KEYS);
    return true;
}

static void walk_and_write(int test_case, enum write write, struct targets targets,
                           uint64_t calm_passes)
{
    struct model model = {busy_table(test_case), write, targets, .calm_passes = calm_passes,
                          visits_new(KEYS)};
    for (uint64_t key = 0; key < KEYS; key++)
        model.values[key] = key;
    walk(test_case, model.subject, check_and_write, &model);
    for (uint64_t key = 0; key < KEYS; key++)
        require(model.visits->seen[key] || model.is_removed[key]);
    free(model.visits);
    finish(model.subject);
}

START_TEST(a_walk_shows_the_last_value_stored_and_nothing_removed)
{
    for (enum write write = PUT; write < WRITES; write++) {
        for (size_t i = 0; i < 2 * LENGTH(patterns); i++)
            walk_and_write(_i, write, patterns[i % LENGTH(patterns)], 19 * i);
    }
}
END_TEST

static uint64_t hash_shared_by_two(const void *key, void *unused)
{
    (void)unused;
    return *(const uint64_t *)key % KEYS;
}

static bool same_number(const void *object, const void *key, void *unused)
{
    (void)unused;
    return *(const uint64_t *)object == *(const uint64_t *)key;
}

/* To the table, that write looks the same as one to the entry that was shown. */
START_TEST(a_twin_that_the_loop_has_removed_is_not_shown)
{
    static uint64_t keys[2 * KEYS];
    tally_table *table =
        tally_obj_new(&(tally_options){.hash = hash_shared_by_two, .match = same_number});
    for (uint64_t key = 0; key < 2 * KEYS; key++) {
        keys[key] = key;
        require(tally_obj_add(table, &key, &keys[key], NULL) == TALLY_OK);
    }
    size_t passes = 0;
    tally_obj_for_each (table, object) {
        const uint64_t twin = (*(const uint64_t *)object + KEYS) % (2 * KEYS);
        require(tally_obj_remove(table, &twin));
        passes++;
    }
    ck_assert_uint_eq(passes, KEYS);
    tally_free(table);
}
END_TEST

struct pair {
    uint8_t bytes[16];
};

TALLY_MAP(pairs, struct pair, uint64_t, tally_map_hash_bytes, tally_map_equal_bytes);

static struct pair pair_of(uint64_t first, uint64_t second)
{
    struct pair pair;
    memcpy(pair.bytes, (const uint64_t[]){first, second}, sizeof pair.bytes);
    return pair;
}

/* A key whose second word is the seed has a mask of zero. So its first word as stored is the same
 * as the other key's as shown. */
START_TEST(a_removed_key_is_not_mistaken_for_the_one_shown_without_its_mask)
{
    pairs_table *table = tally_typed_new(pairs, NULL);
    const uint64_t seed = tally_front_of(pairs_base(table))->seed;
    for (uint64_t first = 0; first < 10 * (uint64_t)KEYS; first++) {
        require(pairs_add(table, pair_of(first, seed), 0, NULL) == TALLY_OK);
        require(pairs_add(table, pair_of(first, ~seed), 0, NULL) == TALLY_OK);
    }
    tally_map_for_each (pairs, table, key, value) {
        require(pairs_get(table, key, &value));
        uint64_t words[2];
        memcpy(words, key.bytes, sizeof words);
        if (words[1] != seed)
            pairs_remove(table, pair_of(words[0], seed), NULL);
    }
    ck_assert_uint_eq(pairs_count(table), 10 * (size_t)KEYS);
    pairs_free(table);
}
END_TEST

/* Each key's object is replaced, and a new key with its hash takes the old object's address. */
START_TEST(an_entry_that_gains_a_twin_is_met_once)
{
    static uint64_t first[KEYS], second[KEYS];
    tally_table *table =
        tally_obj_new(&(tally_options){.hash = hash_shared_by_two, .match = same_number});
    for (uint64_t key = 0; key < KEYS; key++) {
        first[key] = second[key] = key;
        require(tally_obj_add(table, &key, &first[key], NULL) == TALLY_OK);
    }
    struct visits *visits = visits_new(2 * KEYS);
    tally_obj_for_each (table, object) {
        note_visit(*(const uint64_t *)object, *(const uint64_t *)object, visits);
        for (uint64_t key = 0; visits->total == 1 && key < KEYS; key++) {
            require(tally_obj_put(table, &key, &second[key], NULL) == TALLY_EXISTS);
            first[key] = KEYS + key;
            require(tally_obj_add(table, &first[key], &first[key], NULL) == TALLY_OK);
        }
    }
    require_visited(visits, 0, KEYS);
    free(visits);
    tally_free(table);
}
END_TEST

/* Keys that point to something, which the program spoils as soon as it has removed them. */
enum { SPOILED = KEYS };

struct small_key {
    uint64_t *number;
};

struct large_key {
    uint64_t *number, unused[9];
};

#define HASH_OF(key) (*(key).number / 2)

static bool are_equal(const uint64_t *a, const uint64_t *b)
{
    require(*a != SPOILED && *b != SPOILED);
    return *a == *b;
}

#define EQUAL(a, b) are_equal((a).number, (b).number)
TALLY_MAP(small, struct small_key, int, HASH_OF, EQUAL);
TALLY_MAP(large, struct large_key, int, HASH_OF, EQUAL);

#define REMOVE_AND_SPOIL_PEERS(P)                                                           \
    do {                                                                                    \
        P##_table *table = tally_typed_new(P, NULL);                                        \
        uint64_t numbers[KEYS], passes = 0;                                                 \
        for (uint64_t i = 0; i < KEYS; i++) {                                               \
            numbers[i] = i;                                                                 \
            require(P##_add(table, (P##_key){.number = &numbers[i]}, 0, NULL) == TALLY_OK); \
        }                                                                                   \
        tally_map_for_each (P, table, key, value) {                                         \
            uint64_t *peer = &numbers[*key.number ^ 1];                                     \
            require(P##_remove(table, (P##_key){.number = peer}, NULL));                    \
            *peer = SPOILED;                                                                \
            passes++;                                                                       \
        }                                                                                   \
        ck_assert_uint_eq(passes, KEYS / 2);                                                \
        P##_free(table);                                                                    \
    } while (0)

START_TEST(equal_is_never_shown_a_key_that_the_loop_has_removed)
{
    REMOVE_AND_SPOIL_PEERS(small);
    REMOVE_AND_SPOIL_PEERS(large);
    tally_barrier();
}
END_TEST

START_TEST(keys_last_for_the_callers_section_in_a_loop_that_writes)
{
    enum { NAME_BYTES = 32 };
    static char names[KEYS][NAME_BYTES];
    const char *kept[KEYS] = {0};
    tally_table *table = tally_str_new(NULL);
    for (int i = 0; i < KEYS; i++) {
        snprintf(names[i], NAME_BYTES, "%*d", i % 24, i);
        require(tally_cstr_add(table, names[i], (uint64_t)i, NULL) == TALLY_OK);
    }
    uint64_t passes = 0;
    tally_read_lock();
    tally_str_for_each (table, key, length, value) {
        kept[value] = key;
        if (++passes % 7 == 3)
            require(tally_str_put(table, key, length, value, NULL) == TALLY_EXISTS);
    }
    for (int i = 0; i < KEYS; i++)
        ck_assert_str_eq(kept[i], names[i]);
    tally_read_unlock();
    tally_free(table);
    tally_barrier();
}
END_TEST

/* ---- Freeing ---- */

struct freeing {
    uint64_t passes;
    _Atomic uint64_t releases;
    pthread_t thread;
};

static void note_release(void *freeing)
{
    ((struct freeing *)freeing)->releases++;
}

enum { DEFERRED_IN_A_PASS = 500, BACKLOG_BOUND = 16384 };

static bool defer_and_check(uint64_t key, uint64_t value, void *context)
{
    (void)key, (void)value;
    struct freeing *freeing = context;
    require(freeing->passes++ * DEFERRED_IN_A_PASS - freeing->releases <=
            BACKLOG_BOUND + DEFERRED_IN_A_PASS);
    for (unsigned i = 0; i < DEFERRED_IN_A_PASS; i++)
        require(tally_defer(note_release, freeing) == TALLY_OK);
    return true;
}

START_TEST(what_the_passes_retire_keeps_to_the_bound)
{
    tally_set_helper_thread(false);
    const struct subject subject = busy_table(_i);
    struct freeing freeing = {0};
    walk(_i, subject, defer_and_check, &freeing);
    finish(subject);
    ck_assert_uint_eq(freeing.releases, KEYS * DEFERRED_IN_A_PASS);
}
END_TEST

static void *defer_and_wait(void *freeing)
{
    require(tally_defer(note_release, freeing) == TALLY_OK);
    tally_barrier();
    return NULL;
}

static uint64_t epoch(void)
{
    return __atomic_load_n(tally_thread.epoch, __ATOMIC_RELAXED);
}

/* It writes nothing. Each pass lasts until the release has run or a grace period waits for it. */
static bool await_release(uint64_t key, uint64_t value, void *context)
{
    enum { FIRST_PASS = KEYS / 3, MOST_GRACE_PERIODS = 5 };
    (void)key, (void)value;
    struct freeing *freeing = context;
    if (++freeing->passes < FIRST_PASS)
        return true;
    const uint64_t section = __atomic_load_n(tally_thread.section, __ATOMIC_RELAXED);
    if (freeing->passes == FIRST_PASS)
        freeing->thread = start_thread(defer_and_wait, freeing);
    await(freeing->releases == 1 || epoch() >> 32 != section >> 32);
    require(freeing->releases == 1 || freeing->passes < FIRST_PASS + MOST_GRACE_PERIODS);
    return true;
}

START_TEST(a_walk_that_only_reads_lets_a_grace_period_end_between_passes)
{
    const struct subject subject = busy_table(_i);
    struct freeing freeing = {0};
    tally_barrier();
    walk(_i, subject, await_release, &freeing);
    pthread_join(freeing.thread, NULL);
    finish(subject);
}
END_TEST

/* Under a constant hash all entries are twins, which are shown in one read section. */
static void add_without_twins(TCase *tests, const TTest *test)
{
    tcase_add_loop_test(tests, test, 0, WALKS * OBJECTS_CONSTANT_HASH);
    tcase_add_loop_test(tests, test, WALKS * (OBJECTS_CONSTANT_HASH + 1), CASES);
}

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_walk_shows_the_last_value_stored_and_nothing_removed, 0, CASES);
    tcase_add_test(tests, a_twin_that_the_loop_has_removed_is_not_shown);
    tcase_add_test(tests, a_removed_key_is_not_mistaken_for_the_one_shown_without_its_mask);
    tcase_add_test(tests, an_entry_that_gains_a_twin_is_met_once);
    tcase_add_test(tests, equal_is_never_shown_a_key_that_the_loop_has_removed);
    tcase_add_test(tests, keys_last_for_the_callers_section_in_a_loop_that_writes);
    add_without_twins(tests, what_the_passes_retire_keeps_to_the_bound);
    add_without_twins(tests, a_walk_that_only_reads_lets_a_grace_period_end_between_passes);
}
