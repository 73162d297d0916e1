/* What tally-top says when it cannot do its job. */
#ifndef TALLY_TOP_MESSAGES_H
#define TALLY_TOP_MESSAGES_H

#include <stdbool.h>
#include <stddef.h>
#include <wchar.h>

/* Writes one line to stderr, whatever bytes the arguments hold. Returns false. */
__attribute__((format(printf, 1, 2))) bool complain(const char *format, ...);

struct complaint {
    char text[256];
};

/* From now on, complain() stores its message in *complaint, replacing the last, instead of writing
 * it to stderr. NULL restores stderr. */
void complaints_divert(struct complaint *complaint);

/* Returns `memory`, the result of an allocation, or ends the program if it is NULL. */
__attribute__((returns_nonnull)) void *allocated(void *memory);

/* Returns `items`, reallocated if necessary to have room for `count` + 1 items. `count` may have
 * fallen since the last call. Start with NULL and 0. */
__attribute__((returns_nonnull)) void *with_room(void *items, size_t count, size_t item_bytes);

/* Returns the next character of *text, which must not be empty, and advances *text past it. Control
 * characters, invalid bytes and changes of text direction come back as a question mark. */
wchar_t next_printable(const char **text);

#endif
