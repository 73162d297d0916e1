/* What a write in the head must leave to the general attempts, or do as they would. Every table
 * here is busy, since only then is there such a write. */
#include "ops/string_keys.h"
#include "stage.h"
#include "storage/sizing.h"
#include "subject.h"
#include "suite.h"

#include <tally/tally.h>

static void take_a_line(tally_table *table)
{
    thread_admit(WRITES, __func__);
    tally_counters_add_line(&table->counters, &table->flags, tally_self.number, WRITES);
}

static struct subject busy(int kind, tally_options options, uint64_t keys)
{
    stage_open(WITHOUT_HELPER);
    const struct subject subject = subject_new((unsigned)kind, options);
    take_a_line(subject.table);
    for (uint64_t key = 0; key < keys; key++)
        require(subject_add(subject, key, key, NULL) == TALLY_OK);
    return subject;
}

START_TEST(short_keys_with_one_word_are_told_apart)
{
    tally_table *table = busy(STRINGS, (tally_options){0}, 0).table;
    const char first[] = "sixteen bytes...";
    struct entry twin = {.word = short_string_key(table, first, 16, NULL).word, .tail = {1, 16}};
    char room[SHORT_KEY_ROOM];
    const char *second = string_unpack(table->policy->secret, &twin, room).bytes;
    ck_assert_uint_eq(short_string_key(table, second, 16, NULL).word, twin.word);

    ck_assert_int_eq(tally_str_put(table, first, 16, 1, NULL), TALLY_OK);
    ck_assert_int_eq(_i ? tally_str_put(table, second, 16, 2, NULL)
                        : tally_str_increment(table, second, 16, 2, NULL),
                     TALLY_OK);
    uint64_t value;
    ck_assert(tally_str_get(table, first, 16, &value) && value == 1);
    ck_assert(tally_str_get(table, second, 16, &value) && value == 2);
    tally_free(table);
}
END_TEST

/* The first keys are those in the heads. */
START_TEST(a_remove_from_a_full_head_pulls_an_entry_forward)
{
    enum { HEADS = 1024, KEYS = 7 * HEADS };
    const tally_options options = {.capacity = HEADS * TARGET_HALVES / 2};
    const struct subject subject = busy(_i, options, KEYS);
    const struct array *array = table_array(subject.table);
    ck_assert_uint_eq(array->size, HEADS);
    ck_assert_uint_gt(tally_overflow_used(&array->overflow), HEADS / 4);
    for (uint64_t key = 0; key < KEYS / 2; key++)
        require(subject_remove(subject, key, NULL));
    for (uint64_t i = 0; i < HEADS; i++) {
        const struct bucket *head = array_at(array, i);
        require(bucket_next(head) == NO_OVERFLOW || !tags_free(bucket_tags(head)));
    }
    tally_free(subject.table);
}
END_TEST

/* So few keys overflow nowhere, which leaves emptied chains as the only sign of a sparse table. */
START_TEST(a_remove_that_empties_a_chain_can_shrink_the_table)
{
    enum { HEADS = 64, KEYS = 3 };
    const tally_options options = {.capacity = HEADS * TARGET_HALVES / 2};
    const struct subject subject = busy(_i, options, KEYS);
    atomic_store(&subject.table->floor, 0);
    for (uint64_t key = 0; key < KEYS; key++)
        require(subject_remove(subject, key, NULL));
    ck_assert_uint_lt(table_array(subject.table)->size, HEADS);
    tally_free(subject.table);
}
END_TEST

static void count_release(void *value, void *releases)
{
    (void)value;
    ++*(unsigned *)releases;
}

START_TEST(a_put_releases_the_old_value_unless_it_stays)
{
    unsigned releases = 0;
    const struct subject subject =
        busy(_i, (tally_options){.release = count_release, .context = &releases}, 2);
    ck_assert_int_eq(subject_put(subject, 1, 1, NULL), TALLY_EXISTS);
    tally_barrier();
    ck_assert_uint_eq(releases, 0);
    ck_assert_int_eq(subject_put(subject, 1, 2, NULL), TALLY_EXISTS);
    tally_barrier();
    ck_assert_uint_eq(releases, 1);
    tally_free(subject.table);
    tally_barrier();
}
END_TEST

struct node {
    tally_table *list;
    uint64_t next;
};

static void push(unsigned actor, void *context)
{
    (void)actor;
    struct node *node = context;
    take_a_line(node->list);
    require(tally_u64_put(node->list, 1, as_bits(node), &node->next) == TALLY_EXISTS);
}

START_TEST(a_put_gives_the_previous_value_before_the_new_one_shows)
{
    struct node node = {.list = busy(INTEGERS, (tally_options){0}, 2).table};
    actor_cast(0, push, &node);
    ck_assert_uint_eq(actor_run(0, AT(AFTER_OVERWRITE), 1), AFTER_OVERWRITE);
    uint64_t first;
    ck_assert(tally_u64_get(node.list, 1, &first) && first == as_bits(&node));
    ck_assert_uint_eq(node.next, 1);
    stage_finish();
    tally_free(node.list);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_put_gives_the_previous_value_before_the_new_one_shows);
    tcase_add_loop_test(tests, short_keys_with_one_word_are_told_apart, 0, 2);
    tcase_add_loop_test(tests, a_remove_from_a_full_head_pulls_an_entry_forward, 0, OBJECTS);
    tcase_add_loop_test(tests, a_remove_that_empties_a_chain_can_shrink_the_table, 0, OBJECTS);
    tcase_add_loop_test(tests, a_put_releases_the_old_value_unless_it_stays, 0, OBJECTS);
}
