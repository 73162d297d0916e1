/* The counts that max_entries and max_bytes are checked against, which all of a table's writers
 * share. A table that was made with neither limit has a NULL budget, for which every budget_
 * function succeeds and does nothing. */
#ifndef TALLY_LIB_STORAGE_BUDGET_H
#define TALLY_LIB_STORAGE_BUDGET_H

#include "base/compiler.h"

#include <stdatomic.h>
#include <stdbool.h>

/* One limit, and how much of it is used. */
struct allowance {
    _Atomic uint64_t limit; /* 0 for none. `used` is still kept, for tally_limit(). */
    /* It can dip below 0. The bytes of what an update stores are charged after the chain is
     * unlocked, and another thread may remove the entry and refund them first. */
    _Atomic int64_t used;
};

struct budget {
    _Alignas(CACHE_LINE) struct allowance entries;
    struct allowance bytes;
    _Atomic uint64_t highest_max_entries; /* that it has ever had; UINT64_MAX for none */
};

static inline uint64_t allowance_used(const struct allowance *allowance)
{
    const int64_t used = atomic_load(&allowance->used);
    return used > 0 ? (uint64_t)used : 0;
}

/* The limit, or without one, a number that nothing reaches. */
static inline uint64_t allowance_most(const struct allowance *allowance)
{
    const uint64_t limit = atomic_load(&allowance->limit);
    return limit != 0 ? min_u64(limit, INT64_MAX) : INT64_MAX;
}

/* How much more could be taken now. */
static inline uint64_t allowance_left(const struct allowance *allowance)
{
    const uint64_t most = allowance_most(allowance);
    return most - min_u64(allowance_used(allowance), most);
}

/* Adds regardless of the limit. The sum wraps, so a negated amount subtracts. */
static inline void allowance_adjust(struct allowance *allowance, uint64_t amount)
{
    if (amount != 0)
        atomic_fetch_add(&allowance->used, (int64_t)amount);
}

/* Adds, unless that would pass the limit. */
static inline bool allowance_take(struct allowance *allowance, uint64_t amount)
{
    if (atomic_load(&allowance->limit) == 0) {
        allowance_adjust(allowance, amount);
        return true;
    }
    const uint64_t most = allowance_most(allowance);
    if (amount > most)
        return false;
    int64_t used = atomic_load(&allowance->used);
    do {
        if (used > (int64_t)(most - amount))
            return false;
    } while (!atomic_compare_exchange_weak(&allowance->used, &used, used + (int64_t)amount));
    return true;
}

static inline void budget_set_limits(struct budget *budget, uint64_t max_entries,
                                     uint64_t max_bytes)
{
    raise_to(&budget->highest_max_entries, max_entries != 0 ? max_entries : UINT64_MAX);
    atomic_store(&budget->entries.limit, max_entries);
    atomic_store(&budget->bytes.limit, max_bytes);
}

static inline bool budget_limits_bytes(const struct budget *budget)
{
    return budget && budget->bytes.limit != 0;
}

static inline bool budget_take_bytes(struct budget *budget, uint64_t bytes)
{
    return !budget || allowance_take(&budget->bytes, bytes);
}

/* Charges even past the limit, for memory that it is too late to refuse. */
static inline void budget_force_bytes(struct budget *budget, uint64_t bytes)
{
    if (budget)
        allowance_adjust(&budget->bytes, bytes);
}

static inline void budget_return_bytes(struct budget *budget, uint64_t bytes)
{
    budget_force_bytes(budget, -bytes);
}

/* Charges for one entry and the `bytes` that it owns, or for neither. */
static inline bool budget_take_entry(struct budget *budget, uint64_t bytes)
{
    if (!budget)
        return true;
    if (!allowance_take(&budget->entries, 1))
        return false;
    if (allowance_take(&budget->bytes, bytes))
        return true;
    allowance_adjust(&budget->entries, -UINT64_C(1));
    return false;
}

static inline void budget_return_entry(struct budget *budget, uint64_t bytes)
{
    if (budget) {
        allowance_adjust(&budget->entries, -UINT64_C(1));
        budget_return_bytes(budget, bytes);
    }
}

#endif
