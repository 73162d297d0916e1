/* TALLY_MAP, and what sets and maps of strings share with it. tests/protocol has their races. */
#include "aborts.h"
#include "fixtures.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <tally/typed.h>

struct uuid {
    uint8_t bytes[13];
};

struct odd_value {
    uint8_t bytes[11];
};

struct wide {
    _Alignas(128) uint64_t number;
};

/* A key that was not aligned for its type would show here. */
static uint64_t hash_wide(struct wide key)
{
    require((uintptr_t)&key % _Alignof(struct wide) == 0);
    return key.number % 3;
}

static bool same_wide(struct wide a, struct wide b)
{
    return a.number == b.number;
}

struct account {
    uint64_t deposits[8];
};

TALLY_MAP(shorts, int16_t, char, tally_map_hash_integer, tally_map_equal_integer);
TALLY_MAP(owners, const char *, double, tally_map_hash_pointer, tally_map_equal_pointer);
TALLY_MAP(uuids, struct uuid, struct odd_value, tally_map_hash_bytes, tally_map_equal_bytes);
TALLY_MAP(wides, struct wide, struct wide, hash_wide, same_wide);
TALLY_MAP(accounts, uint64_t, struct account, tally_map_hash_integer, tally_map_equal_integer);

/* ---- Types ---- */

START_TEST(every_small_integer_is_a_key)
{
    shorts_table *table = tally_typed_new(shorts, NULL);
    for (int key = INT16_MIN; key <= INT16_MAX; key++)
        require(shorts_add(table, (int16_t)key, (char)key, NULL) == TALLY_OK);
    char neighbours[3] = "ab";
    ck_assert(shorts_get(table, -1, &neighbours[0]) && neighbours[0] == (char)-1);
    ck_assert_int_eq(neighbours[1], 'b');
    size_t visits = 0;
    tally_map_for_each (shorts, table, key, value)
        visits += value == (char)key;
    ck_assert_uint_eq(visits, 1 << 16);
    shorts_free(table);
}
END_TEST

START_TEST(a_pointer_is_a_key_by_its_address)
{
    const char one[] = "same", other[] = "same";
    owners_table *table = tally_typed_new(owners, NULL);
    double value = 0;
    ck_assert_int_eq(owners_put(table, one, 0.5, &value), TALLY_OK);
    ck_assert_int_eq(owners_put(table, NULL, 2, &value), TALLY_OK);
    ck_assert(!owners_get(table, other, &value) && value == 0);
    ck_assert(owners_add(table, one, 7, &value) == TALLY_EXISTS && value == 0.5);
    ck_assert(owners_put(table, NULL, 3, &value) == TALLY_EXISTS && value == 2);
    ck_assert(owners_remove(table, NULL, &value) && value == 3);
    ck_assert(!owners_remove(table, NULL, NULL) && owners_get(table, one, NULL));
    owners_free(table);
}
END_TEST

START_TEST(every_byte_of_a_byte_array_counts)
{
    uuids_table *table = tally_typed_new(uuids, NULL);
    struct {
        struct odd_value value;
        uint8_t after;
    } out = {.after = 0xaa};
    for (size_t round = 0; round < 2; round++) {
        for (size_t at = 0; at < sizeof(struct uuid); at++) {
            struct uuid key = {{0}};
            struct odd_value value = {{0}};
            key.bytes[at] = value.bytes[at % sizeof value] = 1;
            require(uuids_add(table, key, value, &out.value) == (round ? TALLY_EXISTS : TALLY_OK));
            require(round == 0 || memcmp(&out.value, &value, sizeof value) == 0);
        }
    }
    ck_assert_uint_eq(out.after, 0xaa);
    uuids_free(table);
}
END_TEST

static tally_action double_wide(bool found, struct wide *value, void *unused)
{
    (void)unused;
    require(found && (uintptr_t)value % _Alignof(struct wide) == 0);
    value->number *= 2;
    return TALLY_STORE;
}

static bool is_doubled(struct wide key, const struct wide *value, void *unused)
{
    (void)unused;
    return (uintptr_t)value % _Alignof(struct wide) == 0 && value->number == 2 * key.number;
}

/* The hash is so weak that only `equal` tells these keys apart. */
START_TEST(over_aligned_types_are_seen_aligned)
{
    wides_table *table = tally_typed_new(wides, NULL);
    for (struct wide key = {1}; key.number <= 60; key.number++) {
        require(wides_add(table, key, key, NULL) == TALLY_OK);
        require(wides_update(table, key, double_wide, NULL) == TALLY_EXISTS);
    }
    size_t removed;
    ck_assert_int_eq(wides_remove_if(table, is_doubled, NULL, &removed), TALLY_OK);
    ck_assert_uint_eq(removed, 60);
    wides_free(table);
}
END_TEST

/* A key of an odd size reaches the program's functions by a route of its own, and one with a wide
 * value reaches a loop by another. */
#define HASH_OF_BYTES(key) tally_hash_bytes((key).bytes, sizeof(key).bytes)
#define HAVE_SAME_BYTES(a, b) (memcmp((a).bytes, (b).bytes, sizeof(a).bytes) == 0)
#define MAP_OF_SIZE(P, size, hash, equal)                                                      \
    struct P##_bytes {                                                                         \
        uint8_t bytes[size];                                                                   \
    };                                                                                         \
    TALLY_MAP(P, struct P##_bytes, struct account, hash, equal);                               \
    static void P##_keep_each_byte(void)                                                       \
    {                                                                                          \
        P##_table *table = tally_typed_new(P, NULL);                                           \
        P##_key keys[size] = {{{0}}};                                                          \
        for (size_t at = 0; at < (size); at++) {                                               \
            keys[at].bytes[at] = 1;                                                            \
            require(P##_add(table, keys[at], (struct account){{[7] = at}}, NULL) == TALLY_OK); \
        }                                                                                      \
        require(!P##_get(table, (P##_key){{0}}, NULL));                                        \
        require(P##_get_many(table, keys, size, NULL, NULL) == (size));                        \
        tally_map_for_each (P, table, key, value)                                              \
            require(HAVE_SAME_BYTES(key, keys[value.deposits[7]]) &&                           \
                    P##_remove(table, key, NULL));                                             \
        require(P##_count(table) == 0);                                                        \
        P##_free(table);                                                                       \
    }

MAP_OF_SIZE(nines, 9, HASH_OF_BYTES, HAVE_SAME_BYTES)
MAP_OF_SIZE(largest, 63, HASH_OF_BYTES, HAVE_SAME_BYTES)
MAP_OF_SIZE(recorded, 67, HASH_OF_BYTES, HAVE_SAME_BYTES)
MAP_OF_SIZE(masked, 23, tally_map_hash_bytes, tally_map_equal_bytes)

START_TEST(every_byte_of_a_key_of_an_odd_size_counts)
{
    nines_keep_each_byte();
    largest_keep_each_byte();
    recorded_keep_each_byte();
    masked_keep_each_byte();
    tally_barrier();
}
END_TEST

__extension__ struct nothing {
};

TALLY_MAP(members, int, struct nothing, tally_map_hash_integer, tally_map_equal_integer);

START_TEST(a_map_to_an_empty_struct_is_a_set)
{
    members_table *table = tally_typed_new(members, NULL);
    static struct nothing nothing;
    for (int key = 0; key < 200; key++)
        require(members_put(table, key % 100, nothing, &nothing) ==
                (key < 100 ? TALLY_OK : TALLY_EXISTS));
    ck_assert(members_get(table, 99, NULL) && !members_get(table, 100, &nothing));
    members_free(table);
}
END_TEST

TALLY_MAP(inverted, const char *, int, tally_hash_cstr, strcmp);

START_TEST(an_equal_that_is_the_wrong_way_round_stores_nothing)
{
    inverted_table *table = tally_typed_new(inverted, NULL);
    ck_assert_int_eq(inverted_put(table, "key", 1, NULL), TALLY_INVALID);
    ck_assert_uint_eq(inverted_count(table), 0);
    inverted_free(table);
}
END_TEST

static uint64_t hash_real(double key)
{
    return key > 0 ? (uint64_t)key : 0;
}

static bool same_real(double a, double b)
{
    return a <= b && a >= b;
}

TALLY_MAP(reals, double, int, hash_real, same_real);

static tally_action never_run(bool found, int *value, void *unused)
{
    (void)found, (void)value, (void)unused;
    ck_abort_msg("the function ran for a key that was refused");
    return TALLY_KEEP;
}

/* It has the hash of the key 0, which one run adds and the other does not. */
START_TEST(a_key_that_is_not_equal_to_itself_is_refused)
{
    reals_table *table = tally_typed_new(reals, NULL);
    for (int round = 0; round < 100; round++) {
        ck_assert_int_eq(reals_add(table, NAN, 1, NULL), TALLY_INVALID);
        ck_assert_int_eq(reals_put(table, NAN, 1, NULL), TALLY_INVALID);
        ck_assert_int_eq(reals_update(table, NAN, never_run, NULL), TALLY_INVALID);
        ck_assert(!reals_get(table, NAN, NULL) && !reals_remove(table, NAN, NULL));
        ck_assert_uint_eq(reals_count(table), (size_t)round);
        ck_assert_int_eq(reals_add(table, _i ? round : round + 1, round, NULL), TALLY_OK);
    }
    reals_free(table);
}
END_TEST

/* ---- Updates ---- */

static tally_action deposit(bool found, struct account *account, void *action)
{
    for (size_t i = 0; i < LENGTH(account->deposits); i++) {
        require(account->deposits[i] == account->deposits[LENGTH(account->deposits) - 1]);
        require(found == (account->deposits[i]++ > 0));
    }
    return action ? *(const tally_action *)action : TALLY_STORE;
}

static uint64_t balance(const accounts_table *table, uint64_t key)
{
    struct account account = {{0}};
    accounts_get(table, key, &account);
    for (size_t i = 1; i < LENGTH(account.deposits); i++)
        require(account.deposits[i] == account.deposits[0]);
    return account.deposits[0];
}

START_TEST(an_update_takes_effect_only_if_it_stores)
{
    accounts_table *table = tally_typed_new(accounts, NULL);
    ck_assert_int_eq(accounts_update(table, 1, deposit, &(tally_action){TALLY_KEEP}), TALLY_OK);
    ck_assert_uint_eq(accounts_count(table), 0);
    ck_assert_int_eq(accounts_update(table, 1, deposit, NULL), TALLY_OK);
    ck_assert_int_eq(accounts_update(table, 1, deposit, &(tally_action){TALLY_KEEP}), TALLY_EXISTS);
    ck_assert_uint_eq(balance(table, 1), 1);
    ck_assert_int_eq(accounts_update(table, 1, deposit, &(tally_action){TALLY_REMOVE}),
                     TALLY_EXISTS);
    ck_assert_uint_eq(figures(accounts_base(table)).literal_bytes, 0);
    accounts_free(table);
}
END_TEST

enum { DEPOSITORS = 3, DEPOSITS = 100000 / LIGHTEN, ACCOUNTS = 3 };

static void deposit_or_audit(unsigned thread, void *table)
{
    uint64_t latest[ACCOUNTS] = {0};
    for (uint64_t i = 0; i < DEPOSITS; i++) {
        const uint64_t key = i % ACCOUNTS;
        if (thread < DEPOSITORS) {
            require(accounts_update(table, key, deposit, NULL) >= 0);
        } else {
            const uint64_t now = balance(table, key);
            require(now >= latest[key]);
            latest[key] = now;
        }
    }
}

START_TEST(no_update_is_lost_or_seen_by_half)
{
    accounts_table *table = tally_typed_new(accounts, NULL);
    run_threads(DEPOSITORS + 2, deposit_or_audit, table);
    ck_assert_uint_eq(balance(table, 0) + balance(table, 1) + balance(table, 2),
                      DEPOSITORS * DEPOSITS);
    accounts_free(table);
}
END_TEST

/* ---- remove_if ---- */

enum refresh { BY_PUT, BY_UPDATE, BY_ADDING_AGAIN, REFRESHES };

struct refresher {
    struct subject subject;
    enum refresh refresh;
    struct visits *visits;
};

static tally_action store_same(bool found, uint64_t *value, void *unused)
{
    (void)found, (void)value, (void)unused;
    return TALLY_STORE;
}

/* Picks each entry, which must be asked about once, and then stores the same value to those with
 * odd keys. */
static bool pick_and_refresh(uint64_t key, uint64_t value, void *context)
{
    const struct refresher *refresher = context;

    note_visit(key, value, refresher->visits);
    if (key % 2 == 1 && refresher->refresh == BY_ADDING_AGAIN)
        subject_remove(refresher->subject, key, NULL);
    if (key % 2 == 1 && refresher->refresh == BY_UPDATE)
        subject_update(refresher->subject, key, store_same, NULL);
    else if (key % 2 == 1)
        subject_put(refresher->subject, key, value, NULL);
    return true;
}

START_TEST(remove_if_spares_what_was_stored_to_even_with_the_same_value)
{
    enum { KEYS = 1000 };
    struct refresher refresher = {filled(MAPS + _i % MAP_KINDS, (tally_options){0}, KEYS),
                                  (enum refresh)(_i / MAP_KINDS), visits_new(KEYS)};
    size_t removed;
    ck_assert_int_eq(subject_remove_if(refresher.subject, pick_and_refresh, &refresher, &removed),
                     TALLY_OK);
    ck_assert_uint_eq(removed, KEYS / 2);
    for (uint64_t key = 0; key < KEYS; key++)
        require(subject_get(refresher.subject, key, NULL) == (key % 2 == 1));
    free(refresher.visits);
    finish(refresher.subject);
}
END_TEST

/* ---- As a table ---- */

/* The table has just the keys from `first` up to `end`. */
static void require_records(struct subject subject, uint64_t first, uint64_t end)
{
    uint64_t records = 0, bytes = 0;
    for (uint64_t key = first; key < end; key++) {
        records += subject_record_bytes(subject.kind, key) > 0;
        bytes += subject_record_bytes(subject.kind, key);
    }
    const tally_statistics now = figures(subject.table);
    ck_assert_uint_eq(now.literals, records);
    ck_assert_uint_eq(now.literal_bytes, bytes);
}

START_TEST(statistics_count_keys_and_values)
{
    enum { KEYS = 20000 };
    const struct subject subject = filled(_i, (tally_options){0}, KEYS);
    for (uint64_t key = 0; key < 2 * KEYS; key++) {
        subject_prefetch(subject, key + 16);
        require(subject_get(subject, key, NULL) == (key < KEYS));
    }
    remove_range(subject, 0, KEYS / 2);
    const tally_statistics now = settled(subject.table);
    ck_assert(now.lookups == 2 * KEYS && now.hits == KEYS && now.removes == KEYS / 2);
    require_records(subject, KEYS / 2, KEYS);
    tally_clear(subject.table);
    ck_assert_uint_eq(figures(subject.table).literal_bytes, 0);
    finish(subject);
}
END_TEST

START_TEST(a_full_map_refuses_new_keys_and_still_stores_to_its_own)
{
    const tally_options limits[] = {{.max_entries = 500}, {.max_bytes = 50 * KIB}};
    const struct subject subject = filled(MAPS + _i / 2, limits[_i % 2], 0);
    const uint64_t refused = add_until_full(subject, 0);
    const tally_statistics full = figures(subject.table);
    ck_assert(_i % 2 == 0 ? refused == 500 : full.bytes <= 50 * KIB && full.bytes > 35 * KIB);
    if (subject.kind < SETS) {
        ck_assert_int_eq(subject_update(subject, refused, increment, NULL), TALLY_FULL);
        ck_assert_int_eq(subject_update(subject, 1, increment, NULL), TALLY_EXISTS);
    }
    ck_assert_int_eq(subject_put(subject, 1, 1, NULL), TALLY_EXISTS);
    require_range(subject, 0, refused);
    ck_assert_uint_eq(figures(subject.table).literal_bytes, full.literal_bytes);
    finish(subject);
}
END_TEST

START_TEST(entries_move_only_to_a_map_like_their_own)
{
    const struct subject from = filled(_i, (tally_options){0}, 3000);
    const struct subject to = filled(_i, (tally_options){.seed = 5}, 0);
    uuids_table *other = tally_typed_new(uuids, NULL);
    ck_assert_int_eq(tally_move(from.table, uuids_base(other), NULL), TALLY_INVALID);
    ck_assert_int_eq(tally_move(from.table, to.table, NULL), TALLY_OK);
    require_range(to, 0, 3000);
    require_records(to, 0, 3000);
    ck_assert_uint_eq(figures(from.table).literal_bytes, 0);
    uuids_free(other);
    finish(from);
    finish(to);
}
END_TEST

START_TEST(a_map_takes_no_functions_from_its_options)
{
    ck_assert(!tally_typed_new(shorts, &(tally_options){.release = count_release}) &&
              errno == EINVAL);
    ck_assert(!tally_typed_new(shorts, &(tally_options){.acquire = grant}) && errno == EINVAL);
    ck_assert(!tally_new_at(TALLY_MAP_KIND, NULL, 0, TALLY_CALLER) && errno == EINVAL);
}
END_TEST

static void get_as_integers(const void *table)
{
    tally_u64_get(table, 1, NULL);
}

static void get_as_a_map(const void *table)
{
    shorts_get(table, 1, NULL);
}

START_TEST(a_map_and_another_kind_are_not_mistaken_for_each_other)
{
    const struct subject map = filled(MAPS, (tally_options){0}, 1);
    const struct subject objects = filled(OBJECTS, (tally_options){0}, 1);
    require_abort(get_as_integers, map.table, "tally_u64_get", "this table is a map");
    require_abort(get_as_a_map, objects.table, "tally_map_get", "this table holds objects");
    finish(map);
    finish(objects);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, every_small_integer_is_a_key);
    tcase_add_test(tests, a_pointer_is_a_key_by_its_address);
    tcase_add_test(tests, every_byte_of_a_byte_array_counts);
    tcase_add_test(tests, every_byte_of_a_key_of_an_odd_size_counts);
    tcase_add_test(tests, a_map_to_an_empty_struct_is_a_set);
    tcase_add_test(tests, an_equal_that_is_the_wrong_way_round_stores_nothing);
    tcase_add_loop_test(tests, a_key_that_is_not_equal_to_itself_is_refused, 0, 2);
    tcase_add_test(tests, over_aligned_types_are_seen_aligned);
    tcase_add_test(tests, an_update_takes_effect_only_if_it_stores);
    tcase_add_test(tests, no_update_is_lost_or_seen_by_half);
    tcase_add_loop_test(tests, remove_if_spares_what_was_stored_to_even_with_the_same_value, 0,
                        (int)REFRESHES * MAP_KINDS);
    tcase_add_loop_test(tests, statistics_count_keys_and_values, MAPS, ALL_KINDS);
    tcase_add_loop_test(tests, a_full_map_refuses_new_keys_and_still_stores_to_its_own, 0,
                        2 * (ALL_KINDS - MAPS));
    tcase_add_loop_test(tests, entries_move_only_to_a_map_like_their_own, MAPS, ALL_KINDS);
    tcase_add_test(tests, a_map_takes_no_functions_from_its_options);
    tcase_add_test(tests, a_map_and_another_kind_are_not_mistaken_for_each_other);
}
