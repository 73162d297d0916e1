/* What TALLY_SET has that maps do not: it takes no memory for a value. */
#include "fixtures.h"

#include <string.h>
#include <tally/typed.h>

struct uuid {
    uint8_t bytes[16];
};

TALLY_SET(ids, uint64_t, tally_map_hash_integer, tally_map_equal_integer);
TALLY_SET(uuids, struct uuid, tally_map_hash_bytes, tally_map_equal_bytes);
TALLY_SET(octets, uint8_t, tally_map_hash_integer, tally_map_equal_integer);

START_TEST(a_key_of_one_byte_takes_every_value)
{
    octets_table *table = tally_typed_new(octets, NULL);
    uint8_t keys[2 * 256];
    bool added[LENGTH(keys)];
    for (size_t i = 0; i < LENGTH(keys); i++)
        keys[i] = (uint8_t)i;
    ck_assert_int_eq(octets_add_many(table, keys, LENGTH(keys), added, NULL), TALLY_OK);
    for (size_t i = 0; i < LENGTH(keys); i++)
        require(added[i] == (i < 256));
    unsigned sum = 0;
    tally_set_for_each (octets, table, key) {
        sum += key;
        require(octets_remove(table, key) && !octets_has(table, key));
    }
    ck_assert_uint_eq(sum, 255 * 256 / 2);
    octets_free(table);
    tally_barrier();
}
END_TEST

static void add_id(tally_table *table, uint64_t id)
{
    require(ids_add((void *)table, id) == TALLY_OK);
}

static void add_uuid(tally_table *table, uint64_t id)
{
    struct uuid uuid = {{0}};
    memcpy(uuid.bytes + 4, &id, sizeof id);
    require(uuids_add((void *)table, uuid) == TALLY_OK);
}

/* The mean of the bytes for each key, at even steps over one doubling of their number. */
static double bytes_over_a_doubling(tally_table *table, void (*add)(tally_table *, uint64_t))
{
    enum { STEPS = 64, STEP = 1000, FIRST = STEPS * STEP };
    double sum = 0;
    for (uint64_t keys = 0; keys < 2 * FIRST;) {
        add(table, keys++);
        if (keys > FIRST && keys % STEP == 0)
            sum += (double)settled(table).bytes / (double)keys;
    }
    tally_free(table);
    return sum / STEPS;
}

START_TEST(a_set_takes_no_memory_for_values)
{
    const tally_options options = {.seed = test_seed()};
    ck_assert_double_le(bytes_over_a_doubling(ids_base(tally_typed_new(ids, &options)), add_id),
                        17);
    ck_assert_double_le(
        bytes_over_a_doubling(uuids_base(tally_typed_new(uuids, &options)), add_uuid), 32);
}
END_TEST

START_TEST(entries_do_not_move_between_a_set_and_a_map)
{
    const struct subject set = filled(BYTE_SETS, (tally_options){0}, 10);
    const struct subject map = filled(BYTE_MAPS, (tally_options){0}, 0);
    ck_assert_int_eq(tally_move(set.table, map.table, NULL), TALLY_INVALID);
    require_range(set, 0, 10);
    finish(set);
    finish(map);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_key_of_one_byte_takes_every_value);
    tcase_add_test(tests, a_set_takes_no_memory_for_values);
    tcase_add_test(tests, entries_do_not_move_between_a_set_and_a_map);
}
