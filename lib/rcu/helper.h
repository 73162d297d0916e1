/* The helper thread, which releases retired memory and finishes the resizes that writers leave.
 * There is at most one. It starts when there is work and ends after half a second without any.
 * While it cannot be started, a writer that has tried does the work in its place, once a tick at
 * most. */
#ifndef TALLY_LIB_RCU_HELPER_H
#define TALLY_LIB_RCU_HELPER_H

#include <stdatomic.h>
#include <stdbool.h>

extern _Atomic bool tally_helper_wanted;

/* Whoever leaves work for the helper then checks this, in the same read section, and summons the
 * helper if it is false. The helper clears it, waits for a grace period and looks for work once
 * more before it ends. So one of the two sees the other, and the writer needs no fence. */
static inline bool helper_is_wanted(void)
{
    return atomic_load_explicit(&tally_helper_wanted, memory_order_relaxed);
}

void tally_helper_summon(void);

/* Does the helper's work, unless another thread is doing it. Not inside a read section. */
void tally_helper_stand_in(void);

/* In the child of a fork, which has no helper until it needs one. */
void tally_helper_forget(void);

#endif
