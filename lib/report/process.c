/* The public calls on the whole process. Where the environment has a say, it is read first. */
#include <tally/tracking.h>

#include "base/sized.h"
#include "inspect/process_snapshot.h"
#include "inspect/sampler.h"
#include "rcu/pauses.h"
#include "rcu/thread.h"
#include "report/environment.h"

void tally_set_sample_rate(uint32_t rate)
{
    tally_settings();
    tally_sampler_set_rate(rate);
}

tally_status tally_on_pause(double seconds, tally_pause_fn *function, void *context)
{
    thread_admit(READS, __func__);
    if (!(seconds >= 0))
        return TALLY_INVALID;
    tally_pause_listen(seconds, function, context);
    return TALLY_OK;
}

void tally_process_snapshot_get_sized(tally_process_snapshot *out, size_t size)
{
    thread_admit(READS, "tally_process_snapshot_get");
    tally_settings();
    tally_process_snapshot whole;
    tally_process_snapshot_fill(&tally_beacon.process, tally_now(), "self", &whole);
    if (out)
        copy_sized(out, size, &whole, sizeof whole);
}
