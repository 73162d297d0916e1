/* Read sections, which are liburcu's.
 *
 * The flavour is bp, which lives beside whatever flavour the program uses. TALLY_INLINE_RCU
 * compiles its read side, which is LGPL code, into the library. A thread must have been admitted
 * before it enters a section. */
#ifndef TALLY_LIB_RCU_SECTION_H
#define TALLY_LIB_RCU_SECTION_H

#include "rcu/thread.h"

#if defined(TALLY_INLINE_RCU) && !INSTRUMENTED
#define SECTIONS_ARE_INLINE 1
#define _LGPL_SOURCE /* NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
#include <urcu/urcu-bp.h>
#else
#define SECTIONS_ARE_INLINE 0
#endif

/* ThreadSanitizer cannot see liburcu's barriers, so it is told of them through this address. */
#define GRACE_TOKEN tally_reader(NO_NUMBER)

/* ---- Through liburcu's calls, which suit any thread ---- */

void tally_section_enter(void);
void tally_section_leave(void);
uint32_t tally_section_depth(void);

/* ---- On the fast paths ----
 *
 * Only for a thread_is_fast(), whose counter is known and needs no fence. The struct keeps the
 * counter's address in a register from one end of a call to the other. */

struct fast_section {
    _Atomic uint64_t *counter;
};

static ALWAYS_INLINE struct fast_section fast_section_enter(void)
{
    const struct fast_section section = {tally_self.counter};
#if SECTIONS_ARE_INLINE
    const uint64_t before = relaxed_load(section.counter);
    if (LIKELY(nesting_of(before) == 0))
        relaxed_store(section.counter, CMM_LOAD_SHARED(urcu_bp_gp.ctr));
    else
        relaxed_store(section.counter, before + URCU_BP_GP_COUNT);
    atomic_signal_fence(memory_order_seq_cst);
#else
    tally_section_enter();
#endif
    return section;
}

static ALWAYS_INLINE void fast_section_leave(struct fast_section section)
{
#if SECTIONS_ARE_INLINE
    release_add(section.counter, -URCU_BP_GP_COUNT);
#else
    (void)section;
    tally_section_leave();
#endif
}

/* ---- Anywhere ---- */

/* How many sections the thread has open. */
static ALWAYS_INLINE uint32_t section_depth(void)
{
    return thread_is_fast() ? nesting_of(relaxed_load(tally_self.counter)) : tally_section_depth();
}

static ALWAYS_INLINE bool section_is_open(void)
{
    return section_depth() != 0;
}

static inline void section_enter(void)
{
    if (thread_is_fast())
        fast_section_enter();
    else
        tally_section_enter();
}

static inline void section_leave(void)
{
    if (thread_is_fast())
        fast_section_leave((struct fast_section){tally_self.counter});
    else
        tally_section_leave();
}

#endif
