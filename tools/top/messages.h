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

/* Each complaint replaces the text of this one, and is not written, until a call with NULL. */
void complaints_divert(struct complaint *complaint);

/* Returns what an allocation returned, or ends the program if that is NULL. */
__attribute__((returns_nonnull)) void *allocated(void *memory);

/* Returns an array with room for one item more than its `count`, which may have fallen since the
 * last call. Start with NULL and 0. */
__attribute__((returns_nonnull)) void *with_room(void *items, size_t count, size_t item_bytes);

/* Takes the next character off *text, which is not at its end. Anything that a terminal would not
 * simply show comes back as a question mark. */
wchar_t next_printable(const char **text);

#endif
