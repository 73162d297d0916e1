/* Entries that lie close together in the order of hashes, chosen here by looking inside the table.
 */
#include "heap.h"
#include "stage.h"
#include "storage/chain.h"
#include "storage/sizing.h"
#include "subject.h"
#include "suite.h"
#include "table/table.h"

enum { ACTOR };

static struct subject subject;

static uint64_t heads(void)
{
    tally_read_lock();
    const uint64_t size = table_array(subject.table)->size;
    tally_read_unlock();
    return size;
}

static double longest_chain(void)
{
    tally_statistics now;
    tally_barrier();
    require(tally_statistics_get(subject.table, NULL, &now) == TALLY_OK);
    return tally_number_seq_max(&now.bucket_length);
}

static void open_table(int kind, tally_options options)
{
    options.seed = test_seed() | 1;
    subject = subject_new((enum subject_kind)kind, options);
    require(subject.table);
}

/* Finds keys whose hashes are in the lowest one of `parts`, a power of two. */
static void find_crowd(int kind, uint64_t parts, uint64_t *keys, size_t count)
{
    open_table(kind, (tally_options){.capacity = parts * TARGET_HALVES / 2});
    require(heads() == parts);
    for (uint64_t key = 0, found = 0; found < count; key++) {
        require(subject_add(subject, key, key, NULL) == TALLY_OK);
        if (slots_in_use(array_head(table_array(subject.table), 0)))
            keys[found++] = key;
        require(subject_remove(subject, key, NULL));
    }
    tally_free(subject.table);
}

static void add_all(const uint64_t *keys, size_t count)
{
    for (size_t i = 0; i < count; i++)
        require(subject_add(subject, keys[i], i, NULL) == TALLY_OK);
}

/* ---- Growth ---- */

START_TEST(a_long_chain_doubles_a_table_that_is_not_crowded)
{
    enum { KEYS = 200, PARTS = 32 };
    uint64_t keys[KEYS];
    find_crowd(_i, PARTS, keys, KEYS);
    open_table(_i, (tally_options){0});
    add_all(keys, KEYS);
    ck_assert_double_le(longest_chain(), 40);
    ck_assert_uint_le(heads(), MOST_HEADS_PER_ENTRY * KEYS);
    tally_free(subject.table);
}
END_TEST

/* In a table that could double if it had the bytes, and in one that is too sparse to. */
START_TEST(a_long_chain_that_cannot_afford_to_split_takes_no_more)
{
    enum { KEYS = LONGEST_CHAIN + 1, PARTS = 128 };
    const int kind = _i % KEY_KINDS;
    const uint64_t size = _i < KEY_KINDS ? 16 : PARTS;
    uint64_t keys[KEYS];
    find_crowd(kind, PARTS, keys, KEYS);
    open_table(kind, (tally_options){.capacity = size * TARGET_HALVES / 2, .max_bytes = 1 << 20});
    add_all(keys, LONG_CHAIN - 1);
    /* Leaves room for more overflow buckets, and not for half as many heads again. */
    struct budget *budget = table_budget(subject.table);
    size_t added = LONG_CHAIN - 1;
    for (tally_status status = TALLY_OK; status == TALLY_OK; added += status == TALLY_OK) {
        require(added < KEYS);
        budget_force_bytes(budget, allowance_left(&budget->bytes) - 31 * size);
        status = subject_add(subject, keys[added], added, NULL);
    }
    ck_assert_uint_eq(added, LONGEST_CHAIN);
    budget_return_bytes(budget, 1 << 19);
    ck_assert_int_eq(subject_add(subject, keys[added], added, NULL), TALLY_OK);
    tally_free(subject.table);
}
END_TEST

/* The chain gets long while the table is too sparse to double. The last key fits in an overflow
 * bucket that the chain already has. */
START_TEST(any_add_to_a_long_chain_starts_a_growth_that_had_to_wait)
{
    enum { KEYS = LONGEST_CHAIN + 2, HEADS = 128 };
    uint64_t keys[KEYS];
    require(chain_depth_of(KEYS - 1) == chain_depth_of(KEYS - 2));
    find_crowd(_i, HEADS, keys, KEYS);
    open_table(_i, (tally_options){.capacity = HEADS * TARGET_HALVES / 2, .max_bytes = 1 << 20});
    add_all(keys, KEYS - 1);
    for (uint64_t key = 0; !size_may_spread(HEADS, tally_count(subject.table)); key++)
        require(subject_add(subject, key, key, NULL) >= 0);
    require(heads() == HEADS);
    add_all(keys + KEYS - 1, 1);
    ck_assert_double_lt(longest_chain(), LONGEST_CHAIN);
    ck_assert_uint_eq(heads(), 2 * HEADS);
    tally_free(subject.table);
}
END_TEST

enum { CROWD = 300 };

struct crowd_walk {
    size_t heap, visits;
    bool seen[CROWD];
};

static bool visit_without_memory(uint64_t key, uint64_t value, void *context)
{
    (void)key;
    struct crowd_walk *walk = context;
    require(value < CROWD && !walk->seen[value] && heap_bytes() == walk->heap);
    walk->seen[value] = true;
    walk->visits++;
    return true;
}

/* No doubling that is allowed splits this chain. */
START_TEST(keys_chosen_to_collide_neither_swell_the_table_nor_make_a_walk_allocate)
{
    stage_open(WITHOUT_HELPER);
    uint64_t keys[CROWD];
    find_crowd(_i, 2048, keys, CROWD);
    open_table(_i, (tally_options){0});
    add_all(keys, CROWD);
    ck_assert_double_eq(longest_chain(), CROWD);
    ck_assert_uint_le(heads(), MOST_HEADS_PER_ENTRY * CROWD);
    struct crowd_walk walk = {.heap = heap_bytes()};
    require(subject_each(subject, visit_without_memory, &walk) == TALLY_OK);
    ck_assert_uint_eq(walk.visits, CROWD);
    tally_free(subject.table);
}
END_TEST

/* ---- Surveys ---- */

enum { SURVEYED_HEADS = 4096, SURVEYED_KEYS = 4 * SURVEYED_HEADS, SURVEY_CHUNK = 1024 };

/* Leaves the table held at its size by a capacity, with `words` entries in each of some heads. */
static void make_clump(uint64_t first_head, uint64_t end_head, size_t words)
{
    open_table(INTEGERS, (tally_options){.capacity = SURVEYED_HEADS * TARGET_HALVES / 2});
    tally_read_lock();
    const struct array *array = table_array(subject.table);
    for (uint64_t key = 0; tally_count(subject.table) < (end_head - first_head) * words; key++) {
        const uint64_t index = tally_part(tally_mix(key, subject.table->seed), SURVEYED_HEADS);
        if (index >= first_head && index < end_head && tally_chain_words(array, index) < words)
            require(subject_add(subject, key, key, NULL) == TALLY_OK);
    }
    tally_read_unlock();
}

/* Neither chunk holds enough of the clump to matter. The capacity that is left asks for a size
 * whose chains do not begin where the chunks do. */
START_TEST(a_survey_sees_a_clump_that_straddles_two_chunks)
{
    make_clump(SURVEY_CHUNK - 3, SURVEY_CHUNK + 3, 9);
    require(tally_reserve(subject.table, 288 * TARGET_HALVES / 2 - 100) == TALLY_OK);
    ck_assert_double_le(longest_chain(), MERGED_CHAIN);
    ck_assert_uint_eq(heads(), SURVEYED_HEADS / 2);
    tally_free(subject.table);
}
END_TEST

static bool collect_key(uint64_t key, uint64_t value, void *next)
{
    (void)value;
    *(*(uint64_t **)next)++ = key;
    return true;
}

START_TEST(a_table_that_a_clump_held_large_shrinks_once_it_thins)
{
    enum { HEADS = 200, WORDS = 14, ONE_STAYS_IN = 2 * WORDS };
    make_clump(100, 100 + HEADS, WORDS);
    require(tally_reserve(subject.table, 0) == TALLY_OK);
    ck_assert_double_eq(longest_chain(), WORDS);
    ck_assert_uint_eq(heads(), SURVEYED_HEADS);

    uint64_t keys[HEADS * WORDS];
    require(subject_each(subject, collect_key, &(uint64_t *){keys}) == TALLY_OK);
    for (size_t i = 0; i < HEADS * WORDS; i++)
        require(keys[i] % ONE_STAYS_IN == 0 || subject_remove(subject, keys[i], NULL));
    ck_assert_double_le(longest_chain(), MERGED_CHAIN);
    ck_assert_uint_lt(heads(), SURVEYED_HEADS);
    for (size_t i = 0; i < HEADS * WORDS; i++)
        subject_remove(subject, keys[i], NULL);
    tally_barrier();
    ck_assert_uint_eq(heads(), SHRINK_ABOVE);
    tally_free(subject.table);
}
END_TEST

static bool must_stop;

static void keep_removing(unsigned actor, void *unused)
{
    (void)actor, (void)unused;
    for (uint64_t key = 0; !must_stop; key++)
        require(subject_remove(subject, key, NULL));
}

/* The remove that starts the survey does one chunk of it, and is the last. */
static void leave_a_survey(void)
{
    open_table(INTEGERS, (tally_options){.capacity = SURVEYED_HEADS * TARGET_HALVES / 2});
    for (uint64_t key = 0; key < SURVEYED_KEYS; key++)
        require(subject_add(subject, key, key, NULL) == TALLY_OK);
    require(tally_reserve(subject.table, 0) == TALLY_OK && heads() == SURVEYED_HEADS);
    actor_cast(ACTOR, keep_removing, NULL);
    require(actor_run(ACTOR, AT(AFTER_CHUNK_CLAIMED), 1) == AFTER_CHUNK_CLAIMED);
    require(!array_successor(table_array(subject.table)));
    must_stop = true;
    stage_finish();
}

START_TEST(no_one_remove_does_a_whole_survey)
{
    stage_open(WITHOUT_HELPER);
    leave_a_survey();
    ck_assert(subject.table->resizing && !array_successor(table_array(subject.table)));
    tally_free(subject.table);
    tally_barrier();
}
END_TEST

START_TEST(the_helper_finishes_a_survey_and_the_shrink_after_it)
{
    stage_open(WITH_HELPER);
    leave_a_survey();
    await(heads() < SURVEYED_HEADS);
    tally_barrier();
    ck_assert(!subject.table->resizing);
    tally_free(subject.table);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_long_chain_doubles_a_table_that_is_not_crowded, 0, KEY_KINDS);
    tcase_add_loop_test(tests, a_long_chain_that_cannot_afford_to_split_takes_no_more, 0,
                        2 * KEY_KINDS);
    tcase_add_loop_test(tests, any_add_to_a_long_chain_starts_a_growth_that_had_to_wait, 0,
                        KEY_KINDS);
    /* A sanitizer takes seconds to find so many keys. */
    if (!INSTRUMENTED)
        tcase_add_loop_test(tests,
                            keys_chosen_to_collide_neither_swell_the_table_nor_make_a_walk_allocate,
                            0, KEY_KINDS);
    tcase_add_test(tests, a_survey_sees_a_clump_that_straddles_two_chunks);
    tcase_add_test(tests, a_table_that_a_clump_held_large_shrinks_once_it_thins);
    tcase_add_test(tests, no_one_remove_does_a_whole_survey);
    tcase_add_test(tests, the_helper_finishes_a_survey_and_the_shrink_after_it);
}
