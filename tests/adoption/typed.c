/* Each typed wrapper reaches the call that it stands for, with each shape of key. */
#include "suite.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <tally/tally.h>
#include <tally/typed.h>

enum { USERS = 2 * TALLY_TYPED_BATCH + 3, USER_BYTES = 1000 };

struct point {
    int16_t x, y;
};

struct user {
    char name[16];
    uint64_t id;
    struct point home;
    uint32_t references;
    _Atomic uint32_t releases;
};

static struct user all[USERS], twin;
static char table_context;

static bool has_name(const struct user *user, const char *name, void *context)
{
    require(context == &table_context);
    return strcmp(user->name, name) == 0;
}

static void release(struct user *user, void *context)
{
    require(context == &table_context);
    user->releases++;
}

static bool acquire(struct user *user, void *context)
{
    require(context == &table_context);
    return user->references > 0 && user->references++;
}

static size_t size(const struct user *user, void *context)
{
    require(context == &table_context);
    return USER_BYTES + user->id;
}

static bool has_id(const struct user *user, uint64_t id, void *context)
{
    (void)context;
    return user->id == id;
}

static bool lives_at(const struct user *user, struct point home, void *context)
{
    (void)context;
    return user->home.x == home.x && user->home.y == home.y;
}

TALLY_TYPED(users, struct user, const char *, .hash = tally_typed_hash_cstr, .match = has_name,
            .release = release, .acquire = acquire, .size = size);
TALLY_TYPED(ids, struct user, uint64_t, .hash = tally_typed_hash_u64, .match = has_id);
TALLY_TYPED(homes, struct user, struct point, .match = lives_at, .release = release,
            .acquire = acquire);
TALLY_TYPED(matchless, struct user, uint64_t, .hash = tally_typed_hash_u64);

static void make_users(void)
{
    for (unsigned i = 0; i < USERS; i++) {
        all[i] = (struct user){.id = i, .home = {1, (int16_t)i}, .references = 1};
        snprintf(all[i].name, sizeof all[i].name, "user%u", i);
    }
    twin = all[0];
}

static users_table *all_users(void)
{
    users_table *users = tally_typed_new(users, &(tally_options){.context = &table_context});
    for (unsigned i = 0; i < USERS; i++)
        require(users_add(users, all[i].name, &all[i], NULL) == TALLY_OK);
    return users;
}

/* Swaps *context with the table's object, and removes the entry if that leaves it NULL. */
static tally_action swap(bool found, struct user **user, void *context)
{
    struct user **other = context, *old = *user;
    require(found == (old != NULL));
    *user = *other;
    *other = old;
    return *user ? TALLY_STORE : TALLY_REMOVE;
}

static bool count_odd(struct user *user, void *context)
{
    *(size_t *)context += user->id % 2;
    return true;
}

static bool is_below(struct user *user, void *context)
{
    return user->id < *(const uint64_t *)context;
}

START_TEST(pointer_keys)
{
    users_table *users = all_users();
    struct user *out;
    ck_assert_ptr_eq(users_get(users, "user7"), &all[7]);
    ck_assert_ptr_null(users_get(users, "nobody"));
    ck_assert_int_eq(users_add(users, twin.name, &twin, &out), TALLY_EXISTS);
    ck_assert_ptr_eq(out, &all[0]);
    ck_assert_int_eq(users_add(users, "nobody", NULL, &out), TALLY_INVALID);
    ck_assert_ptr_null(out);
    ck_assert_int_eq(users_put(users, twin.name, &twin, &out), TALLY_EXISTS);
    ck_assert_ptr_eq(out, &all[0]);
    ck_assert(!users_remove_exact(users, "user0", &all[0]));
    ck_assert(users_remove_exact(users, "user0", &twin));
    ck_assert_ptr_eq(users_remove(users, "user1"), &all[1]);
    ck_assert_ptr_eq(users_steal(users, "user2"), &all[2]);
    ck_assert_uint_eq(users_count(users), USERS - 3);

    ck_assert_ptr_eq(users_acquire(users, "user3"), &all[3]);
    ck_assert_uint_eq(all[3].references, 2);
    all[4].references = 0;
    ck_assert_ptr_null(users_acquire(users, "user4"));

    users_free(users);
    tally_barrier();
    ck_assert_uint_eq(twin.releases, 1);
    for (unsigned i = 0; i < USERS; i++)
        require(all[i].releases == (i != 2));
}
END_TEST

START_TEST(integer_keys_in_batches)
{
    ids_table *ids = tally_typed_new(ids, NULL);
    uint64_t keys[USERS];
    struct user *found[USERS];
    for (unsigned i = 0; i < USERS; i++) {
        keys[i] = i;
        if (i % 2 == 0)
            require(ids_put(ids, i, &all[i], NULL) == TALLY_OK);
    }
    ck_assert_ptr_eq(ids_get(ids, 0), &all[0]);
    ck_assert_uint_eq(ids_get_many(ids, keys, USERS, found), (USERS + 1) / 2);
    for (unsigned i = 0; i < USERS; i++)
        require(found[i] == (i % 2 == 0 ? &all[i] : NULL));
    ck_assert_uint_eq(ids_get_many(ids, keys, TALLY_TYPED_BATCH, NULL), TALLY_TYPED_BATCH / 2);
    ck_assert_uint_eq(ids_get_many(ids, NULL, 0, NULL), 0);
    ids_clear(ids);
    ck_assert_ptr_null(ids_random(ids));
    ids_free(ids);
}
END_TEST

START_TEST(struct_keys_with_given_hashes)
{
    homes_table *homes = tally_typed_new(homes, &(tally_options){.context = &table_context});
    const uint64_t hash = 7;
    struct user *out;
    for (unsigned i = 0; i < 4; i++) {
        ck_assert_int_eq(homes_add_hashed(homes, hash, all[i].home, &all[i], &out), TALLY_OK);
        ck_assert_ptr_eq(out, &all[i]);
    }
    ck_assert_ptr_eq(homes_get_hashed(homes, hash, (struct point){1, 2}), &all[2]);
    ck_assert_ptr_null(homes_get_hashed(homes, hash, (struct point){2, 2}));
    ck_assert_ptr_eq(homes_acquire_hashed(homes, hash, all[1].home), &all[1]);
    ck_assert_uint_eq(all[1].references, 2);
    ck_assert_int_eq(homes_put_hashed(homes, hash, twin.home, &twin, &out), TALLY_EXISTS);
    ck_assert_ptr_eq(out, &all[0]);
    ck_assert(homes_remove_exact_hashed(homes, hash, &twin));
    ck_assert_ptr_eq(homes_remove_hashed(homes, hash, all[1].home), &all[1]);
    ck_assert_ptr_eq(homes_steal_hashed(homes, hash, all[2].home), &all[2]);
    out = NULL;
    ck_assert_int_eq(homes_update_hashed(homes, hash, all[3].home, swap, &out), TALLY_EXISTS);
    ck_assert_ptr_eq(out, &all[3]);
    ck_assert_uint_eq(homes_count(homes), 0);
    tally_barrier();
    ck_assert(all[1].releases == 1 && all[2].releases == 0);
    homes_free(homes);
}
END_TEST

START_TEST(updates_and_walks)
{
    users_table *users = all_users();
    struct user *other = &twin;
    ck_assert_int_eq(users_update(users, "user0", swap, &other), TALLY_EXISTS);
    ck_assert_ptr_eq(other, &all[0]);
    ck_assert_ptr_eq(users_get(users, "user0"), &twin);

    size_t walked = 0, scanned = 0, removed;
    ck_assert_int_eq(users_each(users, count_odd, &walked), TALLY_OK);
    ck_assert_uint_eq(walked, USERS / 2);
    for (tally_cursor cursor = {0}; users_scan(users, &cursor, count_odd, &scanned) == TALLY_MORE;)
        continue;
    ck_assert_uint_eq(scanned, USERS / 2);
    size_t odd = 0;
    for (size_t i = 1; i <= 4; i++) {
        const uint64_t hash = tally_typed_hash_cstr(all[i].name, NULL);
        ck_assert_int_eq(users_each_with_hash(users, hash, count_odd, &odd), TALLY_OK);
    }
    ck_assert_uint_eq(odd, 2);
    uint64_t last = USERS - 1;
    ck_assert_int_eq(users_remove_if(users, is_below, &last, &removed), TALLY_OK);
    ck_assert_uint_eq(removed, last);
    ck_assert_ptr_eq(users_random(users), &all[last]);

    tally_statistics statistics;
    tally_statistics_estimate(users_const_base(users), NULL, &statistics);
    ck_assert_uint_eq(statistics.literal_bytes, USER_BYTES + last);
    users_free(users);
    tally_barrier();
}
END_TEST

static bool check_hash(struct user *user, uint64_t hash, void *visits)
{
    require(hash == tally_hash_cstr(user->name));
    ++*(size_t *)visits;
    return true;
}

START_TEST(loops_hashed_scans_and_hints)
{
    users_table *users = all_users();
    size_t looped = 0, scanned = 0;
    tally_typed_for_each (users, users, user) {
        users_prefetch(users, user->name);
        users_prefetch_hashed(users, tally_hash_cstr(user->name));
        looped += user == &all[user->id];
    }
    tally_cursor cursor = {0};
    while (users_scan_hashed(users, &cursor, check_hash, &scanned) == TALLY_MORE)
        continue;
    ck_assert_uint_eq(looped, USERS);
    ck_assert_uint_eq(scanned, USERS);
    users_free(users);
    tally_barrier();
}
END_TEST

START_TEST(options_are_passed_on_or_refused)
{
    ids_table *ids = tally_typed_new(ids, &(tally_options){.name = "ids", .max_entries = 1});
    ck_assert_int_eq(ids_add(ids, 0, &all[0], NULL), TALLY_OK);
    ck_assert_int_eq(ids_add(ids, 1, &all[1], NULL), TALLY_FULL);
    ids_free(ids);

    errno = 0;
    ck_assert_ptr_null(tally_typed_new(ids, &(tally_options){.release = users_call_release}));
    ck_assert_int_eq(errno, EINVAL);
    ck_assert_ptr_null(tally_typed_new(matchless, NULL));
}
END_TEST

START_TEST(the_constructor_records_its_caller)
{
    char origin[32], *report;
    snprintf(origin, sizeof origin, "typed.c:%d", __LINE__ + 1);
    ids_table *ids = tally_typed_new(ids, NULL);
    size_t length;
    FILE *stream = open_memstream(&report, &length);
    ck_assert_int_eq(tally_report(ids_base(ids), TALLY_TEXT, stream), TALLY_OK);
    fclose(stream);
    ck_assert_msg(strstr(report, origin) && strstr(report, __func__), "no origin in: %s", report);
    free(report);
    ids_free(ids);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, make_users, NULL);
    tcase_add_test(tests, pointer_keys);
    tcase_add_test(tests, integer_keys_in_batches);
    tcase_add_test(tests, struct_keys_with_given_hashes);
    tcase_add_test(tests, updates_and_walks);
    tcase_add_test(tests, loops_hashed_scans_and_hints);
    tcase_add_test(tests, options_are_passed_on_or_refused);
    tcase_add_test(tests, the_constructor_records_its_caller);
}
