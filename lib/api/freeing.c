/* The public calls on read sections and deferred freeing. */
#include <tally/table.h>

#include "base/misuse.h"
#include "base/scratch.h"
#include "base/spawn.h"
#include "rcu/helper.h"
#include "rcu/retire.h"
#include "rcu/thread.h"

#include <string.h>

/* ---- Read sections. The slow cases are apart, so that the usual ones need no stack frame. ---- */

static OUT_OF_LINE void lock_slowly(void)
{
    thread_admit(READS, "tally_read_lock");
    section_enter();
}

void tally_read_lock(void)
{
    scratch_pin();
    if (thread_is_fast())
        section_enter();
    else
        lock_slowly();
}

static OUT_OF_LINE void unlock_slowly(void)
{
    if (!scratch_is_pinned())
        tally_misuse("tally_read_unlock", "no read section is open");
    section_leave();
    scratch_unpin();
    throttle_if_due();
}

void tally_read_unlock(void)
{
    if (thread_is_fast() && LIKELY(!tally_thread.must_throttle && scratch_is_pinned())) {
        section_leave();
        scratch_unpin();
    } else {
        unlock_slowly();
    }
}

/* ---- Freeing ---- */

static void call_deferred(void *pointer, void *context)
{
    void (*function)(void *);
    memcpy(&function, &context, sizeof function);
    tally_release_progress();
    function(pointer);
}

tally_status tally_defer(void (*function)(void *pointer), void *pointer)
{
    thread_admit(READS, __func__);
    if (!function)
        return TALLY_INVALID;
    struct retired item = {.release = call_deferred, .object = pointer};
    memcpy(&item.context, &function, sizeof function);
    const bool retired = tally_retire_for_thread(&item, (struct amount){.items = 1});
    throttle_if_due();
    return retired ? TALLY_OK : TALLY_NO_MEMORY;
}

void tally_barrier(void)
{
    thread_admit(READS, __func__);
    if (tally_self.releasing)
        tally_misuse(__func__, "called from a release function, which it would wait for");
    if (section_is_open())
        tally_misuse(__func__,
                     "called inside a read section, a loop or a callback, which it would wait for");
    tally_retire_barrier();
}

void tally_set_helper_thread(bool allowed)
{
    thread_admit(READS, __func__);
    atomic_store(&tally_threads_are_forbidden, !allowed);
    if (!allowed)
        tally_helpers_stop();
    tally_thread.must_throttle = true;
    tally_retire_hurry();
}
