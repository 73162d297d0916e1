/* Exact counts without a shared write.
 *
 * A table starts with one set of counters that every thread adds to atomically. Once it turns out
 * to be busy it gets a sheet with a line for each thread, which that thread alone writes, with a
 * plain load and store. A sheet that is outgrown stays, and a total is the sum over everything. */
#ifndef TALLY_LIB_TABLE_COUNTERS_H
#define TALLY_LIB_TABLE_COUNTERS_H

#include "base/atomics.h"
#include "rcu/thread.h"
#include "storage/budget.h"

#include <stddef.h>

/* Each call on a key adds 1 to exactly one of the outcomes. Those that make up the number of
 * entries come first, so that summing them does not disturb the cache line that lookups write. */
enum counter {
    ADD_ADDED,
    PUT_ADDED,
    UPDATE_ADDED,
    REMOVE_REMOVED,
    UPDATE_REMOVED,
    BULK_REMOVED,  /* not an outcome: entries that left through clear, remove_if or move */
    LITERAL_BYTES, /* not an outcome: a sum that wraps, since one thread frees another's bytes */
    ADD_FAILED,
    GET_HIT_HEAD,
    GET_HIT_OVERFLOW,
    GET_MISSED,
    ADD_PRESENT,
    PUT_REPLACED,
    REMOVE_ABSENT,
    UPDATE_REPLACED,
    UPDATE_PRESENT,
    UPDATE_ABSENT,
    PUT_FAILED,
    UPDATE_FAILED,
    COUNTERS
};

struct counter_line {
    _Atomic uint64_t counts[COUNTERS];
};

/* Lines are 128-byte aligned, since processors fetch cache lines in pairs. */
enum { SHEET_HEADER_BYTES = 128, COUNTER_LINE_BYTES = 256 };
_Static_assert(sizeof(struct counter_line) <= COUNTER_LINE_BYTES, "layout");

struct counters {
    _Atomic(struct counter_sheet *) sheet;
    _Atomic uint32_t limit;        /* offsets below this are lines of the sheet */
    _Atomic uint32_t shared_calls; /* roughly: calls on `shared` since the last try for a sheet */
    struct counter_line shared;
};

static inline uint32_t counters_offset(uint32_t thread_number)
{
    return SHEET_HEADER_BYTES + thread_number * COUNTER_LINE_BYTES;
}

/* Acquire: whoever raised the limit had already published a sheet that large. */
static inline bool counters_cover(const struct counters *counters, uint32_t offset)
{
    return acquire_is_above_u32(&counters->limit, offset);
}

static inline struct counter_line *counters_line(const struct counters *counters, uint32_t offset)
{
    return (void *)((char *)atomic_load_explicit(&counters->sheet, memory_order_acquire) + offset);
}

/* The calling thread's own line, or NULL if it must use the shared one for now. */
struct counter_line *tally_counters_find_line(struct counters *counters, struct budget *budget,
                                              enum access access);

/* To measure what counting costs, the benchmarks have a build that counts only entries. */
static inline bool counter_is_kept(enum counter counter)
{
#ifdef TALLY_NO_COUNTERS
    return counter <= BULK_REMOVED;
#else
    return counter < COUNTERS;
#endif
}

/* Release, so that whoever sees a remove counted also sees the add that came before it. */
static inline void line_add(struct counter_line *own, enum counter counter, uint64_t amount)
{
    if (counter_is_kept(counter))
        release_add(&own->counts[counter], amount);
}

static inline void counters_add(struct counters *counters, struct counter_line *own,
                                enum counter counter, uint64_t amount)
{
    if (LIKELY(own))
        line_add(own, counter, amount);
    else if (counter_is_kept(counter))
        atomic_fetch_add_explicit(&counters->shared.counts[counter], amount, memory_order_release);
}

/* The total of a range of counters over all threads. */
uint64_t tally_counters_sum(const struct counters *counters, enum counter first, enum counter last);

/* Visits the lines that belong to threads, so not the shared one. */
void tally_counters_each_line(const struct counters *counters,
                              void (*visit)(struct counter_line *line, void *context),
                              void *context);

/* Writers go on while the lines are summed, so the number of entries is known only within bounds:
 * at some moment it was at least `adds - later_removes` and at most `adds - removes`. */
struct census {
    uint64_t removes, adds, later_removes;
};

struct census tally_counters_census(const struct counters *counters);

static inline uint64_t census_most(struct census census)
{
    return census.adds - census.removes;
}

static inline uint64_t census_least(struct census census)
{
    return census.adds - min_u64(census.later_removes, census.adds);
}

uint64_t tally_counters_bytes(const struct counters *counters);
void tally_counters_free(struct counters *counters);

#endif
