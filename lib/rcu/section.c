#include "rcu/section.h"

#include <urcu/urcu-bp.h>

void tally_section_enter(void)
{
    urcu_bp_read_lock();
}

void tally_section_leave(void)
{
    if (UNLIKELY(__tsan_release))
        __tsan_release(GRACE_TOKEN);
    urcu_bp_read_unlock();
}

uint32_t tally_section_depth(void)
{
    const _Atomic uint64_t *counter = tally_liburcu_own_counter();
    return counter ? nesting_of(relaxed_load(counter)) : 0;
}
