/* Ready-made `hash` and `equal` for TALLY_MAP. map.h includes this header.
 *
 * TALLY_MAP knows each pair by its names, and then stores no hash beside a key. Behind a wrapper or
 * another name they still work, but take 8 more bytes an entry.
 *
 * There is none for a struct of several fields, whose padding may hold anything. Hash its fields
 * with tally_hash_u64() and tally_hash_bytes(), and compare them one by one. */
#ifndef TALLY_MAP_KEYS_H
#define TALLY_MAP_KEYS_H

#include <tally/wrappers.h>

/* For any integer or enum of up to 64 bits. */
#define tally_map_hash_integer(key)                                                               \
    TALLY_MAP_REQUIRING(sizeof(key) <= 8 && TALLY_MAP_IS_INTEGER(key),                            \
                        "tally_map_hash_integer needs a key that is an integer of up to 64 bits", \
                        TALLY_MAP_NUMBER(key))
#define tally_map_equal_integer(a, b) ((a) == (b))

/* For a pointer to any object, by its address. What it points to is neither read nor copied. */
#define tally_map_hash_pointer(key) tally_map_address(key)
#define tally_map_equal_pointer(a, b) (tally_map_address(a) == tally_map_address(b))

/* For a byte array, as the only member of a struct, called `bytes`. Every byte of it counts.
 *
 *     struct uuid { uint8_t bytes[16]; }; */
#define tally_map_hash_bytes(key) \
    TALLY_MAP_OF_BYTES(key, tally_hash_bytes((key).bytes, sizeof(key)))
#define tally_map_equal_bytes(a, b) \
    TALLY_MAP_OF_BYTES(a, memcmp((a).bytes, (b).bytes, sizeof(a)) == 0)

/* ---- How they work. A program needs nothing from here on. ---- */

#ifdef __cplusplus
#define TALLY_MAP_ASSERT static_assert
#define TALLY_MAP_CLASS(key) __builtin_classify_type(decltype(key){})
#define TALLY_MAP_NUMBER(number) static_cast<uint64_t>(number)
#define TALLY_MAP_IS_ARRAY(member) !__is_same(decltype(member), decltype(+(member)))
#else
/* In C99, glibc makes _Static_assert a macro that drops the message. The gap stops it expanding. */
#define TALLY_MAP_GAP
#define TALLY_MAP_ASSERT(condition, message) \
    __extension__ _Static_assert TALLY_MAP_GAP(condition, message)
#define TALLY_MAP_CLASS(key) __builtin_classify_type(key)
#define TALLY_MAP_NUMBER(number) ((uint64_t)(number))
#define TALLY_MAP_IS_ARRAY(member) \
    !__builtin_types_compatible_p(__typeof__(member), __typeof__(&(member)[0]))
#endif

/* The compilers' classes 1 to 4 are integers, characters, enums and bool. */
#define TALLY_MAP_IS_INTEGER(key) (TALLY_MAP_CLASS(key) >= 1 && TALLY_MAP_CLASS(key) <= 4)

#define TALLY_MAP_REQUIRING(condition, message, result) \
    __extension__({                                     \
        TALLY_MAP_ASSERT(condition, message);           \
        result;                                         \
    })

#define TALLY_MAP_OF_BYTES(key, result)                                                            \
    TALLY_MAP_REQUIRING(                                                                           \
        sizeof(key).bytes == sizeof(key) && sizeof(key).bytes[0] == 1 &&                           \
            TALLY_MAP_IS_ARRAY((key).bytes),                                                       \
        "the ready-made functions for bytes need a struct whose only member is an array of bytes", \
        result)

static inline uint64_t tally_map_address(const volatile void *pointer)
{
    return TALLY_TYPED_CAST(uintptr_t, pointer);
}

#endif
