/* Tables from any 64-bit key, 0 included, to any 64-bit value. */
#ifndef TALLY_U64_H
#define TALLY_U64_H

#include <tally/loop.h>
#include <tally/table.h>

/* A new table, or NULL and errno as for tally_new_at(). The function is for callers that cannot use
 * the macro, such as dlsym(): it records no origin and reads the options as far as `context`. */
TALLY_API tally_table *tally_u64_new(const tally_options *options);
#define tally_u64_new(...) \
    tally_new_at(TALLY_U64, (__VA_ARGS__), sizeof(tally_options), TALLY_CALLER)

/* ---- Reading ---- */

/* Whether the key is present. Sets *value only if so. */
TALLY_API bool tally_u64_get(const tally_table *table, uint64_t key, uint64_t *value);

/* A get that also takes a reference through the table's `acquire` function, so the pointer needs no
 * read section. False if the key is absent or the function refuses. */
TALLY_API bool tally_u64_acquire(const tally_table *table, uint64_t key, uint64_t *value);

/* A get of each key, with the cache misses overlapped. Sets every found[i], and values[i] where the
 * key is present. Returns the number present. Each lookup is atomic; the batch is not. */
TALLY_API size_t tally_u64_get_many(const tally_table *table, const uint64_t *keys, size_t count,
                                    uint64_t *values, bool *found);

/* A hint that a call on this key is coming. On a table larger than the caches, a hint a dozen or
 * two calls ahead lets their cache misses overlap, as those of a batch do. */
TALLY_API void tally_u64_prefetch(const tally_table *table, uint64_t key);

/* ---- Writing ----
 *
 * add, put, increment and update return TALLY_OK if the key was absent and TALLY_EXISTS if it was
 * present, or fail with TALLY_NO_MEMORY, TALLY_FULL or TALLY_TOO_BIG. A value that was not stored
 * stays the caller's. */

/* Stores the value unless the key is present, in which case it sets *existing. */
TALLY_API tally_status tally_u64_add(tally_table *table, uint64_t key, uint64_t value,
                                     uint64_t *existing);

/* Stores the value. If the key was present it sets *previous, which is released unless it is the
 * very value being stored. */
TALLY_API tally_status tally_u64_put(tally_table *table, uint64_t key, uint64_t value,
                                     uint64_t *previous);

/* Adds to the value as one atomic step, wrapping round, and sets *result to the sum. An absent key
 * starts from 0. Statistics count it as an update. On a table with a release or size function,
 * whose values are pointers, it stops the program. */
TALLY_API tally_status tally_u64_increment(tally_table *table, uint64_t key, int64_t amount,
                                           uint64_t *result);

/* A put or an increment of each key, in order, with the cache misses overlapped. With `values`
 * NULL each is 0, and with `amounts` NULL each is 1. They return TALLY_OK, or stop at the first
 * failure and return that, and set *done to the number carried out. Each write is atomic; the batch
 * is not. To load a table, pass the whole array to put_many, which then grows it in fewer steps. */
TALLY_API tally_status tally_u64_put_many(tally_table *table, const uint64_t *keys,
                                          const uint64_t *values, size_t count, size_t *done);
TALLY_API tally_status tally_u64_increment_many(tally_table *table, const uint64_t *keys,
                                                const int64_t *amounts, size_t count, size_t *done);

/* Calls `function` once and does as it says, all as one atomic step. For an absent key it secures
 * room first, so it fails before the function runs or not at all. The `size` of what the function
 * stores is therefore counted even if it takes the table past max_bytes. */
TALLY_API tally_status tally_u64_update(tally_table *table, uint64_t key, tally_update_fn *function,
                                        void *context);

/* Whether the key was present. If so, removes it, sets *previous and releases that value. */
TALLY_API bool tally_u64_remove(tally_table *table, uint64_t key, uint64_t *previous);

/* A remove that hands the value to the caller instead of releasing it. Other threads may still be
 * borrowing it, so free it through tally_defer(). */
TALLY_API bool tally_u64_steal(tally_table *table, uint64_t key, uint64_t *previous);

/* Removes the key and releases its value only if that is still `value`, and says if it did. */
TALLY_API bool tally_u64_remove_exact(tally_table *table, uint64_t key, uint64_t value);

/* ---- Walking ----
 *
 * The order differs from one walk to the next. The function runs in a read section with no lock
 * held. It sees all that its own thread has written, but may be shown an entry that another thread
 * removed or replaced a moment before. A walk fails, with TALLY_NO_MEMORY, only if more than 64
 * entries share one whole hash and it cannot copy them. */

/* A loop over every entry, which declares `key` and `value` as uint64_t:
 *
 *     tally_u64_for_each (table, key, value)
 *         sum += value;
 *
 * The body runs as a visiting function does, and what it borrows is good until that pass of the
 * body ends. break, continue, return, goto and C++ exceptions all work, longjmp does not, and loops
 * nest. Each takes 9 KiB of stack. `table` is evaluated once. Where a walk would fail, a loop stops
 * the program with a message. */
/* NOLINTBEGIN(bugprone-macro-parentheses): it declares the arguments. */
#define tally_u64_for_each(table, key, value) \
    TALLY_LOOP(key, table, TALLY_U64)         \
    for (uint64_t key = 0, value = 0;         \
         tally_loop_next_pair(&tally_state_##key, &tally_place_##key, &(key), &(value));)
/* NOLINTEND(bugprone-macro-parentheses) */

typedef bool tally_u64_visit_fn(uint64_t key, uint64_t value, void *context);

/* Visits every entry, or stops when `visit` returns false. Returns TALLY_OK either way. */
TALLY_API tally_status tally_u64_each(const tally_table *table, tally_u64_visit_fn *visit,
                                      void *context);

/* The same walk, at most 16 buckets (some 100 entries) a call. Returns TALLY_MORE until the walk
 * ends or `visit` stops it, and then TALLY_OK, with the cursor zeroed for another pass. To pause,
 * just stop calling. What is left of a scan takes calls in proportion to the table's present size.
 * After a failure the cursor resumes where it was. One never zeroed may be TALLY_INVALID. */
TALLY_API tally_status tally_u64_scan(const tally_table *table, tally_cursor *cursor,
                                      tally_u64_visit_fn *visit, void *context);

/* Removes each entry for which `pick` returns true, unless since `pick` saw it its value has
 * changed or an update has stored to it, even the same value. `pick` is asked once about each
 * entry. Sets *removed to the number removed, even if it fails part way. Unlike remove and clear,
 * it also returns TALLY_NO_MEMORY if it cannot queue a release, or if 16,384 such calls are running
 * in the process. */
TALLY_API tally_status tally_u64_remove_if(tally_table *table, tally_u64_visit_fn *pick,
                                           void *context, size_t *removed);

/* Picks an entry at random, near enough uniformly for eviction. False if the table is empty. It
 * takes time in proportion to buckets over entries, which only a large `capacity` makes long, or
 * a scan that is part way through removing all it meets. */
TALLY_API bool tally_u64_random(const tally_table *table, uint64_t *key, uint64_t *value);

#include <tally/inline/u64.h>

#endif
