/* Decisions about a table's size: whether to resize, how far, and what that costs under max_bytes.
 * Nothing here changes the table. All of it runs in a read section. */
#ifndef TALLY_LIB_RESIZE_PLAN_H
#define TALLY_LIB_RESIZE_PLAN_H

#include "table/table.h"

enum aim {
    KEEP_FAST,
    /* Under max_bytes, also rebuild the array if that frees a good share of its bytes. Only this
     * frees overflow buckets that are no longer in use. */
    SAVE_BYTES,
};

struct plan {
    enum { PLAN_NOTHING, PLAN_SURVEY, PLAN_MOVE } action;
    uint64_t size; /* to move to, which for a rebuild is the present size */
};

struct plan tally_plan(const tally_table *table, enum aim aim);

/* Keys that this thread's put_many has yet to put, or 0. If they would overfill a doubled table, a
 * growth that the thread starts is fourfold, which saves moving each entry once. */
extern INTERNAL THREAD_LOCAL uint64_t tally_keys_to_come;

/* A shrink merges neighbouring chains. If the entries lie in clumps, as they may after a program
 * has removed what a walk met, a low load says nothing of how long the merged chains will be. So a
 * shrink is preceded by a survey, which reads every head.
 *
 * Returns the largest factor, from 1 up to `factor`, by which the array can shrink with no chain of
 * over MERGED_CHAIN different words beginning among the heads from `first` to before `end`. */
uint32_t tally_plan_survey(const struct array *array, uint64_t first, uint64_t end,
                           uint32_t factor);

/* ---- Under max_bytes ---- */

/* What a resize must take from the budget as it starts. The old array stays charged until the end,
 * and its bytes count towards the new one, so this is only the difference, and often 0. */
uint64_t tally_plan_prepayment(const struct array *from, uint64_t size);

/* Whether a new key for this chain must be refused, because the table needs to grow and cannot
 * afford to. Otherwise a cache that evicts on TALLY_FULL would spend every byte that it freed on
 * new entries. If its values got smaller, its chains would then get ever longer. */
bool tally_plan_is_cramped(const tally_table *table, const struct array *array, uint64_t index);

/* Whether an entry that owns `bytes` would pass max_bytes even if the table were empty. */
bool tally_plan_never_fits(const tally_table *table, uint64_t bytes);

#endif
