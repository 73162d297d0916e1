#include "report/setting.h"

#include "base/compiler.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define WHITE_SPACE " \t\r\n"

static void set_trimmed(struct setting *setting, const char *value)
{
    value += strspn(value, WHITE_SPACE);
    size_t length = strnlen(value, sizeof setting->text - 1);
    while (length > 0 && strchr(WHITE_SPACE, value[length - 1]))
        length--;
    memmove(setting->text, value, length);
    setting->text[length] = '\0';
}

/* A shell would have taken the quotes off. Some files of variables pass them on. */
static void unquote(struct setting *setting)
{
    char *text = setting->text;
    const size_t length = strlen(text);
    if (length < 2 || !strchr("\"'", text[0]) || text[length - 1] != text[0])
        return;
    fprintf(stderr, "tally: ignoring the quotes in the value of %s\n", setting->name);
    text[length - 1] = '\0';
    set_trimmed(setting, text + 1);
}

bool tally_setting_read(struct setting *setting, const char *name)
{
    const char *value = secure_getenv(name);
    setting->name = name;
    set_trimmed(setting, value ? value : "");
    unquote(setting);
    return *setting->text != '\0';
}

void tally_setting_refuse(const struct setting *setting, const char *accepted)
{
    const size_t first_line = strcspn(setting->text, "\r\n");
    fprintf(stderr, "tally: ignoring %s=%.*s: it takes %s\n", setting->name,
            (int)min_u64(first_line, 80), setting->text, accepted);
}

int tally_choose_part(const char *word, size_t length, const struct choice *choices)
{
    for (; choices->word; choices++) {
        if (strlen(choices->word) == length && strncasecmp(word, choices->word, length) == 0)
            return choices->value;
    }
    return -1;
}

int tally_choose(const char *word, const struct choice *choices)
{
    return tally_choose_part(word, strlen(word), choices);
}

int tally_to_answer(const char *text)
{
    static const struct choice answers[] = {
        {"1", 1},  {"y", 1},     {"yes", 1}, {"true", 1}, {"on", 1},    {"0", 0}, {"n", 0},
        {"no", 0}, {"false", 0}, {"off", 0}, {"none", 0}, {"never", 0}, {0}};
    return tally_choose(text, answers);
}

double tally_to_number(const char *text)
{
    char *end;
    const double number = strtod(text, &end);
    return end != text && !*end ? number : NAN;
}

double tally_to_seconds(const char *text)
{
    enum { MS = 1, S = 1000, M = 60 * S, H = 60 * M };
    static const struct choice units[] = {{"ms", MS},
                                          {"msec", MS},
                                          {"msecs", MS},
                                          {"millisecond", MS},
                                          {"milliseconds", MS},
                                          {"s", S},
                                          {"sec", S},
                                          {"secs", S},
                                          {"second", S},
                                          {"seconds", S},
                                          {"m", M},
                                          {"min", M},
                                          {"mins", M},
                                          {"minute", M},
                                          {"minutes", M},
                                          {"h", H},
                                          {"hr", H},
                                          {"hrs", H},
                                          {"hour", H},
                                          {"hours", H},
                                          {"d", 24 * H},
                                          {"day", 24 * H},
                                          {"days", 24 * H},
                                          {0}};
    const double bare = tally_to_number(text);
    if (!isnan(bare))
        return bare;
    double milliseconds = 0;
    do {
        char *unit;
        const double number = strtod(text, &unit);
        if (unit == text || number < 0)
            return NAN;
        unit += strspn(unit, " ");
        for (text = unit; isalpha((unsigned char)*text);)
            text++;
        const int each = tally_choose_part(unit, (size_t)(text - unit), units);
        milliseconds += each > 0 ? number * each : NAN;
    } while (*text);
    return milliseconds / (double)S;
}
