/* What an attempt must leave to the general path, or do as that would. Every thread here has a
 * stripe of counters, since only then does it make attempts. */
#include "base/pages.h"
#include "ops/keys.h"
#include "stage.h"
#include "storage/sizing.h"
#include "subject.h"
#include "suite.h"

#include <tally/tally.h>

static void take_a_stripe(tally_table *table)
{
    thread_admit(WRITES, __func__);
    tally_table_add_stripe(table, tally_self.number, WRITES);
}

static struct subject busy(int kind, tally_options options, uint64_t keys)
{
    stage_open(WITHOUT_HELPER);
    const struct subject subject = subject_new((unsigned)kind, options);
    take_a_stripe(subject.table);
    for (uint64_t key = 0; key < keys; key++)
        require(subject_add(subject, key, key, NULL) == TALLY_OK);
    return subject;
}

static bool gate_admits(const tally_table *table)
{
    struct tally_attempt_state attempt;
    return tally_gate(table, &(struct tally_task){TALLY_DO_GET, .kind = TALLY_U64}, &attempt);
}

START_TEST(the_gate_is_closed_to_another_layout)
{
    tally_table *table = busy(INTEGERS, (tally_options){0}, 1).table;
    ck_assert(gate_admits(table) == thread_is_fast());
    seat_for(counters_directory(&table->counters), tally_self.number * ID_STEP)->owner +=
        (TALLY_LAYOUT + 1U) << TALLY_SEAT_LAYOUT_SHIFT;
    ck_assert(!gate_admits(table));
    ck_assert(tally_u64_get(table, 0, NULL));
    tally_free(table);
}
END_TEST

static void be_turned_away(unsigned actor, void *table)
{
    (void)actor;
    require(!gate_admits(table));
}

/* There are more actors than seats, so one of them is sent to the seat that is taken. */
START_TEST(the_gate_is_closed_to_a_thread_with_no_stripe)
{
    tally_table *table = busy(INTEGERS, (tally_options){0}, 1).table;
    ck_assert_uint_le(seat_count(counters_directory(&table->counters)), ACTORS);
    for (unsigned actor = 0; actor < ACTORS; actor++)
        actor_cast(actor, be_turned_away, table);
    stage_finish();
    tally_free(table);
}
END_TEST

static tally_action try_the_gate(bool found, uint64_t *value, void *table)
{
    (void)found, (void)value;
    require(!gate_admits(table));
    return TALLY_KEEP;
}

START_TEST(the_gate_is_closed_to_an_update_function)
{
    tally_table *table = busy(INTEGERS, (tally_options){0}, 1).table;
    ck_assert_int_eq(tally_u64_update(table, 0, try_the_gate, table), TALLY_EXISTS);
    tally_free(table);
}
END_TEST

/* The string of 16 bytes whose slot would hold these two words. */
static const char *string_of_16_bytes(const tally_table *table, const uint64_t *words, char *room)
{
    const char *string =
        string_unpack((struct entry){words, TALLY_TAG_OF_16_BYTES}, table->seed, room).bytes;
    uint64_t packed[2];
    tally_pack_string(string, 16, table->seed, packed);
    require(packed[0] == words[0] && packed[1] == words[1]);
    return string;
}

static void require_both(tally_table *table, const char *first, size_t length, const char *second)
{
    uint64_t value;
    ck_assert(tally_str_get(table, first, length, &value) && value == 1);
    ck_assert(tally_str_get(table, second, 16, &value) && value == 2);
    tally_str_for_each (table, key, key_length, number) {
        ck_assert_uint_eq(key_length, number == 1 ? length : 16);
        ck_assert_mem_eq(key, number == 1 ? first : second, key_length);
    }
    ck_assert(tally_str_remove(table, second, 16, &value) && value == 2);
    ck_assert(tally_str_remove(table, first, length, &value) && value == 1);
}

/* Its slot has the very words of another key's: of each shorter length, or a long one's record. */
START_TEST(a_string_of_16_bytes_cannot_pass_for_another)
{
    tally_table *table = busy(STRINGS, (tally_options){0}, 0).table;
    const char first[] = "twenty bytes of text";
    for (size_t length = 0; length < sizeof first; length += length == 15 ? 2U : 1U) {
        ck_assert_int_eq(tally_str_add(table, first, length, 1, NULL), TALLY_OK);
        const struct bucket head = array_bucket(table_array(table), 0);
        char room[SHORT_KEY_ROOM];
        const char *second = string_of_16_bytes(
            table, head.slots + 3 * tally_first_slot(slots_in_use(head.header)), room);
        ck_assert(!tally_str_get(table, second, 16, NULL));
        ck_assert_int_eq(tally_str_add(table, second, 16, 2, NULL), TALLY_OK);
        require_both(table, first, length, second);
    }
    tally_free(table);
    tally_barrier();
}
END_TEST

START_TEST(short_keys_with_one_word_are_told_apart)
{
    tally_table *table = busy(STRINGS, (tally_options){0}, 0).table;
    const char first[] = "sixteen bytes...";
    uint64_t words[2];
    tally_pack_string(first, 16, table->seed, words);
    words[1] = 1;
    char room[SHORT_KEY_ROOM];
    const char *second = string_of_16_bytes(table, words, room);

    ck_assert_int_eq(tally_str_put(table, first, 16, 1, NULL), TALLY_OK);
    ck_assert_int_eq(_i ? tally_str_put(table, second, 16, 2, NULL)
                        : tally_str_increment(table, second, 16, 2, NULL),
                     TALLY_OK);
    require_both(table, first, 16, second);
    tally_free(table);
}
END_TEST

/* No two strings are known to collide, so the stored key is changed under its hash. */
START_TEST(long_keys_with_one_hash_are_told_apart)
{
    enum { KEY = 3 }; /* as a string, too long for a slot */
    static const int kinds[] = {STRINGS, STRING_MAPS, LARGE_STRING_MAPS};
    const struct subject subject = busy(kinds[_i], (tally_options){0}, 0);
    ck_assert_int_eq(subject_add(subject, KEY, 1, NULL), TALLY_OK);
    const struct array *array = table_array(subject.table);
    const struct bucket head = array_bucket(array, 0);
    struct record *record =
        entry_record(table_format(subject.table)->form,
                     array_entry(array, head, tally_first_slot(slots_in_use(head.header))));
    ((char *)record)[record->bytes - 2]++;

    uint64_t value;
    ck_assert(!subject_get(subject, KEY, NULL) && !subject_remove(subject, KEY, NULL));
    ck_assert_int_eq(subject_put(subject, KEY, 2, NULL), TALLY_OK);
    ck_assert(subject_get(subject, KEY, &value) && value == 2 && tally_count(subject.table) == 2);
    tally_free(subject.table);
}
END_TEST

/* The first keys are those in the heads. */
START_TEST(a_remove_from_a_full_head_pulls_an_entry_forward)
{
    enum { HEADS = 1024, KEYS = 10 * HEADS };
    const tally_options options = {.capacity = HEADS * TARGET_HALVES / 2};
    const struct subject subject = busy(_i, options, KEYS);
    const struct array *array = table_array(subject.table);
    ck_assert_uint_eq(array->size, HEADS);
    ck_assert_uint_gt(tally_overflow_used(&array->overflow), HEADS / 6);
    for (uint64_t key = 0; key < KEYS / 2; key++)
        require(subject_remove(subject, key, NULL));
    for (uint64_t i = 0; i < HEADS; i++) {
        const struct bucket head = array_bucket(array, i);
        require(*head.next == NO_OVERFLOW || slots_in_use(head.header) == TALLY_ALL_SLOTS);
        require((*head.next == NO_OVERFLOW) == !(head_state(head.header) & TALLY_FILTER));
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
    take_a_stripe(node->list);
    require(tally_u64_put(node->list, 1, as_bits(node), &node->next) == TALLY_EXISTS);
}

START_TEST(a_put_gives_the_previous_value_before_the_new_one_shows)
{
    struct node node = {.list = busy(INTEGERS, (tally_options){0}, 2).table};
    actor_cast(0, push, &node);
    ck_assert_uint_eq(actor_run(0, AT(AFTER_WORD_WRITE), 1), AFTER_WORD_WRITE);
    uint64_t first;
    ck_assert(tally_u64_get(node.list, 1, &first) && first == as_bits(&node));
    ck_assert_uint_eq(node.next, 1);
    stage_finish();
    tally_free(node.list);
}
END_TEST

struct search {
    struct subject subject;
    uint64_t key;
    enum { BY_GET, BY_BATCH, BY_REMOVE, WAYS_TO_SEARCH } way;
};

static void find_key(unsigned actor, void *context)
{
    (void)actor;
    const struct search *search = context;
    take_a_stripe(search->subject.table);
    uint64_t value;
    bool found;
    if (search->way == BY_BATCH)
        require(subject_get_many(search->subject, &search->key, 1, &value, &found) == 1);
    else
        require((search->way == BY_GET ? subject_get : subject_remove)(search->subject, search->key,
                                                                       &value));
}

/* The key's head is in the middle third of three huge pages' worth, so its page is released. Its
 * tags then read as those of an empty chain. */
START_TEST(a_head_that_is_released_under_a_search_is_not_a_miss)
{
    enum { THIRD = HUGE_PAGE / sizeof(struct tally_head) };
    const tally_options options = {.capacity = 3 * THIRD * TARGET_HALVES / 2};
    struct search search = {busy(INTEGERS, options, 0), .way = (unsigned)_i};
    tally_table *table = search.subject.table;
    while (tally_part(tally_mix(search.key, table->seed), 3) != 1)
        search.key++;
    require(subject_add(search.subject, search.key, 1, NULL) == TALLY_OK);
    actor_cast(0, find_key, &search);
    ck_assert_uint_eq(actor_run(0, AT(AFTER_STATE_READ), 1), AFTER_STATE_READ);
    ck_assert_int_eq(tally_reserve(table, 0), TALLY_OK);
    stage_finish();
    tally_free(table);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, the_gate_is_closed_to_another_layout);
    tcase_add_test(tests, the_gate_is_closed_to_a_thread_with_no_stripe);
    tcase_add_test(tests, the_gate_is_closed_to_an_update_function);
    tcase_add_test(tests, a_string_of_16_bytes_cannot_pass_for_another);
    tcase_add_test(tests, a_put_gives_the_previous_value_before_the_new_one_shows);
    tcase_add_loop_test(tests, short_keys_with_one_word_are_told_apart, 0, 2);
    tcase_add_loop_test(tests, long_keys_with_one_hash_are_told_apart, 0, 3);
    tcase_add_loop_test(tests, a_remove_from_a_full_head_pulls_an_entry_forward, 0, OBJECTS);
    tcase_add_loop_test(tests, a_remove_that_empties_a_chain_can_shrink_the_table, 0, OBJECTS);
    tcase_add_loop_test(tests, a_put_releases_the_old_value_unless_it_stays, 0, OBJECTS);
    tcase_add_loop_test(tests, a_head_that_is_released_under_a_search_is_not_a_miss, 0,
                        WAYS_TO_SEARCH);
}
