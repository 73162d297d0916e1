/* A fuzzer has no Check runner to report to, so this takes the place of Check's own function. The
 * abort makes libFuzzer save the input. It writes to stdout, since fuzz.sh shuts off stderr. */
#include <check.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void _ck_assert_failed(const char *file, int line, const char *expr, const char *msg, ...)
{
    printf("%s:%d: %s: ", file, line, expr);
    va_list arguments;
    va_start(arguments, msg);
    if (msg)
        vprintf(msg, arguments); /* NOLINT(clang-analyzer-valist.Uninitialized) */
    va_end(arguments);
    putchar('\n');
    fflush(stdout);
    abort();
}
