/* What TALLY_TYPED and TALLY_MAP are both made of. A program needs nothing from here but
 * tally_typed_new(), and gets that from typed.h. */
#ifndef TALLY_WRAPPERS_H
#define TALLY_WRAPPERS_H

#include <tally/tally.h>

/* A new PREFIX_table, or NULL and errno as for tally_new_at(). The options may be NULL. Their five
 * functions come from the declaration, so setting one here is EINVAL. */
#define tally_typed_new(prefix, ...) prefix##_new_at((__VA_ARGS__), TALLY_CALLER)

#ifdef __cplusplus
#define TALLY_TYPED_CAST(type, pointer) reinterpret_cast<type>(pointer)
#define TALLY_TYPED_NULL nullptr
#define TALLY_TYPED_STRICT
#else
#define TALLY_TYPED_CAST(type, pointer) ((type)(pointer))
#define TALLY_TYPED_NULL NULL
/* Before GCC 14, a function of the wrong type in the declaration would be only a warning. */
#define TALLY_TYPED_STRICT                                           \
    _Pragma("GCC diagnostic error \"-Wincompatible-pointer-types\"") \
        _Pragma("GCC diagnostic error \"-Wint-conversion\"")         \
            _Pragma("GCC diagnostic error \"-Wimplicit-function-declaration\"")
#endif

/* These hold within the declaration only. The program may well have a global called `table`. */
#define TALLY_TYPED_BEGIN \
    _Pragma("GCC diagnostic push") _Pragma("GCC diagnostic ignored \"-Wshadow\"") TALLY_TYPED_STRICT
#define TALLY_TYPED_END _Pragma("GCC diagnostic pop")

#define TALLY_TYPED_FN static inline __attribute__((unused))

/* NOLINTBEGIN(bugprone-macro-parentheses): the argument is part of names. */
#define TALLY_TYPED_WHOLE_TABLE(P)                                           \
    TALLY_TYPED_FN tally_table *P##_base(P##_table *table)                   \
    {                                                                        \
        return TALLY_TYPED_CAST(tally_table *, table);                       \
    }                                                                        \
    TALLY_TYPED_FN const tally_table *P##_const_base(const P##_table *table) \
    {                                                                        \
        return TALLY_TYPED_CAST(const tally_table *, table);                 \
    }                                                                        \
    TALLY_TYPED_FN void P##_free(P##_table *table)                           \
    {                                                                        \
        tally_free(P##_base(table));                                         \
    }                                                                        \
    TALLY_TYPED_FN size_t P##_count(const P##_table *table)                  \
    {                                                                        \
        return tally_count(P##_const_base(table));                           \
    }                                                                        \
    TALLY_TYPED_FN void P##_clear(P##_table *table)                          \
    {                                                                        \
        tally_clear(P##_base(table));                                        \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

#endif
