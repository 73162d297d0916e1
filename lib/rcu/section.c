#include "rcu/section.h"

#include <urcu/urcu-bp.h>

static void race_checker_end_section(void)
{
    if (UNLIKELY(__tsan_release))
        __tsan_release(GRACE_TOKEN);
}

void tally_section_enter(void)
{
    urcu_bp_read_lock();
}

void tally_section_leave(void)
{
    race_checker_end_section();
    urcu_bp_read_unlock();
}

uint32_t tally_section_depth(void)
{
    const _Atomic uint64_t *counter = tally_reader_counter();
    return counter ? nesting_of(relaxed_load(counter)) : 0;
}

void tally_long_section_enter(void)
{
    if (section_depth() == 0)
        release_add(&tally_self.reader->long_sections, 1);
    tally_section_enter();
}

void tally_long_section_leave(void)
{
    race_checker_end_section();
    if (section_depth() == 1)
        release_add(&tally_self.reader->long_sections, 1);
    urcu_bp_read_unlock();
}
