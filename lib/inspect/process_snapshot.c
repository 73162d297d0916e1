#include "inspect/process_snapshot.h"

#include "model/diagnosis.h"
#include "rcu/stalls.h"

static void read_stalls(const struct process_state *state, uint64_t now,
                        tally_process_snapshot *out)
{
    const struct reader *readers = state->readers;
    for (uint64_t number = 0; number < atomic_load(&state->threads->numbers); number++)
        tally_stalls_add(&readers[number], tally_reader_look(&readers[number]), now, out);
    /* Only liburcu can see a thread that has no number. */
    if (out->reader.seconds == 0 && atomic_load(&state->threads->unnumbered) != 0)
        out->reader.seconds = out->grace_period_age;
    tally_stalls_recall(state->past_stalls, now, out);
}

void tally_process_snapshot_fill(const struct process_state *state, uint64_t now, const char *pid,
                                 tally_process_snapshot *out)
{
    const struct backlog_totals backlog =
        tally_backlog_totals(&state->backlog, atomic_load(&state->threads->numbers), now);
    const uint64_t grace_began = atomic_load(&state->grace->began);
    *out = (tally_process_snapshot){
        .tracked_tables = atomic_load(state->tracked_tables),
        .sample_rate = atomic_load(state->sample_rate),
        .dropped_samples = atomic_load(state->dropped_samples),
        .backlog_items = backlog.items,
        .backlog_bytes = backlog.bytes,
        .backlog_age = (double)backlog.oldest / SECOND,
        .grace_period_age = grace_began == 0 ? 0 : (double)time_from(grace_began, now) / SECOND,
        .spare_bytes = slab_spare_bytes(state->slabs),
    };
    tally_pause_histogram_read(state->throttling, &out->throttling);
    tally_pause_histogram_read(state->grace_periods, &out->grace_periods);
    read_stalls(state, now, out);
    if (pid)
        tally_stalls_name(pid, out);
    tally_diagnose_process(out);
}
