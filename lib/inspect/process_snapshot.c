#include "inspect/process_snapshot.h"

#include "model/diagnosis.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

static void keep_longer(tally_stall *stall, const struct reader *reader, uint64_t since,
                        uint64_t now)
{
    const double seconds = since != 0 ? in_seconds(time_from(since, now)) : 0;
    if (seconds > stall->seconds)
        *stall = (tally_stall){.seconds = seconds, .thread_id = atomic_load(&reader->thread_id)};
}

/* The stall that is going on, if it is long enough to be a finding, or else a recent one. */
static tally_stall recall(const struct past_stall *past, tally_stall current, uint64_t now)
{
    if (current.seconds >= STALLED_SECONDS)
        return current;
    const uint64_t since = atomic_load(&past->since), seen_at = atomic_load(&past->seen_at);
    if (since == 0 || time_from(seen_at, now) >= RECENT_PERIODS * PERIOD)
        return (tally_stall){0};
    return (tally_stall){.seconds = in_seconds(time_from(since, seen_at)),
                         .thread_id = atomic_load(&past->thread_id)};
}

/* Each reader's counter is read afresh, since no thread may be polling the grace period. */
static void read_stalls(const struct process_state *state, uint64_t now,
                        tally_process_snapshot *out)
{
    for (uint64_t number = 0; number < atomic_load(&state->threads->numbers); number++) {
        const struct reader *reader = &state->readers[number];
        const uint64_t counter = tally_reader_look(reader);
        if (nesting_of(counter) != 0 && epoch_of(counter) == atomic_load(&reader->awaited_epoch))
            keep_longer(&out->reader, reader, atomic_load(&reader->awaited_since), now);
        keep_longer(&out->release, reader, relaxed_load(&reader->releasing_since), now);
    }
    /* Only liburcu can see a thread that has no number. */
    if (out->reader.seconds == 0 && atomic_load(&state->threads->unnumbered) != 0)
        out->reader.seconds = out->grace_period_age;
    out->recent_reader = recall(&state->past_stalls->reader, out->reader, now);
    out->recent_release = recall(&state->past_stalls->release, out->release, now);
}

static void read_name(const char *process, tally_stall *stall)
{
    if (stall->seconds < STALLED_SECONDS)
        return;
    char path[64];
    snprintf(path, sizeof path, "/proc/%s/task/%" PRIu64 "/comm", process, stall->thread_id);
    const int saved = errno;
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    char *name = stall->thread_name;
    const ssize_t length = file >= 0 ? read(file, name, sizeof stall->thread_name) : 0;
    name[length > 0 ? length - 1 : 0] = '\0'; /* in place of the newline */
    if (file >= 0)
        close(file);
    pthread_setcancelstate(cancel_state, NULL);
    errno = saved;
}

void tally_stalls_name(const char *process, tally_process_snapshot *out)
{
    read_name(process, &out->reader);
    read_name(process, &out->release);
    read_name(process, &out->recent_reader);
    read_name(process, &out->recent_release);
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
