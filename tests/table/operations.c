/* Every operation against the model, over seeded random sequences. */
#include "fixtures.h"
#include "model.h"

enum { SEQUENCES = 5, SEQUENCE_BYTES = 6000 / LIGHTEN };

static void run_sequences(int kind, unsigned traits)
{
    uint64_t random =
        test_seed() * SUBJECT_KINDS * TRAIT_SETS + (unsigned)kind * TRAIT_SETS + traits;
    for (unsigned sequence = 0; sequence < SEQUENCES; sequence++) {
        uint8_t bytes[SEQUENCE_BYTES];
        for (size_t i = 0; i < sizeof bytes; i++)
            bytes[i] = (uint8_t)random_next(&random);
        /* The first number chooses how many keys there are, so each sequence has its own range. */
        bytes[0] = (uint8_t)sequence;
        struct stream stream = {bytes, sizeof bytes};
        struct model *model = model_new((enum subject_kind)kind, traits, &stream);
        while (stream.left > 0)
            model_step(model, &stream);
        model_finish(model);
    }
}

START_TEST(plain_tables_follow_the_model)
{
    run_sequences(_i, 0);
}
END_TEST

START_TEST(owning_tables_follow_the_model)
{
    run_sequences(_i, OWNING);
}
END_TEST

START_TEST(sized_tables_with_an_entry_limit_follow_the_model)
{
    run_sequences(_i, SIZED | ENTRY_LIMITED);
}
END_TEST

START_TEST(owning_tables_with_a_byte_limit_follow_the_model)
{
    run_sequences(_i, OWNING | SIZED | BYTE_LIMITED);
}
END_TEST

START_TEST(limited_maps_and_sets_follow_the_model)
{
    run_sequences(_i, ENTRY_LIMITED);
    run_sequences(_i, BYTE_LIMITED);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, plain_tables_follow_the_model, 0, ALL_KINDS);
    tcase_add_loop_test(tests, limited_maps_and_sets_follow_the_model, MAPS, ALL_KINDS);
    tcase_add_loop_test(tests, owning_tables_follow_the_model, 0, SUBJECT_KINDS);
    tcase_add_loop_test(tests, sized_tables_with_an_entry_limit_follow_the_model, 0, SUBJECT_KINDS);
    tcase_add_loop_test(tests, owning_tables_with_a_byte_limit_follow_the_model, 0, SUBJECT_KINDS);
}
