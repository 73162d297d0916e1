/* Stands between the library and the system, to count what it takes and to refuse it.
 *
 * meson.build links a copy of the library whose calls to malloc(), mmap(), pthread_create() and
 * their kin come here. The test's own calls, and Check's, do not. */
#ifndef TALLY_TESTS_RESOURCES_H
#define TALLY_TESTS_RESOURCES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum resource { MEMORY = 1, THREADS = 2, EVERYTHING = MEMORY | THREADS, UNMAPPING = 4 };

#define FOR_EVER UINT64_MAX

/* Grants the next `granted` requests for these resources, and refuses the `refused` after them. */
void refuse(enum resource resources, uint64_t granted, uint64_t refused);
void refuse_nothing(void);

struct usage {
    uint64_t bytes; /* held now, as asked for */
    uint64_t refusals;
    uint64_t heap_calls; /* to the malloc family, free() included */
    unsigned threads;    /* running now */
};

struct usage usage(void);

/* What the library holds, once that is `expected` or it has no thread left that could free more. */
uint64_t settled_bytes(uint64_t expected);

/* The library's malloc() and free(), for a dependency that allocates on its behalf. */
void *library_malloc(size_t bytes);
void library_free(void *block);

struct block {
    char *start;
    size_t bytes;
};

/* From now on no two blocks share a page. Call it before the library has allocated any. */
void isolate_blocks(void);

/* Every block that the library holds, in an array for the caller to free. */
struct block *list_blocks(size_t *count);

/* The library's writable variables, on pages of their own. */
struct block library_data(void);

#endif
