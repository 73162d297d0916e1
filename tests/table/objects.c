/* What only object tables have: `match`, the _hashed calls and remove_exact. */
#include "fixtures.h"

#include <pthread.h>
#include <stdlib.h>

enum { OBJECT_COUNT = 5000 };

/* An object here is just its key: a number. */
static struct {
    _Atomic uint64_t hashes, matches, releases;
} calls;

static uint64_t hash(const void *key, void *context)
{
    (void)context;
    calls.hashes++;
    return *(const uint64_t *)key;
}

static bool match(const void *object, const void *key, void *context)
{
    (void)context;
    calls.matches++;
    return *(const uint64_t *)object == *(const uint64_t *)key;
}

static void release(void *object, void *context)
{
    (void)object, (void)context;
    calls.releases++;
}

static tally_action store(bool found, void **object, void *given)
{
    require(found == (*object != NULL));
    *object = given;
    return TALLY_STORE;
}

static uint64_t releases(void)
{
    tally_barrier();
    return calls.releases;
}

static const tally_options owning = {
    .hash = hash, .match = match, .release = release, .acquire = grant};

START_TEST(add_returns_the_winner_and_put_the_previous)
{
    tally_options options = owning;
    options.max_entries = 1;
    tally_table *table = tally_obj_new(&options);
    uint64_t first = 1;
    uint64_t twin = 1;
    uint64_t other = 2;
    void *out;
    ck_assert(tally_obj_add(table, &first, &first, &out) == TALLY_OK && out == &first);
    ck_assert(tally_obj_add(table, &twin, &twin, &out) == TALLY_EXISTS && out == &first);
    ck_assert(tally_obj_add(table, &other, &other, &out) == TALLY_FULL && out == NULL);
    ck_assert(tally_obj_put(table, &twin, &twin, &out) == TALLY_EXISTS && out == &first);
    ck_assert(tally_obj_put(table, &other, &other, &out) == TALLY_FULL && out == NULL);
    out = &other;
    ck_assert(tally_obj_add(table, &first, NULL, &out) == TALLY_INVALID && out == NULL);
    ck_assert_int_eq(tally_obj_put(table, &first, NULL, NULL), TALLY_INVALID);
    ck_assert_int_eq(tally_obj_add(table, &first, &first, NULL), TALLY_EXISTS);
    ck_assert_ptr_eq(tally_obj_get(table, &first), &twin);
    tally_free(table);
    ck_assert_uint_eq(releases(), 2);
}
END_TEST

START_TEST(remove_exact_takes_only_that_very_object)
{
    tally_table *table = tally_obj_new(&owning);
    uint64_t first = 1;
    uint64_t twin = 1;
    tally_obj_add(table, &first, &first, NULL);
    ck_assert(!tally_obj_remove_exact(table, &twin, &twin));
    ck_assert(!tally_obj_remove_exact(table, &twin, NULL));
    ck_assert_uint_eq(releases(), 0);
    ck_assert(tally_obj_remove_exact(table, &twin, &first));
    ck_assert(!tally_obj_remove_exact(table, &twin, &first));
    tally_free(table);
    ck_assert_uint_eq(releases(), 1);
}
END_TEST

/* Once with a hash function, which must agree and go uncalled, and once without. */
START_TEST(hashed_calls_use_the_hash_that_they_are_given)
{
    tally_options options = owning;
    options.hash = _i ? hash : NULL;
    tally_table *table = tally_obj_new(&options);
    uint64_t first = 7;
    uint64_t twin = 7;
    uint64_t collider = 8;
    void *out;
    ck_assert(tally_obj_add_hashed(table, 7, &first, &first, &out) == TALLY_OK && out == &first);
    ck_assert(tally_obj_put_hashed(table, 7, &twin, &twin, &out) == TALLY_EXISTS && out == &first);
    ck_assert_int_eq(tally_obj_update_hashed(table, 7, &collider, store, &collider), TALLY_OK);
    ck_assert_ptr_eq(tally_obj_get_hashed(table, 7, &first), &twin);
    ck_assert_ptr_eq(tally_obj_acquire_hashed(table, 7, &collider), &collider);
    ck_assert_ptr_null(tally_obj_get_hashed(table, 8, &first));
    ck_assert_uint_eq(calls.hashes, 0);
    ck_assert(!options.hash || tally_obj_get(table, &first) == &twin);

    ck_assert_ptr_eq(tally_obj_steal_hashed(table, 7, &collider), &collider);
    ck_assert_uint_eq(releases(), 1);
    ck_assert(!tally_obj_remove_exact_hashed(table, 7, &first));
    ck_assert(tally_obj_remove_exact_hashed(table, 7, &twin));
    ck_assert_int_eq(tally_obj_put_hashed(table, 7, &first, &first, NULL), TALLY_OK);
    ck_assert_ptr_eq(tally_obj_remove_hashed(table, 7, &twin), &first);
    ck_assert_uint_eq(releases(), 3);
    ck_assert_uint_eq(tally_count(table), 0);
    tally_free(table);
}
END_TEST

/* The hashes differ only in their low half or only in their high half. */
START_TEST(match_runs_only_on_a_whole_hash_and_never_in_a_resize)
{
    static uint64_t objects[OBJECT_COUNT];
    const unsigned shift = 32 * (unsigned)_i;
    tally_table *table = tally_obj_new(&(tally_options){.hash = hash, .match = match});
    for (uint64_t i = 0; i < OBJECT_COUNT; i++) {
        objects[i] = i << shift;
        require(tally_obj_add(table, &objects[i], &objects[i], NULL) == TALLY_OK);
        require(!tally_obj_get(table, &(uint64_t){(OBJECT_COUNT + i) << shift}));
    }
    ck_assert_int_eq(tally_reserve(table, 10 * OBJECT_COUNT), TALLY_OK);
    ck_assert_int_eq(tally_reserve(table, 0), TALLY_OK);
    tally_barrier();
    ck_assert_uint_eq(calls.matches, 0);
    ck_assert_uint_eq(calls.hashes, 2 * OBJECT_COUNT);
    for (uint64_t i = 0; i < OBJECT_COUNT; i++)
        require(tally_obj_get(table, &objects[i]) == &objects[i]);
    ck_assert_uint_eq(calls.matches, OBJECT_COUNT);
    tally_free(table);
}
END_TEST

/* ---- The objects that have one hash ---- */

/* These objects are addresses at which there is nothing to read. The n-th has the key n. */
static bool is_at(const void *object, const void *key, void *context)
{
    (void)context;
    calls.matches++;
    return (uintptr_t)object == *(const uint64_t *)key + 1;
}

struct listing {
    tally_table *table;
    uint64_t hash;
    struct visits *visits;
    bool removes;
};

static bool list_unread(void *object, void *context)
{
    const struct listing *listing = context;
    const uint64_t key = (uintptr_t)object - 1;
    require(!listing->removes ||
            tally_obj_remove_exact_hashed(listing->table, listing->hash, object));
    return note_visit(key, key, listing->visits);
}

static bool stop_at_once(void *object, void *visits)
{
    (void)object;
    ++*(unsigned *)visits;
    return false;
}

/* The hash h has h objects, so some have more than a walk can copy without memory. */
START_TEST(each_with_hash_shows_just_the_objects_with_that_hash)
{
    static const uint64_t hashes[] = {0, 1, 2, 12, 13, 63, 64, 65, 130, 1000};
    tally_table *table = tally_obj_new(&(tally_options){.match = is_at});
    unsigned stops = 0;
    ck_assert_int_eq(tally_obj_each_with_hash(table, 0, stop_at_once, &stops), TALLY_OK);
    uint64_t key = 0;
    for (size_t i = 0; i < LENGTH(hashes); i++) {
        for (const uint64_t end = key + hashes[i]; key < end; key++)
            require(tally_obj_add_hashed(table, hashes[i], &key, pointer_of(key + 1), NULL) ==
                    TALLY_OK);
    }
    calls.matches = key = 0;
    for (size_t i = 0; i < LENGTH(hashes); key += hashes[i++]) {
        struct listing listing = {table, hashes[i], visits_new(key + hashes[i]), _i};
        ck_assert_int_eq(tally_obj_each_with_hash(table, hashes[i], stop_at_once, &stops),
                         TALLY_OK);
        ck_assert_uint_eq(stops, i);
        ck_assert_int_eq(tally_obj_each_with_hash(table, hashes[i], list_unread, &listing),
                         TALLY_OK);
        ck_assert_uint_eq(listing.visits->total, hashes[i]);
        require_visited(listing.visits, key, key + hashes[i]);
        free(listing.visits);
    }
    ck_assert_uint_eq(tally_count(table), _i ? 0 : key);
    ck_assert_uint_eq(calls.matches + figures(table).lookups, 0);
    tally_free(table);
    tally_barrier();
}
END_TEST

/* ---- A program with its own lock for each hash ---- */

enum { LOCKS = 64, THREADS = 4, HASHES = 1500 };

struct locked_table {
    tally_table *table;
    pthread_mutex_t locks[LOCKS];
    _Atomic bool is_listed;
};

/* Two keys share each hash. A freed object is spoilt first, so that `match` can tell. */
static bool match_living(const void *object, const void *key, void *context)
{
    (void)context;
    require(*(const uint64_t *)object / 2 == *(const uint64_t *)key / 2);
    return *(const uint64_t *)object == *(const uint64_t *)key;
}

static void locked_table_init(struct locked_table *locked)
{
    *locked =
        (struct locked_table){.table = tally_obj_new(&(tally_options){.match = match_living})};
    for (unsigned i = 0; i < LOCKS; i++)
        pthread_mutex_init(&locked->locks[i], NULL);
}

static void spoil_and_free(uint64_t *object)
{
    if (object)
        *(volatile uint64_t *)object = UINT64_MAX;
    free(object);
}

static void remove_and_free(tally_table *table, uint64_t key)
{
    spoil_and_free(tally_obj_remove_hashed(table, key / 2, &key));
}

static void put_and_free(tally_table *table, uint64_t key)
{
    uint64_t *object = malloc(sizeof *object);
    void *previous;
    require(object);
    *object = key;
    require(tally_obj_put_hashed(table, key / 2, &key, object, &previous) >= 0);
    spoil_and_free(previous);
}

static void locked_table_finish(struct locked_table *locked)
{
    for (uint64_t key = 0; key < 2 * HASHES; key++)
        remove_and_free(locked->table, key);
    ck_assert_uint_eq(tally_count(locked->table), 0);
    tally_free(locked->table);
}

static void add_and_free_under_locks(unsigned index, void *context)
{
    struct locked_table *locked = context;
    uint64_t random = test_seed() * THREADS + index;
    for (unsigned i = 0; i < 16 * HASHES; i++) {
        const uint64_t key = random_below(&random, 2 * HASHES);
        const bool filling = i / (2 * HASHES) % 2 == 0;
        pthread_mutex_lock(&locked->locks[key / 2 % LOCKS]);
        if (!filling) {
            remove_and_free(locked->table, key);
        } else if (!tally_obj_get_hashed(locked->table, key / 2, &key)) {
            uint64_t *object = malloc(sizeof *object);
            *object = key;
            require(tally_obj_add_hashed(locked->table, key / 2, &key, object, NULL) == TALLY_OK);
        }
        pthread_mutex_unlock(&locked->locks[key / 2 % LOCKS]);
    }
}

START_TEST(a_program_that_locks_each_hash_may_free_right_after_remove)
{
    struct locked_table locked;
    locked_table_init(&locked);
    run_threads(THREADS, add_and_free_under_locks, &locked);
    locked_table_finish(&locked);
}
END_TEST

/* The keys below LASTING are only ever replaced. The rest come and go, which resizes the table. */
enum { LASTING = 301, LISTINGS = 200 / LIGHTEN };

static void replace_under_locks(struct locked_table *locked, uint64_t random)
{
    for (unsigned i = 0; !locked->is_listed; i++) {
        const uint64_t key = random_below(&random, i % 2 ? LASTING : 2 * HASHES);
        pthread_mutex_lock(&locked->locks[key / 2 % LOCKS]);
        if (key < LASTING || i / (16 * HASHES) % 2 == 0)
            put_and_free(locked->table, key);
        else
            remove_and_free(locked->table, key);
        pthread_mutex_unlock(&locked->locks[key / 2 % LOCKS]);
    }
}

static bool list_living(void *object, void *context)
{
    const struct listing *listing = context;
    const uint64_t key = *(const uint64_t *)object;
    require(key / 2 == listing->hash);
    return note_visit(key, key, listing->visits);
}

static void list_under_locks(struct locked_table *locked)
{
    bool is_done[HASHES] = {0}; /* the loop meets a hash once for each object that has it */
    struct listing listing = {.visits = visits_new(2 * HASHES)};
    tally_obj_for_each_hashed (locked->table, stale, hash) {
        if (is_done[hash])
            continue;
        is_done[hash] = true;
        listing.hash = hash;
        pthread_mutex_lock(&locked->locks[hash % LOCKS]);
        require(tally_obj_each_with_hash(locked->table, hash, list_living, &listing) == TALLY_OK);
        pthread_mutex_unlock(&locked->locks[hash % LOCKS]);
    }
    require_visited(listing.visits, 0, LASTING);
    free(listing.visits);
}

static void list_or_replace(unsigned index, void *context)
{
    struct locked_table *locked = context;
    if (index > 0) {
        replace_under_locks(locked, test_seed() * THREADS + index);
        return;
    }
    for (unsigned i = 0; i < LISTINGS; i++)
        list_under_locks(locked);
    locked->is_listed = true;
}

START_TEST(a_listing_under_those_locks_misses_no_key_and_reads_nothing_freed)
{
    struct locked_table locked;
    locked_table_init(&locked);
    for (uint64_t key = 0; key < LASTING; key++)
        put_and_free(locked.table, key);
    run_threads(THREADS, list_or_replace, &locked);
    locked_table_finish(&locked);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, add_returns_the_winner_and_put_the_previous);
    tcase_add_test(tests, remove_exact_takes_only_that_very_object);
    tcase_add_loop_test(tests, hashed_calls_use_the_hash_that_they_are_given, 0, 2);
    tcase_add_loop_test(tests, match_runs_only_on_a_whole_hash_and_never_in_a_resize, 0, 2);
    tcase_add_loop_test(tests, each_with_hash_shows_just_the_objects_with_that_hash, 0, 2);
    tcase_add_test(tests, a_program_that_locks_each_hash_may_free_right_after_remove);
    tcase_add_test(tests, a_listing_under_those_locks_misses_no_key_and_reads_nothing_freed);
}
