/* For inlining.sh, which links it so that the library's lookups pass through the wrappers below. It
 * prints the percentage of its lookups that did, and fails if any call gives a wrong answer. */
#include <stdio.h>
#include <stdlib.h>
#include <tally/typed.h>

enum { KEYS = 20000, KINDS = 3 };

struct point {
    uint64_t x, y;
};

TALLY_MAP(points, uint64_t, struct point, tally_map_hash_integer, tally_map_equal_integer);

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

int main(void)
{
    tally_table *integers = tally_u64_new(NULL), *strings = tally_str_new(NULL);
    points_table *map = tally_typed_new(points, NULL);
    for (uint64_t key = 0; key < KEYS; key++) {
        const struct point point = {key, ~key};
        check(tally_u64_add(integers, key, key, NULL) == TALLY_OK);
        check(tally_u64_increment(integers, key, 1, NULL) == TALLY_EXISTS);
        check(tally_str_put(strings, &key, sizeof key, key, NULL) == TALLY_OK);
        check(points_add(map, key, (struct point){0, 0}, NULL) == TALLY_OK);
        check(points_put(map, key, point, NULL) == TALLY_EXISTS);
    }
    tally_barrier();
    for (uint64_t key = 0; key < KEYS; key++) {
        uint64_t value;
        struct point point;
        check(tally_u64_get(integers, key, &value) && value == key + 1);
        check(tally_str_get(strings, &key, sizeof key, &value) && value == key);
        check(points_get(map, key, &point) && point.x == key && point.y == ~key);
    }
    printf("%u\n", (unsigned)(100 * library_calls / KINDS / KEYS));
    for (uint64_t key = 0; key < KEYS; key++) {
        check(tally_u64_remove(integers, key, NULL));
        check(tally_str_remove(strings, &key, sizeof key, NULL));
        check(points_remove(map, key, NULL));
    }
    check(tally_count(integers) + tally_count(strings) + points_count(map) == 0);
    tally_free(integers);
    tally_free(strings);
    points_free(map);
}
