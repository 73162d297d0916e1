/* Looking for things in reports. */
#ifndef TALLY_TESTS_TEXT_H
#define TALLY_TESTS_TEXT_H

#include <check.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define assert_contains(text, part) \
    ck_assert_msg(strstr(text, part), "no '%s' in:\n%.3000s", part, text)
#define assert_lacks(text, part) ck_assert_msg(!strstr(text, part), "'%s' in:\n%.3000s", part, text)

/* The value of the Prometheus series that is spelled just so, or -1. */
static inline double metric_in(const char *report, const char *series)
{
    char start[256];
    const int length = snprintf(start, sizeof start, "\n%s ", series);
    const char *line = strstr(report, start);
    return line ? strtod(line + length, NULL) : -1;
}

#endif
