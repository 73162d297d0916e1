/* Linked with its own copy of stats/, compiled as it is when jansson and protobuf-c are missing. */
#include "suite.h"

#include <tally/tally.h>

START_TEST(formats_left_out_say_so_and_write_nothing)
{
    FILE *file = tmpfile();
    ck_assert_int_eq(tally_report(NULL, TALLY_JSON, file), TALLY_UNSUPPORTED);
    ck_assert_int_eq(tally_report(NULL, TALLY_PPROF, file), TALLY_UNSUPPORTED);
    ck_assert_int_eq(ftell(file), 0);
    ck_assert_int_eq(tally_report(NULL, TALLY_TEXT, file), TALLY_OK);
    ck_assert_int_eq(tally_report(NULL, TALLY_PROMETHEUS, file), TALLY_OK);
    ck_assert_int_gt(ftell(file), 0);
    fclose(file);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, formats_left_out_say_so_and_write_nothing);
}
