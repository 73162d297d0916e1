#include "resources.h"

#include "suite.h"
#include "workers.h"

#include <errno.h>
#include <pthread.h>
#include <search.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* Under the lock. */
static struct usage used;
static struct {
    enum resource resources;
    uint64_t granted, refused;
} plan;
static void *ledger; /* a search tree of the blocks held */
static size_t ledger_length;

static bool isolating;

/* ---- Refusing ---- */

void refuse(enum resource resources, uint64_t granted, uint64_t refused)
{
    pthread_mutex_lock(&lock);
    plan.resources = resources;
    plan.granted = granted;
    plan.refused = refused;
    pthread_mutex_unlock(&lock);
}

void refuse_nothing(void)
{
    refuse(EVERYTHING, 0, 0);
}

static bool grant(enum resource resource)
{
    bool granted = true;
    pthread_mutex_lock(&lock);
    if ((plan.resources & resource) && plan.granted > 0) {
        plan.granted--;
    } else if ((plan.resources & resource) && plan.refused > 0) {
        plan.refused--;
        used.refusals++;
        granted = false;
        errno = ENOMEM;
    }
    pthread_mutex_unlock(&lock);
    return granted;
}

/* ---- The ledger ---- */

/* Blocks that overlap are equal, so any part of a block finds it. */
static int compare_blocks(const void *left, const void *right)
{
    const struct block *a = left, *b = right;
    if ((uintptr_t)a->start + a->bytes <= (uintptr_t)b->start)
        return -1;
    return (uintptr_t)b->start + b->bytes <= (uintptr_t)a->start;
}

static void ledger_add(void *start, size_t bytes)
{
    if (bytes == 0)
        return;
    struct block *block = malloc(sizeof *block);
    require(block);
    *block = (struct block){start, bytes};
    pthread_mutex_lock(&lock);
    struct block **node = tsearch(block, &ledger, compare_blocks);
    require(node && *node == block);
    used.bytes += bytes;
    ledger_length++;
    pthread_mutex_unlock(&lock);
}

/* Takes out the block that holds `address`. It is empty if there is none. */
static struct block ledger_take(void *address)
{
    struct block taken = {0};
    pthread_mutex_lock(&lock);
    struct block **node = tfind(&(struct block){address, 1}, &ledger, compare_blocks);
    if (node) {
        struct block *block = *node;
        taken = *block;
        tdelete(block, &ledger, compare_blocks);
        free(block);
        used.bytes -= taken.bytes;
        ledger_length--;
    }
    pthread_mutex_unlock(&lock);
    return taken;
}

struct usage usage(void)
{
    pthread_mutex_lock(&lock);
    const struct usage now = used;
    pthread_mutex_unlock(&lock);
    return now;
}

uint64_t settled_bytes(uint64_t expected)
{
    struct usage now;
    await((now = usage()).bytes == expected || now.threads == 0);
    return now.bytes;
}

/* Under the lock. twalk() passes no context. */
static struct block *next_copy;

static void copy_block(const void *node, VISIT visit, int depth)
{
    (void)depth;
    if (visit == postorder || visit == leaf)
        *next_copy++ = **(struct block *const *)node;
}

struct block *list_blocks(size_t *count)
{
    pthread_mutex_lock(&lock);
    *count = ledger_length;
    struct block *blocks = calloc(ledger_length, sizeof *blocks);
    require(blocks);
    next_copy = blocks;
    twalk(ledger, copy_block);
    pthread_mutex_unlock(&lock);
    return blocks;
}

void isolate_blocks(void)
{
    require(usage().bytes == 0);
    isolating = true;
}

struct block library_data(void)
{
    extern char library_data_start[], library_data_end[]; /* see library_data.ld */
    return (struct block){library_data_start,
                          (uintptr_t)library_data_end - (uintptr_t)library_data_start};
}

/* ---- What the library calls ---- */

static size_t whole_pages(size_t bytes)
{
    const size_t page = (size_t)getpagesize();
    return (bytes + page - 1) / page * page;
}

static void count_heap_call(void)
{
    pthread_mutex_lock(&lock);
    used.heap_calls++;
    pthread_mutex_unlock(&lock);
}

struct start {
    void *(*function)(void *);
    void *argument;
};

static void count_thread(unsigned change)
{
    pthread_mutex_lock(&lock);
    used.threads += change;
    pthread_mutex_unlock(&lock);
}

static void *counted_thread(void *argument)
{
    const struct start start = *(struct start *)argument;
    free(argument);
    void *result = start.function(start.argument);
    count_thread(-1U);
    return result;
}

/* The linker chooses these names, and only it refers to them.
 * NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
#pragma GCC diagnostic ignored "-Wmissing-prototypes"

void *__wrap_aligned_alloc(size_t alignment, size_t bytes)
{
    count_heap_call();
    if (!grant(MEMORY))
        return NULL;
    void *block;
    require(posix_memalign(&block, isolating ? whole_pages(1) : alignment,
                           isolating ? whole_pages(bytes) : bytes) == 0);
    /* So that nothing can get by on memory that happens to be zero. */
    memset(block, 0xa5, bytes);
    ledger_add(block, bytes);
    return block;
}

void *__wrap_malloc(size_t bytes)
{
    return __wrap_aligned_alloc(_Alignof(max_align_t), bytes);
}

void *__wrap_calloc(size_t count, size_t bytes)
{
    void *block = __wrap_malloc(count * bytes);
    return block ? memset(block, 0, count * bytes) : NULL;
}

char *__wrap_strdup(const char *text)
{
    const size_t bytes = strlen(text) + 1;
    char *copy = __wrap_malloc(bytes);
    return copy ? memcpy(copy, text, bytes) : NULL;
}

/* The block may be one that libc allocated for the library, which the ledger never saw. */
void __wrap_free(void *block)
{
    count_heap_call();
    ledger_take(block);
    free(block);
}

void *__wrap_realloc(void *old, size_t bytes)
{
    count_heap_call();
    if (!grant(MEMORY))
        return NULL;
    ledger_take(old);
    void *block = realloc(old, bytes);
    require(block);
    ledger_add(block, bytes);
    return block;
}

void *__wrap_reallocarray(void *old, size_t count, size_t bytes)
{
    return __wrap_realloc(old, count * bytes);
}

FILE *__wrap_open_memstream(char **text, size_t *length)
{
    return grant(MEMORY) ? open_memstream(text, length) : NULL;
}

__attribute__((format(printf, 2, 3))) int __wrap_asprintf(char **text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const int length = grant(MEMORY) ? vasprintf(text, format, arguments) : -1;
    va_end(arguments);
    if (length >= 0)
        ledger_add(*text, (size_t)length + 1);
    return length;
}

void *__wrap_mmap(void *hint, size_t bytes, int protection, int flags, int file, off_t offset)
{
    if (!grant(MEMORY))
        return MAP_FAILED;
    void *pages = mmap(hint, bytes, protection, flags, file, offset);
    require(pages != MAP_FAILED);
    ledger_add(pages, whole_pages(bytes));
    return pages;
}

/* With 64-bit file offsets, which meson asks for, glibc's header gives mmap() this name. */
__typeof__(__wrap_mmap) __wrap_mmap64 __attribute__((alias("__wrap_mmap")));

int __wrap_munmap(void *pages, size_t bytes)
{
    if (!grant(UNMAPPING))
        return -1;
    const struct block block = ledger_take(pages);
    const size_t before = (uintptr_t)pages - (uintptr_t)block.start;
    const size_t through = before + whole_pages(bytes);
    require(block.start && through <= block.bytes);
    ledger_add(block.start, before);
    ledger_add(block.start + through, block.bytes - through);
    return munmap(pages, bytes);
}

int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                          void *(*function)(void *), void *argument)
{
    if (!grant(THREADS))
        return EAGAIN;
    struct start *start = malloc(sizeof *start);
    require(start);
    *start = (struct start){function, argument};
    count_thread(1);
    require(pthread_create(thread, attributes, counted_thread, start) == 0);
    return 0;
}

/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

void *library_malloc(size_t bytes)
{
    return __wrap_malloc(bytes);
}

void library_free(void *block)
{
    __wrap_free(block);
}
