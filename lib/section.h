/* Read sections and grace periods: all that the library takes from liburcu.
 *
 * The flavour is bp, which registers a thread by itself and so lives beside whatever flavour the
 * program uses. TALLY_INLINE_RCU compiles its read side, which is LGPL code, into the library. */
#ifndef TALLY_LIB_SECTION_H
#define TALLY_LIB_SECTION_H

#include "sanitizers.h"

/* The analyzer cannot tell that registering a thread sets liburcu's pointer to it. */
#ifdef __clang_analyzer__
#undef TALLY_INLINE_RCU
#endif

#ifdef TALLY_INLINE_RCU
#define _LGPL_SOURCE /* NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
#endif
#include <urcu/urcu-bp.h>

/* ThreadSanitizer cannot see liburcu's barriers, so it is told of them through this address. */
extern const char tally_grace_token;

static inline void section_enter(void)
{
    urcu_bp_read_lock();
}

static inline void section_leave(void)
{
    if (UNLIKELY(__tsan_release))
        __tsan_release(&tally_grace_token);
    urcu_bp_read_unlock();
}

static inline bool section_is_open(void)
{
    return urcu_bp_read_ongoing() != 0;
}

/* Waits for every section that is open now. The caller must be in none. */
void tally_grace_period(void);

/* A leaf section is one around code that calls nothing. It can put the thread's count back as it
 * found it, and leave every rare case to the caller's slow path: half the instructions. */
struct leaf_section {
    unsigned long *count;
    unsigned long before;
};

#if defined(TALLY_INLINE_RCU) && !INSTRUMENTED

/* With membarrier() a grace period supplies the readers' fences, and they need only a compiler
 * barrier. */
static inline bool leaf_sections_work(void)
{
    return urcu_bp_has_sys_membarrier;
}

/* False if liburcu does not know the thread, as after its exit hook has run. */
static inline bool leaf_section_enter(struct leaf_section *section)
{
    struct urcu_bp_reader *reader = URCU_TLS(urcu_bp_reader);
    if (UNLIKELY(!reader))
        return false;
    *section = (struct leaf_section){&reader->ctr, reader->ctr};
    if (LIKELY((section->before & URCU_BP_GP_CTR_NEST_MASK) == 0))
        CMM_STORE_SHARED(reader->ctr, CMM_LOAD_SHARED(urcu_bp_gp.ctr));
    cmm_barrier();
    return true;
}

static inline void leaf_section_leave(const struct leaf_section *section)
{
    cmm_barrier();
    CMM_STORE_SHARED(*section->count, section->before);
}

#else

static inline bool leaf_sections_work(void)
{
    return true;
}

static inline bool leaf_section_enter(struct leaf_section *section)
{
    (void)section;
    section_enter();
    return true;
}

static inline void leaf_section_leave(const struct leaf_section *section)
{
    (void)section;
    section_leave();
}

#endif
#endif
