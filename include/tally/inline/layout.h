/* The parts of a table and of a thread that an inlined call reads.
 *
 * The headers in this folder put the usual call on a key into the program's own code. A program
 * never uses them directly. The library is built from the same code, and docs/design.md explains it
 * and has a glossary. Read them in this order: layout.h, hash.h, head.h, attempt.h. */
#ifndef TALLY_INLINE_LAYOUT_H
#define TALLY_INLINE_LAYOUT_H

#include <tally/table.h>

/* Whatever is inlined becomes part of the program. So any change to what it reads, writes or
 * computes needs a new number here. A program that was built with another number then fails the
 * test in tally_gate(), and makes each call in the library instead. */
#define TALLY_LAYOUT 2

/* The library's own tests can park a thread at each step, and choose the hashes. */
#ifdef TALLY_SYNC_POINTS
#include TALLY_SYNC_POINTS
#else
#define TALLY_SYNC_POINT(point) ((void)0)
#endif

/* Without optimisation, the library's copy of a call is the faster one. MemorySanitizer would take
 * the slots that the library has filled for uninitialised. */
#if defined(TALLY_NO_INLINE) || defined(TALLY_IN_LIBRARY) || !defined(__OPTIMIZE__)
#define TALLY_CALLS_ARE_INLINED 0
#elif defined(__has_feature)
#define TALLY_CALLS_ARE_INLINED (!__has_feature(memory_sanitizer))
#else
#define TALLY_CALLS_ARE_INLINED 1
#endif

/* The checks that sanitizers add keep a task in memory, and the compiler then cannot drop the code
 * for other cases. A copy of it all at each call would take seconds to compile. So AddressSanitizer
 * gets ordinary functions. gcc does not say when UBSan is on, so without AddressSanitizer it is
 * told to leave this code alone. */
#ifdef __SANITIZE_ADDRESS__
#define TALLY_INLINE static inline __attribute__((unused))
#else
#define TALLY_INLINE static inline __attribute__((unused, always_inline, no_sanitize("undefined")))
#endif

#define TALLY_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define TALLY_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define TALLY_LOAD(address) __atomic_load_n(address, __ATOMIC_ACQUIRE)
#define TALLY_PUBLISH(address, value) __atomic_store_n(address, value, __ATOMIC_RELEASE)

/* These two enclose each header of this folder, which is C and so would trouble a C++ compiler. */
#ifdef __cplusplus
#define TALLY_INLINE_BEGIN                                                                \
    _Pragma("GCC diagnostic push") _Pragma("GCC diagnostic ignored \"-Wold-style-cast\"") \
        _Pragma("GCC diagnostic ignored \"-Wzero-as-null-pointer-constant\"")             \
            _Pragma("GCC diagnostic ignored \"-Wshadow\"")
#else
#define TALLY_INLINE_BEGIN \
    _Pragma("GCC diagnostic push") _Pragma("GCC diagnostic ignored \"-Wshadow\"")
#endif
#define TALLY_INLINE_END _Pragma("GCC diagnostic pop")

/* For a struct that is laid over memory which the library declares with a fuller type of its
 * own. */
#define TALLY_VIEW __attribute__((may_alias))

/* ---- A thread ---- */

enum { TALLY_MOST_VALUE_WORDS = 30, TALLY_MOST_KEY_WORDS = 9 };

/* The value that a thread is in the middle of writing to a slot: see tally_overwrite(). */
struct tally_draft {
    uint64_t *target; /* where it is going, or NULL */
    uint64_t words;
    uint64_t value[TALLY_MOST_VALUE_WORDS];
};

/* A thread's `id` while it runs an update function. No seat has this owner, so any call that the
 * function makes goes to the library, which refuses writes. */
#define TALLY_UPDATING UINT32_MAX

struct tally_thread {
    uint32_t id; /* the offset of its seat in a large directory; see tally_gate() */
    bool must_throttle;
    uint64_t *section;     /* liburcu's counter: the low half is how many are open */
    const uint64_t *epoch; /* what to store there to open the outermost */
    struct tally_draft *draft;

    /* For the walk that last copied entries from a table. */
    const tally_table *walked;
    uint64_t changes; /* advances when the copies may have become stale */
    bool has_written; /* one of the changes was a write to a key whose first word is `written` */
    uint64_t written;
};

/* With glibc this model makes an access one load, even from a library that dlopen() loads. */
#ifdef __GLIBC__
#define TALLY_THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))
#else
#define TALLY_THREAD_LOCAL __thread
#endif

/* Two copies of the library in one process must each keep to their own variable. */
#ifdef TALLY_IN_LIBRARY
extern __attribute__((visibility("protected"))) TALLY_THREAD_LOCAL struct tally_thread tally_thread;
#else
extern __attribute__((visibility("default"))) TALLY_THREAD_LOCAL struct tally_thread tally_thread;
#endif

/* ---- A thread's counters in one table ---- */

/* Each call on a key adds 1 to exactly one outcome. Those that make up the number of entries come
 * first, so that summing them does not disturb the cache line that lookups write. */
enum tally_counter {
    TALLY_COUNT_ADD_ADDED,
    TALLY_COUNT_PUT_ADDED,
    TALLY_COUNT_UPDATE_ADDED,
    TALLY_COUNT_REMOVE_REMOVED,
    TALLY_COUNT_UPDATE_REMOVED,
    TALLY_COUNT_BULK_REMOVED,  /* not an outcome: entries that clear, remove_if or move took out */
    TALLY_COUNT_LITERAL_BYTES, /* not an outcome: of records and sized values; it may wrap */
    TALLY_COUNT_RECORDS,       /* not an outcome: entries that have a record; it may wrap too */
    TALLY_COUNT_GET_HIT_HEAD,
    TALLY_COUNT_GET_HIT_OVERFLOW,
    TALLY_COUNT_GET_MISSED,
    TALLY_COUNT_ADD_PRESENT,
    TALLY_COUNT_PUT_REPLACED,
    TALLY_COUNT_REMOVE_ABSENT,
    TALLY_COUNT_UPDATE_REPLACED,
    TALLY_COUNT_UPDATE_PRESENT,
    TALLY_COUNT_UPDATE_ABSENT,
    TALLY_COUNT_ADD_FAILED,
    TALLY_COUNT_PUT_FAILED,
    TALLY_COUNT_UPDATE_FAILED,
    TALLY_COUNTERS
};

struct TALLY_VIEW tally_stripe {
    uint64_t counts[TALLY_COUNTERS];
    int16_t skips; /* adds and removes left until the library samples one */
};

/* Each table has a directory of seats, indexed by thread, and a seat points to that thread's
 * counters. Its `owner` packs the thread's id, the table's kind, TALLY_LAYOUT and these three
 * flags, so that one comparison checks them all. */
enum {
    TALLY_SEAT_OWNING = 1,  /* a value that leaves the table must be released */
    TALLY_SEAT_SIZED = 2,   /* it has a `size` function */
    TALLY_SEAT_LIMITED = 4, /* it has a limit, so only the general path adds and removes */
    TALLY_SEAT_KIND_SHIFT = 20,
    TALLY_SEAT_LAYOUT_SHIFT = 24
};

struct TALLY_VIEW tally_seat {
    uint32_t owner, unused;
    struct tally_stripe *stripe;
};

/* Its seats follow it in memory. */
struct TALLY_VIEW tally_directory {
    uint32_t mask, unused[11];
};

/* ---- A table ---- */

enum { TALLY_HEAD_SLOTS = 12, TALLY_ALL_SLOTS = 0xfff };

/* The lengths, in 64-bit words, of a slot and of the key with which it begins. The rest is the
 * value. The key's first word depends on the whole key, and is all that is hashed. */
struct tally_shape {
    unsigned key_words, words;
};

/* A tag for each slot, which is 0 if the slot is free, and the state of the head's whole chain. */
struct TALLY_VIEW tally_head {
    uint64_t low_tags;
    uint32_t high_tags;
    uint32_t state;
};

/* The bits of a state. It is 0 once a resize has moved the chain, so that the pages of an old array
 * can be released at once: they read as zeros. */
enum {
    TALLY_FILTER = 0xf, /* hashes fall in four classes: which of them have overflowed the head */
    TALLY_LOCKED = 0x10,
    TALLY_LIVE = 0x20,    /* clear only in a moved chain, and while a value is being rewritten */
    TALLY_AWAITED = 0x40, /* a sleeping writer is next in line for the lock */
    TALLY_VERSION = 0x80  /* the lowest of its 25 bits */
};

/* Its heads follow it in memory. */
struct TALLY_VIEW tally_array {
    uint64_t size;
    uint64_t *slots;
    const uint32_t *next; /* the number of each head's first overflow bucket */
    uint64_t unused[21];
};

struct TALLY_VIEW tally_front {
    struct tally_array *array;
    uint64_t seed;
    uint32_t unused[3];
    uint32_t sweeps; /* calls of remove_if that are running */
    const struct tally_directory *directory;
};

/* A call reads these fields before it has checked the layout number, so they must stay where they
 * are in every later layout: tally_thread.id, a table's `seed` and `directory`, the directory's
 * `mask`, and a seat's `owner`. */

#endif
