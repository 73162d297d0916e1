#include "suite.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* Long enough that only a hang reaches it, even under an emulator. */
enum { HANG_SECONDS = 240 };

static uint64_t setting(const char *name, uint64_t otherwise)
{
    const char *text = getenv(name);
    if (!text || !*text)
        return otherwise;
    char *end;
    const uint64_t number = strtoull(text, &end, 0);
    if (*end != '\0') {
        (void)fprintf(stderr, "%s must be a whole number, not '%s'\n", name, text);
        exit(EXIT_FAILURE);
    }
    return number;
}

uint64_t test_seed(void)
{
    return setting("TALLY_TEST_SEED", 1);
}

unsigned test_seconds(void)
{
    return (unsigned)setting("TALLY_TEST_SECONDS", 0);
}

int main(void)
{
    /* A sampled table is larger and allocates more, and which tables are sampled is chance. The
     * tests that want samples call tally_set_sample_rate(), which overrides this. */
    setenv("TALLY_SAMPLE_RATE", "0", 1);

    const uint64_t seed = test_seed();
    TCase *tests = tcase_create("all");
    tcase_set_timeout(tests, HANG_SECONDS + test_seconds());
    add_tests(tests);
    Suite *suite = suite_create(program_invocation_short_name);
    suite_add_tcase(suite, tests);

    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    const int failed = srunner_ntests_failed(runner);
    const int run = srunner_ntests_run(runner);
    srunner_free(runner);
    if (failed > 0)
        printf("Repeat with TALLY_TEST_SEED=%" PRIu64 "\n", seed);
    return failed == 0 && run > 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
