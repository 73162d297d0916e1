/* Read sections and grace periods: all that the library takes from liburcu.
 *
 * The flavour is bp, which registers a thread by itself and so lives beside whatever flavour the
 * program uses. TALLY_INLINE_RCU compiles its read side, which is LGPL code, into the library. */
#ifndef TALLY_LIB_RCU_SECTION_H
#define TALLY_LIB_RCU_SECTION_H

#include "base/atomics.h"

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

/* A fast section is a read section that leaves every rare case to its caller's slow path, and so
 * takes half the instructions. It protects nothing unless fast_sections_work(). */
struct fast_section {
    unsigned long *count;
};

#if defined(TALLY_INLINE_RCU) && !INSTRUMENTED

/* With membarrier() a grace period supplies the readers' fences, and they need only a compiler
 * barrier. */
static inline bool fast_sections_work(void)
{
    return urcu_bp_has_sys_membarrier;
}

/* False if liburcu does not know the thread: before its first call, or after its exit hook. */
static ALWAYS_INLINE bool fast_section_enter(struct fast_section *section)
{
    struct urcu_bp_reader *reader = URCU_TLS(urcu_bp_reader);
    if (UNLIKELY(!reader))
        return false;
    section->count = &reader->ctr;
    if (LIKELY((reader->ctr & URCU_BP_GP_CTR_NEST_MASK) == 0))
        CMM_STORE_SHARED(reader->ctr, CMM_LOAD_SHARED(urcu_bp_gp.ctr));
    else
        CMM_STORE_SHARED(reader->ctr, reader->ctr + URCU_BP_GP_COUNT);
    cmm_barrier();
    return true;
}

/* Finds the open section, however it was entered. False if there is none. */
static ALWAYS_INLINE bool fast_section_find(struct fast_section *section)
{
    struct urcu_bp_reader *reader = URCU_TLS(urcu_bp_reader);
    if (UNLIKELY(!reader) || UNLIKELY((reader->ctr & URCU_BP_GP_CTR_NEST_MASK) == 0))
        return false;
    section->count = &reader->ctr;
    return true;
}

static ALWAYS_INLINE void fast_section_leave(const struct fast_section *section)
{
    release_add((_Atomic uint64_t *)section->count, -URCU_BP_GP_COUNT);
}

#else

static inline bool fast_sections_work(void)
{
    return true;
}

static inline bool fast_section_enter(struct fast_section *section)
{
    (void)section;
    section_enter();
    return true;
}

static inline bool fast_section_find(struct fast_section *section)
{
    (void)section;
    return section_is_open();
}

static inline void fast_section_leave(const struct fast_section *section)
{
    (void)section;
    section_leave();
}

#endif
#endif
