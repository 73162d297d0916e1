/* What the program's sanitizer, if it has one, cannot see for itself. The references are weak, so
 * one build of the library serves programs with and without. */
#ifndef TALLY_LIB_BASE_SANITIZERS_H
#define TALLY_LIB_BASE_SANITIZERS_H

#include "base/compiler.h"

#include <stdbool.h>
#include <stddef.h>

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
#define SANITIZER_HOOK __attribute__((weak, visibility("default")))
SANITIZER_HOOK void __tsan_acquire(const void *address);
SANITIZER_HOOK void __tsan_release(const void *address);
SANITIZER_HOOK void __asan_poison_memory_region(const volatile void *begin, size_t size);
SANITIZER_HOOK void __asan_unpoison_memory_region(const volatile void *begin, size_t size);
SANITIZER_HOOK void __lsan_register_root_region(const void *begin, size_t size);
SANITIZER_HOOK void __lsan_unregister_root_region(const void *begin, size_t size);
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

/* Whether the library itself is compiled with ThreadSanitizer. */
#if defined(__SANITIZE_THREAD__)
#define INSTRUMENTED true
#elif defined(__has_feature)
#define INSTRUMENTED __has_feature(thread_sanitizer)
#else
#define INSTRUMENTED false
#endif

static inline bool race_checker_is_present(void)
{
    return __tsan_acquire != NULL;
}

/* Whether the program has ThreadSanitizer and the library does not, so its atomics go unseen. */
static inline bool race_checker_is_blind(void)
{
    return !INSTRUMENTED && UNLIKELY(__tsan_acquire);
}

/* A release and an acquire on `address` that stand in for those unseen atomics. An instrumented
 * library leaves them out, so that its own tests check the real ordering. */
static inline void race_checker_publish(const void *address)
{
    if (race_checker_is_blind() && __tsan_release)
        __tsan_release(address);
}

static inline void race_checker_observe(const void *address)
{
    if (race_checker_is_blind())
        __tsan_acquire(address);
}

/* For AddressSanitizer: memory that the library has not handed out, or has taken back. */
static inline void address_checker_forbid(const void *memory, size_t bytes)
{
    if (UNLIKELY(__asan_poison_memory_region))
        __asan_poison_memory_region(memory, bytes);
}

static inline void address_checker_allow(const void *memory, size_t bytes)
{
    if (UNLIKELY(__asan_unpoison_memory_region))
        __asan_unpoison_memory_region(memory, bytes);
}

/* LeakSanitizer ignores mappings, and would report whatever only a large table points to. */
static inline void leak_checker_scan(const void *pages, size_t bytes)
{
    if (__lsan_register_root_region)
        __lsan_register_root_region(pages, bytes);
}

static inline void leak_checker_forget(const void *pages, size_t bytes)
{
    if (__lsan_unregister_root_region)
        __lsan_unregister_root_region(pages, bytes);
}

#endif
