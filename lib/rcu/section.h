/* Read sections, which are liburcu's.
 *
 * The flavour is bp, which lives beside whatever flavour the program uses. With TALLY_INLINE_RCU, a
 * thread that needs no fence changes its counter itself, as the inlined calls do, and otherwise it
 * calls liburcu. A thread must have been admitted before it enters a section. */
#ifndef TALLY_LIB_RCU_SECTION_H
#define TALLY_LIB_RCU_SECTION_H

#include "rcu/thread.h"

#ifdef TALLY_INLINE_RCU
#define SECTIONS_ARE_INLINE true
#else
#define SECTIONS_ARE_INLINE false
#endif

/* ThreadSanitizer cannot see liburcu's barriers, so it is told of them through this address. */
#define GRACE_TOKEN tally_reader(NO_NUMBER)

/* Through liburcu's calls, which suit any thread. */
void tally_section_enter(void);
void tally_section_leave(void);
uint32_t tally_section_depth(void);

/* How many sections the thread has open. */
static ALWAYS_INLINE uint32_t section_depth(void)
{
    return thread_is_fast() ? nesting_of(__atomic_load_n(tally_thread.section, __ATOMIC_RELAXED))
                            : tally_section_depth();
}

static ALWAYS_INLINE bool section_is_open(void)
{
    return section_depth() != 0;
}

/* The same without those that the program has opened through liburcu-bp itself. An attempt does not
 * count its section, but an update function is the only place where one can retire anything. */
static inline bool own_section_is_open(void)
{
    return tally_self.sections != 0 || tally_thread.id == TALLY_UPDATING;
}

static inline void section_enter(void)
{
    tally_self.sections++;
    if (SECTIONS_ARE_INLINE && thread_is_fast())
        tally_open_section(tally_thread.section);
    else
        tally_section_enter();
}

static inline void section_leave(void)
{
    tally_self.sections--;
    if (SECTIONS_ARE_INLINE && thread_is_fast())
        tally_add_own(tally_thread.section, UINT64_MAX);
    else
        tally_section_leave();
}

#endif
