#include "rcu/section.h"

#include "base/misuse.h"
#include "base/sync_point.h"
#include "base/wait.h"
#include "rcu/retire.h"
#include "rcu/thread.h"
#include "table/pauses.h"

#include <pthread.h>

const char tally_grace_token;

void tally_grace_period(void)
{
    const uint64_t began = tally_now();
    /* liburcu sleeps in poll(), a cancellation point, with its locks held. */
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    urcu_bp_synchronize_rcu();
    pthread_setcancelstate(cancel_state, NULL);
    if (__tsan_acquire)
        __tsan_acquire(&tally_grace_token);
    SYNC_POINT(AFTER_GRACE_PERIOD);
    tally_pause_end(TALLY_PAUSE_GRACE_PERIOD, NULL, began);
}

static OUT_OF_LINE void lock_in_full(void)
{
    thread_admit(READS, "tally_read_lock");
    section_enter();
}

void tally_read_lock(void)
{
    struct fast_section section;
    if (UNLIKELY(tally_self.fast_number >= SLOW_PATH_ONLY) || !fast_section_enter(&section))
        lock_in_full();
}

static OUT_OF_LINE void unlock_in_full(void)
{
    if (!section_is_open())
        tally_misuse("tally_read_unlock", "no read section is open");
    section_leave();
    retire_pace();
}

void tally_read_unlock(void)
{
    struct fast_section section;
    if (LIKELY(tally_self.fast_number < SLOW_PATH_ONLY && !tally_self.must_pace) &&
        fast_section_find(&section))
        fast_section_leave(&section);
    else
        unlock_in_full();
}
