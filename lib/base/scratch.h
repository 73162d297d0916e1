/* Memory that a thread lends to the program until the program's own read sections have all ended.
 *
 * Each of those sections is a hold. Loans are handed out in order, and the release of the last hold
 * takes them all back. The first few come from the thread's own variables, and cannot fail. */
#ifndef TALLY_LIB_BASE_LOANS_H
#define TALLY_LIB_BASE_LOANS_H

#include "base/compiler.h"

#include <stdbool.h>

enum { FIRST_LOAN_BYTES = 112 };

struct loans {
    uint32_t holds;
    uint32_t used;             /* of the newest chunk, or without one, of `first` */
    struct loan_chunk *chunks; /* newest first */
    char *unheld; /* the latest loan without a hold, if that was too large for `first` */
    char first[FIRST_LOAN_BYTES];
};

extern INTERNAL THREAD_LOCAL struct loans tally_loans;

/* NULL for lack of memory. Without a hold, a loan lasts until the next. */
char *tally_scratch_alloc(size_t bytes);

void tally_loans_end(void);

/* For a thread that is ending. */
void tally_loans_end_all(void);

static inline bool scratch_is_pinned(void)
{
    return tally_loans.holds != 0;
}

static inline void scratch_pin(void)
{
    tally_loans.holds++;
}

static inline void scratch_unpin(void)
{
    if (--tally_loans.holds == 0 && UNLIKELY(tally_loans.used != 0))
        tally_loans_end();
}

#endif
