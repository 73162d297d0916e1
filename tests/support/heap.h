/* What malloc holds, whether it is glibc's, musl's or a sanitizer's. */
#ifndef TALLY_TESTS_HEAP_H
#define TALLY_TESTS_HEAP_H

#include <stdbool.h>
#include <stddef.h>

/* Bytes that malloc has handed out and not had back. Large arrays are mapped, and not among them.
 */
size_t heap_bytes(void);

/* Has malloc give the kernel back the free pages that it was keeping. */
void trim_heap(void);

/* glibc reads system settings before it makes a second arena. */
void keep_to_one_arena(void);

/* Sanitizers keep freed memory and a shadow of the rest, so resident bytes then say little. */
bool is_sanitized(void);

#endif
