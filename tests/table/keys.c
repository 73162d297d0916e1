/* Integer and string keys at their edges, and the forms that the calls come in. */
#include "fixtures.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

/* ---- Integers ---- */

START_TEST(any_integer_is_a_key_and_a_value)
{
    static const uint64_t edges[] = {
        0, 1, 0x80, UINT32_MAX, UINT64_C(1) << 32, UINT64_C(1) << 63, UINT64_MAX - 1, UINT64_MAX};
    const struct subject subject = filled(INTEGERS, (tally_options){0}, 0);
    if (_i)
        make_busy(subject);
    tally_table *table = subject.table;
    uint64_t value;
    for (size_t i = 0; i < LENGTH(edges); i++) {
        ck_assert(!tally_u64_get(table, edges[i], &value));
        ck_assert_int_eq(tally_u64_add(table, edges[i], ~edges[i], NULL), TALLY_OK);
    }
    for (size_t i = 0; i < LENGTH(edges); i++) {
        ck_assert(tally_u64_get(table, edges[i], &value) && value == ~edges[i]);
        ck_assert_int_eq(tally_u64_put(table, edges[i], edges[i], NULL), TALLY_EXISTS);
        ck_assert(tally_u64_remove(table, edges[i], &value) && value == edges[i]);
        ck_assert(!tally_u64_get(table, edges[i], &value));
    }
    ck_assert_uint_eq(tally_count(table), 0);
    finish(subject);
}
END_TEST

/* ---- Strings ---- */

static bool check_zeros(const void *key, size_t length, uint64_t value, void *visits)
{
    for (size_t i = 0; i <= length; i++)
        require(((const char *)key)[i] == '\0');
    return note_visit(length, value, visits);
}

START_TEST(runs_of_nuls_differ_by_length_alone)
{
    enum { LONGEST = 300 };
    static const char zeros[LONGEST];
    tally_table *table = tally_str_new(NULL);
    for (size_t length = 0; length < LONGEST; length++)
        require(tally_str_add(table, zeros, length, length, NULL) == TALLY_OK);
    for (uint64_t length = 0, value; length < LONGEST; length++)
        require(tally_str_get(table, zeros, length, &value) && value == length);
    struct visits *visits = visits_new(LONGEST);
    ck_assert_int_eq(tally_str_each(table, check_zeros, visits), TALLY_OK);
    ck_assert_uint_eq(visits->total, LONGEST);
    free(visits);
    tally_free(table);
}
END_TEST

START_TEST(the_empty_key_may_be_null)
{
    tally_table *table = tally_str_new(NULL);
    ck_assert_int_eq(tally_str_add(table, NULL, 0, 5, NULL), TALLY_OK);
    ck_assert_int_eq(tally_cstr_add(table, "", 6, NULL), TALLY_EXISTS);
    ck_assert_uint_eq(tally_str_get_many(table, &(const char *){NULL}, &(size_t){0}, 1, NULL, NULL),
                      1);
    const void *key = NULL;
    size_t length = 1;
    ck_assert(tally_str_random(table, &key, &length, NULL));
    ck_assert_str_eq(key, "");
    ck_assert_uint_eq(length, 0);
    ck_assert(tally_str_remove(table, NULL, 0, NULL));
    tally_free(table);
}
END_TEST

/* Each key is allocated at its exact length, so a sanitizer sees any read past it. */
START_TEST(a_key_is_copied_and_every_byte_of_it_counts)
{
    static const size_t lengths[] = {1,  2,  3,  4,  5,  6,   7,   8,   9,   10,   11,    12,
                                     13, 14, 15, 16, 17, 128, 129, 240, 241, 1025, 65536, MIB};
    tally_table *table = tally_str_new(NULL);
    for (size_t i = 0; i < LENGTH(lengths); i++) {
        const size_t length = lengths[i];
        uint8_t *key = malloc(length);
        memset(key, 0xe9, length);
        ck_assert_int_eq(tally_str_add(table, key, length, length, NULL), TALLY_OK);
        for (size_t at = length; at > 0; at -= 1 + (at > 300 ? at / 2 : 0)) {
            key[at - 1] = 0;
            require(!tally_str_get(table, key, length, NULL));
            key[at - 1] = 0xe9;
        }
        uint64_t value;
        ck_assert(tally_str_get(table, key, length, &value) && value == length);
        free(key);
    }
    tally_free(table);
}
END_TEST

enum { SPELLINGS = 200, LONGEST_SPELLING = 300 };

static const char *spelling(size_t number, size_t length)
{
    static char bytes[LONGEST_SPELLING];
    return memset(bytes, (int)number, length);
}

/* A large table keeps keys in their slots, in slabs of each size, and beyond that elsewhere. */
START_TEST(keys_of_every_length_survive_their_neighbours_coming_and_going)
{
    tally_table *table = tally_str_new(&(tally_options){.capacity = 100000});
    for (size_t round = 0; round < 3; round++) {
        for (size_t length = 1; length <= LONGEST_SPELLING; length++) {
            for (size_t i = 0; i < SPELLINGS; i++) {
                const bool stayed = round > 0 && i % 3 != round - 1;
                const uint64_t value = i * LONGEST_SPELLING + length;
                uint64_t existing = 0;
                require(tally_str_add(table, spelling(i, length), length, value, &existing) ==
                        (stayed ? TALLY_EXISTS : TALLY_OK));
                require(existing == (stayed ? value : 0));
                require(i % 3 != round ||
                        tally_str_remove(table, spelling(i, length), length, NULL));
            }
        }
        tally_barrier();
    }
    tally_free(table);
    tally_barrier();
}
END_TEST

/* The key is one unreadable page, so reading it at all would crash. */
START_TEST(a_key_past_the_longest_is_refused_unread)
{
    void *key = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ck_assert_ptr_ne(key, MAP_FAILED);
    const size_t lengths[] = {TALLY_MAX_KEY_LENGTH + 1, (size_t)UINT32_MAX + 2, SIZE_MAX};
    const size_t length = lengths[_i];
    tally_table *table = tally_str_new(&(tally_options){.acquire = grant});
    tally_cstr_add(table, "k", 1, NULL);
    ck_assert_int_eq(tally_str_add(table, key, length, 1, NULL), TALLY_INVALID);
    ck_assert_int_eq(tally_str_put(table, key, length, 1, NULL), TALLY_INVALID);
    ck_assert_int_eq(tally_str_update(table, key, length, increment, NULL), TALLY_INVALID);
    ck_assert(!tally_str_get(table, key, length, NULL));
    ck_assert(!tally_str_acquire(table, key, length, NULL));
    ck_assert(!tally_str_remove(table, key, length, NULL));
    ck_assert(!tally_str_steal(table, key, length, NULL));
    ck_assert_uint_eq(tally_str_get_many(table, &(const char *){key}, &length, 1, NULL, NULL), 0);
    ck_assert_uint_eq(tally_count(table), 1);
    tally_free(table);
}
END_TEST

START_TEST(c_strings_are_keys_without_their_nul)
{
    tally_table *table = tally_str_new(&(tally_options){.acquire = grant});
    uint64_t value;
    ck_assert_int_eq(tally_cstr_add(table, "pear", 1, NULL), TALLY_OK);
    ck_assert(tally_str_get(table, "pears", 4, NULL) && !tally_str_get(table, "pear", 5, NULL));
    ck_assert(tally_cstr_add(table, "pear", 2, &value) == TALLY_EXISTS && value == 1);
    ck_assert(tally_cstr_put(table, "pear", 3, &value) == TALLY_EXISTS && value == 1);
    ck_assert_int_eq(tally_cstr_update(table, "pear", increment, NULL), TALLY_EXISTS);
    ck_assert_int_eq(tally_cstr_update(table, "Pear", increment, NULL), TALLY_OK);
    ck_assert(tally_cstr_get(table, "pear", &value) && value == 4);
    ck_assert(tally_cstr_acquire(table, "Pear", &value) && value == 1);

    const char *const keys[] = {"Pear", "pea", "pear"};
    uint64_t values[] = {9, 9, 9};
    ck_assert_uint_eq(tally_str_get_many(table, keys, NULL, 3, values, NULL), 2);
    ck_assert(values[0] == 1 && values[1] == 9 && values[2] == 4);
    ck_assert(tally_cstr_remove(table, "pear", &value) && value == 4);
    ck_assert(tally_cstr_steal(table, "Pear", &value) && value == 1);
    ck_assert_uint_eq(tally_count(table), 0);
    tally_free(table);
}
END_TEST

START_TEST(a_borrowed_key_lasts_to_the_end_of_the_section)
{
    tally_table *table = tally_str_new(NULL);
    tally_cstr_add(table, "a key that is borrowed", 1, NULL);
    const void *key;
    tally_read_lock();
    ck_assert(tally_str_random(table, &key, NULL, NULL));
    ck_assert(tally_cstr_remove(table, key, NULL));
    tally_cstr_add(table, "one of the same length", 1, NULL);
    ck_assert_str_eq(key, "a key that is borrowed");
    tally_read_unlock();
    tally_free(table);
}
END_TEST

/* ---- Any kind ---- */

START_TEST(out_pointers_may_be_null)
{
    const struct subject subject = filled(_i / 2, (tally_options){0}, 4);
    if (_i % 2)
        make_busy(subject);
    ck_assert(subject_get(subject, 0, NULL));
    ck_assert_int_eq(subject_add(subject, 0, 1, NULL), TALLY_EXISTS);
    ck_assert_int_eq(subject_put(subject, 0, 1, NULL), TALLY_EXISTS);
    ck_assert(subject_remove(subject, 0, NULL));
    ck_assert(subject_steal(subject, 1, NULL));
    ck_assert(subject.kind == INTEGERS ? tally_u64_random(subject.table, NULL, NULL)
                                       : tally_str_random(subject.table, NULL, NULL, NULL));
    finish(subject);
}
END_TEST

enum { LARGEST_BATCH = 2100 };

struct batch {
    uint64_t numbers[LARGEST_BATCH], values[LARGEST_BATCH + 1];
    char texts[LARGEST_BATCH][8];
    const char *strings[LARGEST_BATCH];
    const void *pointers[LARGEST_BATCH];
    void *objects[LARGEST_BATCH + 1];
    bool found[LARGEST_BATCH + 1];
};

/* Keys that are multiples of 3 are present, each with itself as its value. */
static void check_batch(struct subject subject, struct batch *batch, size_t count)
{
    memset(batch->values, 0xff, (count + 1) * sizeof *batch->values);
    for (size_t i = 0; i <= count; i++) {
        batch->found[i] = i % 3 != 0;
        batch->objects[i] = batch;
    }
    const tally_table *table = subject.table;
    size_t hits;
    if (subject.kind == INTEGERS) {
        hits = tally_u64_get_many(table, batch->numbers, count, batch->values, batch->found);
        require(tally_u64_get_many(table, batch->numbers, count, NULL, NULL) == hits);
    } else if (subject.kind == STRINGS) {
        hits = tally_str_get_many(table, batch->strings, NULL, count, batch->values, batch->found);
        require(tally_str_get_many(table, batch->strings, NULL, count, NULL, NULL) == hits);
    } else {
        hits = tally_obj_get_many(table, batch->pointers, count, batch->objects);
        require(tally_obj_get_many(table, batch->pointers, count, NULL) == hits);
        for (size_t i = 0; i < count; i++) {
            batch->found[i] = batch->objects[i] != NULL;
            if (batch->found[i])
                batch->values[i] = subject_value_of(OBJECTS, batch->objects[i]);
        }
    }
    require(hits == (count + 2) / 3);
    for (size_t i = 0; i < count; i++)
        require(batch->found[i] == (i % 3 == 0) && batch->values[i] == (i % 3 ? UINT64_MAX : i));
    require(batch->found[count] == (count % 3 != 0) && batch->values[count] == UINT64_MAX);
    require(batch->objects[count] == batch);
}

START_TEST(get_many_takes_batches_of_any_size)
{
    static struct batch batch;
    const struct subject subject = filled(_i, (tally_options){0}, 0);
    for (uint64_t key = 0; key < LARGEST_BATCH; key++) {
        batch.numbers[key] = key;
        batch.pointers[key] = &batch.numbers[key];
        batch.strings[key] = batch.texts[key];
        snprintf(batch.texts[key], sizeof batch.texts[key], "%u", (unsigned)key);
        if (key % 3 == 0 && _i == STRINGS)
            tally_cstr_add(subject.table, batch.strings[key], key, NULL);
        else if (key % 3 == 0)
            add_range(subject, key, key + 1);
    }
    /* Every small size, and those around the multiples of 1024 at which a long batch is split. */
    for (size_t count = 0; count <= LARGEST_BATCH; count++) {
        if (count < 100 || (count + 2) % 1024 < 20)
            check_batch(subject, &batch, count);
    }
    finish(subject);
}
END_TEST

START_TEST(each_status_has_its_own_message)
{
    for (int status = TALLY_TOO_BIG - 1; status <= TALLY_MORE; status++) {
        const char *message = tally_status_message((tally_status)status);
        ck_assert(message && *message);
        for (int other = status + 1; other <= TALLY_MORE; other++)
            ck_assert_str_ne(message, tally_status_message((tally_status)other));
    }
    ck_assert_str_eq(tally_status_message(TALLY_NO_MEMORY), "out of memory");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, any_integer_is_a_key_and_a_value, 0, 2);
    tcase_add_test(tests, runs_of_nuls_differ_by_length_alone);
    tcase_add_test(tests, the_empty_key_may_be_null);
    tcase_add_test(tests, a_key_is_copied_and_every_byte_of_it_counts);
    tcase_add_test(tests, keys_of_every_length_survive_their_neighbours_coming_and_going);
    tcase_add_loop_test(tests, a_key_past_the_longest_is_refused_unread, 0, 3);
    tcase_add_test(tests, c_strings_are_keys_without_their_nul);
    tcase_add_test(tests, a_borrowed_key_lasts_to_the_end_of_the_section);
    tcase_add_loop_test(tests, out_pointers_may_be_null, 0, 2 * OBJECTS);
    tcase_add_loop_test(tests, get_many_takes_batches_of_any_size, 0, KEY_KINDS);
    tcase_add_test(tests, each_status_has_its_own_message);
}
