/* What TALLY_STR_MAP has that other maps do not: keys of any length, which walks lend. */
#include "fixtures.h"

#include <string.h>
#include <tally/typed.h>

/* One for each way of keeping a value, each with a size that is not a whole number of words. */
struct small {
    uint8_t bytes[3];
};

struct wide {
    uint8_t bytes[237];
};

struct huge {
    uint8_t bytes[241];
};

TALLY_STR_MAP(smalls, struct small);
TALLY_STR_MAP(wides, struct wide);
TALLY_STR_MAP(huges, struct huge);

/* The keys are its prefixes, so the shorter ones differ in length alone. */
static const char text[200] = "\0\0\0\0 a NUL is a byte\0like any other";
enum { KEYS = sizeof text };

static void require_key(const char *key, size_t length)
{
    require(length < KEYS && memcmp(key, text, length) == 0 && key[length] == '\0');
}

static bool is_filled_with(const void *value, size_t size, size_t number)
{
    const uint8_t *bytes = value;
    return bytes[0] == number && memcmp(bytes, bytes + 1, size - 1) == 0;
}

#define HOLDS(value, number) is_filled_with(&(value), sizeof(value), number)

enum route { LOOP, LOOP_THAT_WRITES, SCAN, REMOVE_IF, ROUTES };

/* The value of each key is its length, in every byte. */
#define TESTS_OF(P)                                                                              \
    static P##_table *P##_filled(void)                                                           \
    {                                                                                            \
        P##_table *table = tally_typed_new(P, NULL);                                             \
        for (size_t length = 0; length < KEYS; length++) {                                       \
            char copy[KEYS];                                                                     \
            P##_value value;                                                                     \
            memset(&value, (int)length, sizeof value);                                           \
            require(P##_add(table, memcpy(copy, text, KEYS), length, value, NULL) == TALLY_OK);  \
            memset(copy, '#', KEYS);                                                             \
        }                                                                                        \
        return table;                                                                            \
    }                                                                                            \
    static void P##_take_each_length(void)                                                       \
    {                                                                                            \
        P##_table *table = P##_filled();                                                         \
        P##_value out[2];                                                                        \
        memset(out, UINT8_MAX, sizeof out);                                                      \
        require(P##_get(table, NULL, 0, out) && HOLDS(out[0], 0));                               \
        for (size_t length = 0; length < KEYS; length++) {                                       \
            P##_prefetch(table, text, length);                                                   \
            require(P##_get(table, text, length, out) && HOLDS(out[0], length));                 \
            require(P##_put(table, text, length, out[1], out) == TALLY_EXISTS);                  \
            require(HOLDS(out[0], length) && HOLDS(out[1], UINT8_MAX));                          \
            require(P##_remove(table, text, length, out) && HOLDS(out[0], UINT8_MAX));           \
            require(!P##_get(table, text, length, NULL));                                        \
        }                                                                                        \
        require(P##_put(table, NULL, 0, out[0], NULL) == TALLY_OK && P##_count(table) == 1);     \
        P##_free(table);                                                                         \
    }                                                                                            \
    static tally_action P##_must_not_run(bool found, P##_value *value, void *unused)             \
    {                                                                                            \
        (void)found, (void)value, (void)unused;                                                  \
        ck_abort_msg("the function ran for a key that was refused");                             \
        return TALLY_KEEP;                                                                       \
    }                                                                                            \
    static void P##_refuse_a_key_unread(void)                                                    \
    {                                                                                            \
        P##_table *table = P##_filled();                                                         \
        const volatile size_t length = TALLY_MAX_KEY_LENGTH + 1;                                 \
        P##_value value = {{0}};                                                                 \
        P##_prefetch(table, text, length);                                                       \
        require(P##_add(table, text, length, value, NULL) == TALLY_INVALID);                     \
        require(P##_put(table, text, length, value, NULL) == TALLY_INVALID);                     \
        require(P##_update(table, text, length, P##_must_not_run, NULL) == TALLY_INVALID);       \
        require(!P##_get(table, text, length, NULL) && !P##_remove(table, text, length, NULL));  \
        require(P##_count(table) == KEYS);                                                       \
        P##_free(table);                                                                         \
    }                                                                                            \
    static bool P##_keep_key(const void *key, size_t length, const P##_value *value, void *kept) \
    {                                                                                            \
        require(HOLDS(*value, length) && !((const char **)kept)[length]);                        \
        ((const char **)kept)[length] = key;                                                     \
        return true;                                                                             \
    }                                                                                            \
    static void P##_lend_keys(enum route route)                                                  \
    {                                                                                            \
        P##_table *table = P##_filled();                                                         \
        const char *kept[KEYS] = {0};                                                            \
        tally_cursor cursor = {{0}};                                                             \
        size_t passes = 0;                                                                       \
        tally_read_lock();                                                                       \
        if (route == REMOVE_IF)                                                                  \
            require(P##_remove_if(table, P##_keep_key, kept, NULL) == TALLY_OK);                 \
        while (route == SCAN && P##_scan(table, &cursor, P##_keep_key, kept) == TALLY_MORE) {    \
        }                                                                                        \
        if (route == LOOP || route == LOOP_THAT_WRITES) {                                        \
            tally_str_map_for_each (P, table, key, length, value) {                              \
                P##_keep_key(key, length, &value, kept);                                         \
                if (route == LOOP_THAT_WRITES && ++passes % 7 == 3)                              \
                    require(P##_remove(table, key, length, NULL));                               \
            }                                                                                    \
        }                                                                                        \
        P##_clear(table);                                                                        \
        for (size_t length = 0; length < KEYS; length++)                                         \
            require_key(kept[length], length);                                                   \
        tally_read_unlock();                                                                     \
        P##_free(table);                                                                         \
    }

TESTS_OF(smalls)
TESTS_OF(wides)
TESTS_OF(huges)

START_TEST(keys_of_every_length_are_copied_and_told_apart)
{
    smalls_take_each_length();
    wides_take_each_length();
    huges_take_each_length();
    tally_barrier();
}
END_TEST

START_TEST(a_key_past_the_longest_is_refused_unread)
{
    smalls_refuse_a_key_unread();
    wides_refuse_a_key_unread();
    huges_refuse_a_key_unread();
    tally_barrier();
}
END_TEST

START_TEST(a_key_that_a_walk_shows_lasts_for_the_callers_section)
{
    smalls_lend_keys((enum route)_i);
    wides_lend_keys((enum route)_i);
    huges_lend_keys((enum route)_i);
    tally_barrier();
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, keys_of_every_length_are_copied_and_told_apart);
    tcase_add_test(tests, a_key_past_the_longest_is_refused_unread);
    tcase_add_loop_test(tests, a_key_that_a_walk_shows_lasts_for_the_callers_section, 0, ROUTES);
}
