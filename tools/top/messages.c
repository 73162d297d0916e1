#include "messages.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wctype.h>

/* These count as printable, but make a terminal show the rest of the line backwards. */
static bool sets_direction(wchar_t character)
{
    return (character >= 0x202a && character <= 0x202e) ||
           (character >= 0x2066 && character <= 0x2069);
}

wchar_t next_printable(const char **text)
{
    wchar_t character = 0;
    const size_t length = mbrtowc(&character, *text, strnlen(*text, MB_LEN_MAX), &(mbstate_t){0});
    const bool valid = length <= MB_LEN_MAX;
    *text += valid ? length : 1;
    return valid && iswprint((wint_t)character) && !sets_direction(character) ? character : L'?';
}

static struct complaint *diversion;

void complaints_divert(struct complaint *complaint)
{
    diversion = complaint;
}

bool complain(const char *format, ...)
{
    char line[2 * PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    /* NOLINTNEXTLINE(clang-analyzer-valist.Uninitialized): a false alarm */
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    if (diversion) {
        snprintf(diversion->text, sizeof diversion->text, "%.*s", (int)sizeof diversion->text - 1,
                 line);
        for (char *end = diversion->text; (end = strchr(end, '\n'));)
            *end = '?';
        return false;
    }
    fputs("tally-top: ", stderr);
    for (const char *rest = line; *rest;)
        fprintf(stderr, "%lc", (wint_t)next_printable(&rest));
    fputc('\n', stderr);
    return false;
}

void *allocated(void *memory)
{
    if (!memory) {
        complaints_divert(NULL);
        complain("out of memory: name fewer processes, or raise the limit");
        exit(EXIT_FAILURE);
    }
    return memory;
}

/* The room doubles whenever the count reaches a power of two. */
void *with_room(void *items, size_t count, size_t item_bytes)
{
    const bool full = (count & (count - 1)) == 0;
    return allocated(full ? reallocarray(items, count == 0 ? 1 : 2 * count, item_bytes) : items);
}
