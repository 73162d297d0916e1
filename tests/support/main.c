#include "suite.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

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

void forgo_sampling(void)
{
    setenv("TALLY_SAMPLE_RATE", "0", 1);
}

#ifndef __GLIBC__
/* musl has the kernel release a lock of its own as each thread ends. Version 1.2.3 forgets to ask
 * again after fork(), so a child whose first thread calls pthread_exit() hangs, tally or no tally.
 */
static int *thread_list_lock;

static void ask_for_release_again(void)
{
    syscall(SYS_set_tid_address, thread_list_lock);
}

__attribute__((constructor)) static void repair_fork(void)
{
    if (prctl(PR_GET_TID_ADDRESS, &thread_list_lock) == 0)
        pthread_atfork(NULL, NULL, ask_for_release_again);
}
#endif

int main(void)
{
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
