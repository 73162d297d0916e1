#include "inspect/process_snapshot.h"

#include "base/wait.h"
#include "inspect/registry.h"
#include "inspect/sampler.h"
#include "model/diagnosis.h"
#include "rcu/collector.h"
#include "rcu/grace.h"
#include "rcu/stalls.h"
#include "rcu/throttle.h"
#include "storage/regions.h"

static void read_stalls(tally_process_snapshot *out)
{
    const uint64_t now = tally_now();
    for (uint32_t number = 0; number < tally_thread_numbers(); number++)
        tally_stalls_add(tally_reader(number), tally_reader_look(tally_reader(number)), now, out);
    /* Only liburcu can see a thread that has no number. */
    if (out->reader.seconds == 0 && tally_readers_are_unnumbered())
        out->reader.seconds = out->grace_period_age;
    tally_stalls_name("self", out);
}

void tally_process_snapshot_fill(tally_process_snapshot *out)
{
    const struct backlog_totals backlog = tally_backlog_totals();
    *out = (tally_process_snapshot){
        .tracked_tables = tally_registry_count(),
        .sample_rate = tally_sampler_rate(),
        .dropped_samples = tally_samples_dropped(),
        .backlog_items = backlog.items,
        .backlog_bytes = backlog.bytes,
        .backlog_age = (double)backlog.oldest / SECOND,
        .grace_period_age = (double)tally_grace_age() / SECOND,
        .spare_bytes = slab_spare_bytes(&tally_slab_totals),
    };
    tally_pause_histogram_read(&tally_throttling, &out->throttling);
    tally_pause_histogram_read(&tally_grace_periods, &out->grace_periods);
    read_stalls(out);
    tally_diagnose_process(out);
}
