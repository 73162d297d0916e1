#include "snapshots.h"

#include "proc.h"
#include "remote.h"
#include "replica.h"
#include "soundness.h"

#include "inspect/process_snapshot.h"
#include "inspect/snapshot.h"
#include "model/diagnosis.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { TRIES = 4 };

/* The time on the target's monotonic clock: now for a process, and at the dump for a core.
 *
 * A core does not record that time, but the library notes its latest reading of the clock
 * (base/wait.h). If the process had been reading the clock steadily, we assume that it was dumped
 * soon after the latest reading. Otherwise we go by the core file's date, which is too late if the
 * file was copied without keeping its date. */
static uint64_t time_in(const struct target *target)
{
    /* An idle helper thread goes on reading the clock until it exits. This is longer than that
     * lasts, so that the helper alone does not make a process seem busy. */
    const uint64_t long_run = 2 * SECOND;
    const struct image *image = target->image;
    if (!image->is_core)
        return tally_now() + image->clock_offset;
    const struct clock_notes *notes = remote_copy(target->beacon.clock, sizeof *notes);
    const uint64_t latest = atomic_load(&notes->latest) + NOTE_INTERVAL;
    const uint64_t dated = time_from(atomic_load(&notes->wall_offset), image->dumped_at);
    const bool was_busy = time_from(atomic_load(&notes->run_began), latest) >= long_run;
    return was_busy || time_from(latest, dated) < NOTE_GAP ? latest : dated;
}

/* ---- Live tables ---- */

static bool read_header(struct found_table table, tally_table *header)
{
    return remote_read(as_bits(table.address), header, sizeof *header) &&
           header->created == table.id;
}

static enum reading why_it_is_missing(const struct target *target)
{
    return !target->image->is_core && target_is_alive(target) ? WAS_FREED : WAS_UNREADABLE;
}

/* The target may free the table or its array while we read them. So the snapshot is accepted only
 * if the same table is still listed afterwards, with the same array. */
static enum reading try_table(const struct target *target, struct found_table table,
                              enum chain_effort effort, bool with_history, tally_snapshot *out)
{
    tally_table before, after;
    remote_begin(target->image);
    if (!read_header(table, &before))
        return why_it_is_missing(target);
    const tally_table *replica = replica_of_table(&target->beacon, table.address, with_history);
    const struct observer observer = replica_observer(&target->beacon, time_in(target));
    memset(out, 0, sizeof *out);
    if (remote_is_sound())
        tally_snapshot_fill(&observer, replica, effort, out);
    const bool was_sound = remote_is_sound() && make_sound(out);
    remote_begin(target->image);
    if (!listing_still_has(target, table) || !read_header(table, &after))
        return why_it_is_missing(target);
    return was_sound && table_array(&after) == table_array(&before) ? WAS_READ : WAS_UNREADABLE;
}

enum reading snapshot_of_table(const struct target *target, struct found_table table,
                               enum chain_effort effort, tally_snapshot *out)
{
    thread_admit(READS, __func__);
    const unsigned most = target->image->is_core ? 1 : TRIES;
    enum reading reading = WAS_UNREADABLE;
    for (unsigned tries = 0; reading == WAS_UNREADABLE && tries < 2 * most; tries++)
        reading =
            try_table(target, table, tries < most ? effort : NO_CHAINS, effort != NO_CHAINS, out);
    /* Tables on the roster are all listed individually, so a sample among them counts only for
     * itself. Samples that are not on the roster keep their weight, and stand for the unlisted
     * tables. */
    if (reading == WAS_READ && table.place != 0)
        out->weight = 1;
    return reading;
}

/* ---- Freed tables ---- */

static bool read_summary(const struct target *target, uint64_t address, tally_snapshot *out)
{
    remote_begin(target->image);
    return remote_read(address, out, sizeof *out) && make_sound(out);
}

bool snapshots_of_freed(const struct target *target, tally_snapshot_visit_fn *visit, void *context)
{
    const struct summary_list list = listing_of_summaries(target);
    const uint64_t others = as_bits(target->beacon.freed) + offsetof(struct freed_tables, others);
    bool is_whole = !list.has_gaps, going = true;
    tally_snapshot summary;
    for (size_t i = 0; going && i <= list.count; i++) {
        const bool was_read =
            read_summary(target, i < list.count ? list.addresses[i] : others, &summary);
        is_whole &= was_read;
        if (i == list.count)
            memcpy(summary.name, OTHERS_NAME, sizeof OTHERS_NAME);
        if (was_read && summary.tables > 0)
            going = visit(&summary, context);
    }
    free(list.addresses);
    return is_whole;
}

/* ---- The process ---- */

/* A process knows its threads by their ids in its own PID namespace, which in a container is not
 * ours. This translates the ids of stalled threads and looks up their names. It then repeats the
 * diagnosis, because findings quote both. */
static void name_threads(pid_t pid, tally_process_snapshot *process)
{
    tally_stall *const stalls[] = {&process->reader, &process->release, &process->recent_reader,
                                   &process->recent_release};
    for (size_t i = 0; i < sizeof stalls / sizeof(tally_stall *); i++)
        stalls[i]->thread_id = (uint64_t)proc_outer_thread_id(pid, stalls[i]->thread_id);
    char folder[16];
    snprintf(folder, sizeof folder, "%d", pid);
    tally_stalls_name(folder, process);
    tally_diagnose_process(process);
}

bool snapshot_of_process(const struct target *target, tally_process_snapshot *out)
{
    const struct image *image = target->image;
    remote_begin(target->image);
    const uint64_t now = time_in(target);
    const struct process_state state = replica_of_process(&target->beacon);
    memset(out, 0, sizeof *out);
    if (!remote_is_sound())
        return false;
    tally_process_snapshot_fill(&state, now, NULL, out);
    if (!image->is_core)
        name_threads(image->pid, out);
    return true;
}
