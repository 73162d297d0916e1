/* For inlining.sh, which links it so that the library's lookups pass through the wrappers below. It
 * prints the percentage of its lookups that did, and fails if any call gives a wrong answer. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tally/typed.h>

enum { KEYS = 20000, LOOKUPS_OF_A_KEY = 7 };

struct point {
    uint64_t x, y;
};

struct pair {
    uint8_t bytes[16];
};

TALLY_MAP(points, uint64_t, struct point, tally_map_hash_integer, tally_map_equal_integer);
TALLY_SET(pairs, struct pair, tally_map_hash_bytes, tally_map_equal_bytes);
TALLY_STR_MAP(names, struct point);

static uint64_t library_calls;

/* NOLINTBEGIN(*-reserved-identifier,cert-dcl*,bugprone-macro-parentheses): the linker's names. */
#define COUNT_CALLS_OF(name, parameters, arguments) \
    bool __real_##name parameters;                  \
    bool __wrap_##name parameters;                  \
    bool __wrap_##name parameters                   \
    {                                               \
        library_calls++;                            \
        return __real_##name arguments;             \
    }

COUNT_CALLS_OF(tally_u64_get, (const tally_table *table, uint64_t key, uint64_t *value),
               (table, key, value))
COUNT_CALLS_OF(tally_str_get,
               (const tally_table *table, const void *key, size_t length, uint64_t *value),
               (table, key, length, value))
COUNT_CALLS_OF(tally_map_get, (const tally_table *table, const void *key, void *value),
               (table, key, value))
/* NOLINTEND(*-reserved-identifier,cert-dcl*,bugprone-macro-parentheses) */

static void check(bool condition)
{
    if (!condition)
        exit(EXIT_FAILURE);
}

static tally_action move_point(bool found, struct point *point, size_t index, void *unused)
{
    (void)unused;
    check(found && point->x == 0);
    *point = (struct point){index, ~(uint64_t)index};
    return TALLY_STORE;
}

static uint64_t keys[KEYS];
static struct pair pair_keys[KEYS];

static void look_up_batches(const points_table *map, const pairs_table *set)
{
    static struct point points[KEYS];
    check(points_get_many(map, keys, KEYS, points, NULL) == KEYS);
    check(pairs_has_many(set, pair_keys, KEYS, NULL) == KEYS);
    for (uint64_t key = 0; key < KEYS; key++)
        check(points[key].x == key && points[key].y == ~key);
}

/* A loop gets its keys from the library, which must have unpacked them. */
static void empty_by_loops(pairs_table *set, names_table *named)
{
    tally_set_for_each (pairs, set, pair)
        check(pairs_remove(set, pair));
    tally_str_map_for_each (names, named, name, length, point)
        check(memcmp(name, &point.x, length) == 0 && names_remove(named, name, length, NULL));
    check(pairs_count(set) + names_count(named) == 0);
}

int main(void)
{
    pairs_table *set = tally_typed_new(pairs, NULL);
    names_table *named = tally_typed_new(names, NULL);
    tally_table *integers = tally_u64_new(NULL), *strings = tally_str_new(NULL);
    points_table *map = tally_typed_new(points, NULL);
    for (uint64_t key = 0; key < KEYS; key++) {
        const struct point point = {key, ~key};
        check(tally_u64_add(integers, key, key, NULL) == TALLY_OK);
        check(tally_u64_increment(integers, key, 1, NULL) == TALLY_EXISTS);
        check(tally_str_put(strings, &key, sizeof key, key, NULL) == TALLY_OK);
        check(points_add(map, key, point, NULL) == TALLY_OK);
        check(points_put(map, key, (struct point){0, 0}, NULL) == TALLY_EXISTS);
        check(names_put(named, &key, sizeof key, point, NULL) == TALLY_OK);
        keys[key] = key;
        memcpy(pair_keys[key].bytes + 7, &key, sizeof key);
    }
    check(points_update_many(map, keys, KEYS, move_point, NULL, NULL) == TALLY_OK);
    check(pairs_add_many(set, pair_keys, KEYS, NULL, NULL) == TALLY_OK);
    tally_barrier();
    for (uint64_t key = 0; key < KEYS; key++) {
        uint64_t value;
        struct point point;
        check(tally_u64_get(integers, key, &value) && value == key + 1);
        check(tally_str_get(strings, &key, sizeof key, &value) && value == key);
        check(points_get(map, key, &point) && point.x == key && point.y == ~key);
        check(names_get(named, &key, sizeof key, &point) && point.x == key);
        check(pairs_has(set, pair_keys[key]));
    }
    look_up_batches(map, set);
    printf("%u\n", (unsigned)(100 * library_calls / LOOKUPS_OF_A_KEY / KEYS));
    empty_by_loops(set, named);
    for (uint64_t key = 0; key < KEYS; key++) {
        check(tally_u64_remove(integers, key, NULL));
        check(tally_str_remove(strings, &key, sizeof key, NULL));
        check(points_remove(map, key, NULL));
    }
    check(tally_count(integers) + tally_count(strings) + points_count(map) == 0);
    tally_free(integers);
    tally_free(strings);
    points_free(map);
    pairs_free(set);
    names_free(named);
}
