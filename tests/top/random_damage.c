/* The fuzzer's work without its guidance, so that it runs in every build. */
#include "damage.h"
#include "suite.h"

#include <string.h>

START_TEST(reports_stay_well_formed_and_admit_their_gaps)
{
    enum { ROUNDS = 200 };
    ck_assert_uint_le(damage_prepare(), UINT16_MAX);
    ck_assert_uint_eq(damage_and_read(NULL, 0), 0);
    uint64_t state = test_seed();
    unsigned rounds_with_gaps = 0;
    for (unsigned round = 0; round < ROUNDS; round++) {
        struct wound wounds[MOST_WOUNDS];
        for (size_t i = 0; i < MOST_WOUNDS; i++)
            memcpy(&wounds[i], &(uint64_t){random_next(&state)}, sizeof *wounds);
        rounds_with_gaps += damage_and_read(wounds, 1 + round % MOST_WOUNDS) > 0;
    }
    ck_assert_uint_gt(rounds_with_gaps, 0);
}
END_TEST

/* UBSan objects if the reader adds to such an address as a pointer. */
START_TEST(a_table_is_reported_though_its_chains_lie_at_an_address_that_wraps)
{
    struct wound pair[2];
    damage_prepare();
    damage_array_pointers(pair);
    ck_assert_uint_eq(damage_and_read(pair, 2), 0);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_table_is_reported_though_its_chains_lie_at_an_address_that_wraps);
    tcase_add_test(tests, reports_stay_well_formed_and_admit_their_gaps);
}
