/* Memory follows the contents, as the allocator and the kernel see it. */
#include "fixtures.h"

enum { TABLES = 2000 };

/* The figure is for default options, and an object table always has its functions to keep. */
START_TEST(an_empty_table_takes_at_most_256_bytes)
{
    forgo_sampling();
    static struct subject subjects[TABLES];
    finish(filled(_i, (tally_options){0}, 0));
    const size_t before = heap_bytes();
    for (size_t i = 0; i < TABLES; i++) {
        subjects[i] = filled(_i, (tally_options){0}, 0);
        require(!subject_get(subjects[i], 0, NULL) && !subject_remove(subjects[i], 0, NULL));
    }
    const size_t each = (heap_bytes() - before) / TABLES;
    ck_assert_uint_gt(each, 0);
    ck_assert_uint_le(each, 256);
    ck_assert_uint_le(figures(subjects[0].table).bytes, 256);
    for (size_t i = 0; i < TABLES; i++)
        tally_free(subjects[i].table);
}
END_TEST

enum way { BY_REMOVE, BY_REMOVE_IF, BY_CLEAR, WAYS };

static void empty_by(enum way way, struct subject subject, uint64_t keys)
{
    if (way == BY_REMOVE)
        remove_range(subject, 0, keys);
    else if (way == BY_REMOVE_IF)
        require(subject_remove_if(subject, always, NULL, NULL) == TALLY_OK);
    else
        tally_clear(subject.table);
}

/* While it waits for the memory, the program makes no call on the library. */
START_TEST(memory_returns_while_the_program_is_idle)
{
    const int kind = _i % KEY_KINDS;
    const uint64_t keys = is_sanitized() ? 20000 / LIGHTEN : 400000;
    const struct subject subject = filled(kind, (tally_options){0}, 0);
    const size_t heap = heap_bytes();
    /* Under an emulator, running code for the first time adds megabytes to the resident size. */
    const struct subject rehearsal = filled(kind, (tally_options){0}, keys / 20);
    empty_by((enum way)(_i / KEY_KINDS), rehearsal, keys / 20);
    finish(rehearsal);
    const size_t resident = resident_bytes();
    add_range(subject, 0, keys);
    ck_assert(is_sanitized() || resident_bytes() > resident + 16 * keys);

    empty_by((enum way)(_i / KEY_KINDS), subject, keys);
    await(heap_bytes() < heap + 64 * KIB);
    /* The queue of retired keys goes back to malloc, which chooses when to tell the kernel. */
    if (!is_sanitized())
        await((kind == STRINGS ? trimmed_resident_bytes() : resident_bytes()) < resident + 4 * MIB);
    await(figures(subject.table).bytes < 8 * KIB);
    finish(subject);
}
END_TEST

/* One key is left in every megabyte or so, which keeps each region of slabs in use. */
START_TEST(a_few_surviving_strings_do_not_hold_the_memory_of_the_rest)
{
    enum { KEYS = 600000, SPACING = 20000 };
    const struct subject subject = filled(STRINGS, (tally_options){0}, 0);
    const size_t resident = resident_bytes();
    add_range(subject, 0, KEYS);
    ck_assert_uint_gt(resident_bytes(), resident + 32 * MIB);
    for (uint64_t first = 0; first < KEYS; first += SPACING)
        remove_range(subject, first + 1, first + SPACING);
    await(trimmed_resident_bytes() < resident + 8 * MIB);
    for (uint64_t first = 0; first < KEYS; first += SPACING)
        require_range(subject, first, first + 1);
    finish(subject);
}
END_TEST

START_TEST(a_thinned_table_shrinks_to_fit)
{
    const uint64_t keys = _i == OBJECTS_CONSTANT_HASH ? 1500 / LIGHTEN : 20000 / LIGHTEN;
    const struct subject subject = filled(_i, (tally_options){0}, keys);
    const uint64_t full = settled(subject.table).bytes;
    remove_range(subject, keys / 50, keys);
    ck_assert_uint_lt(settled(subject.table).bytes, full / 4);
    require_range(subject, 0, keys / 50);
    finish(subject);
}
END_TEST

START_TEST(a_resize_that_the_writer_left_ends_by_itself)
{
    const struct subject subject = filled(_i, (tally_options){0}, 0);
    uint64_t keys = 0;
    for (; !figures(subject.table).stale; keys += 8)
        add_range(subject, keys, keys + 8);
    await(!figures(subject.table).stale);
    require_range(subject, 0, keys);
    finish(subject);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, an_empty_table_takes_at_most_256_bytes, INTEGERS, OBJECTS);
    tcase_add_loop_test(tests, memory_returns_while_the_program_is_idle, 0, (int)WAYS * KEY_KINDS);
    if (!is_sanitized())
        tcase_add_test(tests, a_few_surviving_strings_do_not_hold_the_memory_of_the_rest);
    tcase_add_loop_test(tests, a_thinned_table_shrinks_to_fit, 0, SUBJECT_KINDS);
    tcase_add_loop_test(tests, a_resize_that_the_writer_left_ends_by_itself, 0, KEY_KINDS);
}
