/* The value of one environment variable, as people type it. Letter case, and white space around it,
 * do not matter. Numbers count on the C locale. */
#ifndef TALLY_LIB_REPORT_SETTING_H
#define TALLY_LIB_REPORT_SETTING_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>

struct setting {
    const char *name;
    char text[PATH_MAX];
};

/* False if the variable is unset or blank, or if the program is setuid. */
bool tally_setting_read(struct setting *setting, const char *name);

/* Says on stderr that the value is ignored, and what would be accepted. */
void tally_setting_refuse(const struct setting *setting, const char *accepted);

struct choice {
    const char *word; /* NULL ends a list */
    int value;
};

/* -1 if the word is none of them. */
int tally_choose(const char *word, const struct choice *choices);
int tally_choose_part(const char *word, size_t length, const struct choice *choices);

/* 1 for yes, 0 for no, and -1 for anything else. */
int tally_to_answer(const char *text);

/* Each gives NAN unless it understands all of the text. */
double tally_to_number(const char *text);
double tally_to_seconds(const char *text); /* "15", "100ms", "10 sec", "1m30s" */

#endif
