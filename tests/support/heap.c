#include "heap.h"

#include <dlfcn.h>
#include <malloc.h>
#include <stdlib.h>

#ifdef __GLIBC__

static size_t libc_heap_bytes(void)
{
    const struct mallinfo2 info = mallinfo2();
    return info.uordblks + info.hblkhd;
}

void trim_heap(void)
{
    malloc_trim(0);
}

#else

/* musl keeps no count, so these four stand in front of its own and keep one. It builds calloc() and
 * the rest on them. */
static _Atomic size_t counted_bytes;

static void *counted(void *block)
{
    counted_bytes += malloc_usable_size(block);
    return block;
}

#define CALL_LIBC(function, ...)                                       \
    __extension__({                                                    \
        static __typeof__(function) *_Atomic next;                     \
        if (!next)                                                     \
            next = (__typeof__(&function))dlsym(RTLD_NEXT, #function); \
        next(__VA_ARGS__);                                             \
    })

void *malloc(size_t bytes)
{
    return counted(CALL_LIBC(malloc, bytes));
}

void *aligned_alloc(size_t alignment, size_t bytes)
{
    return counted(CALL_LIBC(aligned_alloc, alignment, bytes));
}

void *realloc(void *old, size_t bytes)
{
    const size_t old_bytes = malloc_usable_size(old);
    void *block = counted(CALL_LIBC(realloc, old, bytes));
    counted_bytes -= block ? old_bytes : 0;
    return block;
}

void free(void *block)
{
    counted_bytes -= malloc_usable_size(block);
    CALL_LIBC(free, block);
}

static size_t libc_heap_bytes(void)
{
    return counted_bytes;
}

/* musl gives pages back as they are freed. */
void trim_heap(void) {}

#endif

/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
__attribute__((weak)) size_t __sanitizer_get_current_allocated_bytes(void);

bool is_sanitized(void)
{
    return __sanitizer_get_current_allocated_bytes != NULL;
}

size_t heap_bytes(void)
{
    return is_sanitized() ? __sanitizer_get_current_allocated_bytes() : libc_heap_bytes();
}

void keep_to_one_arena(void)
{
#ifdef M_ARENA_MAX
    mallopt(M_ARENA_MAX, 1);
#endif
}
