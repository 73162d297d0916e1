/* What all kinds of table share. tally.h lists the promises that every call keeps. */
#ifndef TALLY_TABLE_H
#define TALLY_TABLE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <tally/api.h>

#define TALLY_MAX_CAPACITY (UINT64_C(1) << 34)   /* entries */
#define TALLY_MAX_KEY_LENGTH (UINT32_C(1) << 30) /* bytes in a string key */
#define TALLY_MAX_NAME_LENGTH 1024               /* bytes in a name, without its NUL */

typedef struct tally_table tally_table;

/* Failures are negative, so `status < 0` tests for any of them. */
typedef enum tally_status {
    TALLY_OK = 0,
    TALLY_EXISTS = 1, /* the key was present */
    TALLY_BUSY = 2,   /* a resize is running, so the bucket summary is not fresh */
    TALLY_MORE = 3,   /* the scan has further to go */
    TALLY_NO_MEMORY = -1,
    TALLY_INVALID = -2,     /* an argument is out of range, or belongs to another table */
    TALLY_FULL = -3,        /* the table is at its max_entries or max_bytes */
    TALLY_UNSUPPORTED = -4, /* left out of this build, or needs a thread that is not allowed */
    TALLY_IO_ERROR = -5,    /* a write failed, and errno says why */
    TALLY_TOO_BIG = -6      /* this entry would not fit under max_bytes even in an empty table */
} tally_status;

/* A constant phrase for any status, such as "out of memory". Never NULL. */
TALLY_API const char *tally_status_message(tally_status status);

/* The version of the library that is loaded, such as "0.3.0". */
TALLY_API const char *tally_version(void);

/* ---- Making a table ---- */

/* Equal keys must give equal hashes. Any bits may vary: the table mixes them. */
typedef uint64_t tally_hash_fn(const void *key, void *context);
/* Whether `object` has this key. Runs only when all 64 bits of the hash agree. */
typedef bool tally_match_fn(const void *object, const void *key, void *context);
typedef void tally_release_fn(void *object, void *context);
typedef bool tally_acquire_fn(void *object, void *context);
typedef size_t tally_size_fn(const void *object, void *context);

/* A release function for objects from malloc(). */
TALLY_API void tally_release_with_free(void *object, void *context);

/* Zero in a field, or NULL for the whole, means the default. The functions run with no lock held,
 * on several threads at once. In an integer or string table their `object` is the value, read as a
 * pointer. */
typedef struct tally_options {
    /* Copied, and shown in reports. A named table is always tracked. */
    const char *name;
    /* Entries held without a resize. The table never shrinks below it. */
    size_t capacity;
    /* Fixes the hashing, for tests. Whoever knows it can choose keys that collide. */
    uint64_t seed;

    /* A write that would pass either limit returns TALLY_FULL, or TALLY_TOO_BIG if no amount of
     * evicting could make room. max_bytes bounds the `bytes` of tally_statistics. A table that
     * needs more buckets and cannot afford them is full too, so its chains stay short. Writers to a
     * limited table share one count, which slows them, and calls in progress may hold places in it:
     * a remove until it returns, and an update of an absent key while its function runs. */
    size_t max_entries;
    size_t max_bytes;

    /* For object tables. Without `hash`, only the _hashed calls work. */
    tally_hash_fn *hash;
    tally_match_fn *match;

    /* Makes the table own what is stored in it. Runs exactly once for each successful insertion,
     * after the object has been removed, replaced, cleared or freed with its table and every read
     * section that could see it has ended. It runs on a helper thread or in tally_barrier(), never
     * inside a write unless there is no helper: see tally_set_helper_thread() and tally_defer(). It
     * may run after tally_free() has returned, and may make any call but tally_barrier(). */
    tally_release_fn *release;
    /* For the _acquire calls: takes a reference unless the count is zero, and says if it did. */
    tally_acquire_fn *acquire;
    /* The bytes that an object owns, for reports and max_bytes. Asked as the object enters and as
     * it leaves, and must give the same answer both times. */
    tally_size_fn *size;
    /* Passed to the five functions above. It must outlive the last release: call tally_barrier()
     * before destroying anything that a release uses, at exit too. */
    void *context;
} tally_options;

typedef enum tally_kind { TALLY_U64, TALLY_STR, TALLY_OBJ, TALLY_MAP_KIND } tally_kind;

/* What tally_u64_new(), tally_str_new() and tally_obj_new() expand to. The size lets a program run
 * with a later library whose options have more fields. Reports show `function`, `file` and `line`
 * as the table's origin; the two strings may be NULL and must outlive the table.
 *
 * Returns NULL and sets errno to ENOMEM, or to EINVAL for a capacity or name past its maximum, a
 * table that does not fit in its max_bytes, `hash` and `match` that do not suit the kind, or an
 * option that this version of the library does not know. */
TALLY_API tally_table *tally_new_at(tally_kind kind, const tally_options *options,
                                    size_t options_size, const char *function, const char *file,
                                    int line);

/* Frees the table and releases what it owns. It must be the last call on the table, with no other
 * still running. Accepts NULL, and may be called in a read section or a release function. The
 * entries of a table with a release function join the calling thread's backlog, as with
 * tally_defer(), so the call may pause until they have been released. So does whatever any table
 * still has waiting, such as removed long keys. */
TALLY_API void tally_free(tally_table *table);

/* ---- The table as a whole ---- */

/* The number of entries. While writers run it is close, but may match no single instant. It is
 * never above max_entries, unless tally_limit() has lowered that. */
TALLY_API size_t tally_count(const tally_table *table);

/* Removes every entry that is present throughout the call. Safe beside other calls, not atomic. */
TALLY_API void tally_clear(tally_table *table);

/* Replaces the `capacity` option, growing the table now if it must. 0 lets it shrink freely again.
 * Returns TALLY_OK, TALLY_NO_MEMORY, TALLY_FULL, or TALLY_INVALID past TALLY_MAX_CAPACITY. */
TALLY_API tally_status tally_reserve(tally_table *table, size_t capacity);

/* Replaces max_entries and max_bytes, at any time. 0 lifts a limit. It evicts nothing: a table that
 * is over a new limit refuses whatever would add to it, and a write that had already begun may
 * still keep to the old one. Returns TALLY_OK, or TALLY_INVALID if the table was made with neither.
 */
TALLY_API tally_status tally_limit(tally_table *table, size_t max_entries, size_t max_bytes);

/* Moves every entry of `from`, with its ownership, into `to`, which may have another seed or hash.
 * `to` must be empty, of the same kind (for a map, the same declaration), and have a release
 * function just if `from` has. No other thread may be using either table. Nothing is released, and
 * a failure leaves every entry in `from`.
 *
 * Object tables whose `hash` functions or contexts differ need `rehash`; otherwise it is NULL. It
 * gets each *object* and the context of `to`, and returns what `to` would give for the object's
 * key. Returns TALLY_OK, TALLY_NO_MEMORY, TALLY_FULL, TALLY_TOO_BIG or TALLY_INVALID. */
TALLY_API tally_status tally_move(tally_table *from, tally_table *to, tally_hash_fn *rehash);

/* Where a scan has got to. Start from all zeros. It owns nothing, so it may be copied or dropped at
 * any point, and it stays good across resizes. */
typedef struct tally_cursor {
    uint64_t opaque[4];
} tally_cursor;

/* A cursor for one of `parts` disjoint shares of any table, numbered from 0, so that threads can
 * scan it side by side. Together the scans keep promise E, whenever each starts. A scan returns
 * TALLY_OK at the end of its share, with the cursor back at the share's start. It returns
 * TALLY_INVALID unless `part` is below `parts`. */
TALLY_API tally_cursor tally_cursor_part(size_t part, size_t parts);

/* ---- Updating in place ---- */

typedef enum tally_action {
    TALLY_KEEP,  /* leave the entry as it was, or absent */
    TALLY_STORE, /* store *value, adding the key if need be */
    TALLY_REMOVE /* remove the key if it is present */
} tally_action;

/* Gets the key's value in *value, or 0 if it is not `found`. It runs under a lock that a few other
 * keys share, so keep it short. It may read any table; writing to one stops the program. */
typedef tally_action tally_update_fn(bool found, uint64_t *value, void *context);

/* ---- Borrowing and freeing ---- */

/* A read section. A pointer that a table owns, once a call has returned it (as a value, `previous`
 * or `existing`), is borrowed: it stays allocated until the end of the section around that call.
 * Sections nest, cover all tables and allow writes. Keep them short, since nothing that any table
 * retires is freed while one stays open. Neither call waits, except that a pause which a write
 * inside the section would have made (promise D) comes at the outermost unlock. A section must end
 * on the thread where it began. */
TALLY_API void tally_read_lock(void);
TALLY_API void tally_read_unlock(void);

/* Calls function(pointer), as a release function is called, after a grace period: once every read
 * section that is open now has ended. For instance, tally_defer(free, stolen). A NULL function is
 * TALLY_INVALID. A thread that has thousands of calls waiting pauses, on the terms of promise D.
 *
 * Tables queue what they retire in the same way. With no memory for the queue, a fixed reserve
 * holds 1024 items. Past that the last resort is to wait out the grace period within the call.
 * Inside a read section that is impossible: tally_defer() then returns TALLY_NO_MEMORY, and a call
 * that removes or frees succeeds but leaks what it would have released. Once the system has refused
 * to start the helper for 250 ms, writers release in its place, as with
 * tally_set_helper_thread(false). */
TALLY_API tally_status tally_defer(void (*function)(void *pointer), void *pointer);

/* Returns once everything retired or deferred so far has been released, along with whatever those
 * releases retire in turn, and waits for nothing that is retired later. It also finishes resizes
 * that writers have left. Call it after the last tally_free() for a clean leak check. Inside a read
 * section, a loop, or a release, update, match or visiting function, it stops the program. */
TALLY_API void tally_barrier(void);

/* With false, tally never starts a thread in this process. Call it before making a table. Backlogs
 * stay within their bounds, but release functions then run in tally_barrier() and at the end of a
 * write or an outermost unlock, on any table: so they must take no lock that is held around those.
 * Memory comes back only during such calls, and reports on a signal or an interval are refused. */
TALLY_API void tally_set_helper_thread(bool allowed);

#endif
