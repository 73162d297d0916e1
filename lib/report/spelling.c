/* Not every variable that starts with TALLY_ is a mistake: it may belong to the program. */
#include "report/spelling.h"

#include "base/compiler.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#define PREFIX "TALLY_"

enum { LONGEST_NAME = 48, MOST_EDITS = 3, PREFIX_LENGTH = sizeof PREFIX - 1 };

/* The Levenshtein distance, without regard to the case of `typed`. */
static uint64_t edits_between(const char *typed, const char *name)
{
    const size_t length = strlen(typed);
    uint64_t row[LONGEST_NAME + 1];
    for (size_t i = 0; i <= length; i++)
        row[i] = i;
    for (; *name; name++) {
        uint64_t diagonal = row[0]++;
        for (size_t i = 1; i <= length; i++) {
            const uint64_t changed = diagonal + (toupper((unsigned char)typed[i - 1]) != *name);
            diagonal = row[i];
            row[i] = min_u64(changed, 1 + min_u64(row[i], row[i - 1]));
        }
    }
    return row[length];
}

/* Such as TALLY_REPORT_PATH or TALLY_FILE, for TALLY_REPORT_FILE. */
static bool shares_a_word(const char *typed, const char *name)
{
    if (strncasecmp(typed, PREFIX, PREFIX_LENGTH) != 0)
        return false;
    const char *rest = strchr(name + PREFIX_LENGTH, '_');
    return strncasecmp(typed, name, (size_t)(rest - name)) == 0 ||
           strcasecmp(typed + PREFIX_LENGTH, rest + 1) == 0;
}

/* NULL if it resembles none. */
static const char *name_meant(const char *typed, const char *const *names, size_t count)
{
    const char *meant = NULL;
    uint64_t fewest = UINT64_MAX;
    for (size_t i = 0; i < count; i++) {
        const uint64_t edits = edits_between(typed, names[i]);
        if (edits < fewest && (edits <= MOST_EDITS || shares_a_word(typed, names[i]))) {
            meant = names[i];
            fewest = edits;
        }
    }
    return meant;
}

bool tally_mention_misspellings(const char *const *names, size_t count)
{
    bool any = false;
    for (char **entry = environ; entry && *entry; entry++) {
        char typed[LONGEST_NAME + 1] = "";
        const size_t length = strcspn(*entry, "=");
        if (length > LONGEST_NAME || toupper((unsigned char)(*entry)[strspn(*entry, " ")]) != 'T')
            continue;
        memcpy(typed, *entry, length);
        const char *meant = name_meant(typed, names, count);
        if (meant && strcmp(typed, meant) != 0 && secure_getenv(typed)) {
            fprintf(stderr, "tally: ignoring the variable \"%s\": did you mean %s?\n", typed,
                    meant);
            any = true;
        }
    }
    return any;
}
