#include "report.h"

#include "messages.h"
#include "modules.h"
#include "snapshots.h"
#include "symbols.h"

#include "format/formats.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* What a report holds for one target. */
struct part {
    const struct target *target;
    tally_process_snapshot snapshot;
    struct table_list tables;
    struct segments segments;
    bool with_freed;
    bool *is_whole;
    char label[32];
};

static tally_status each_table(const void *context, tally_snapshot_visit_fn *visit,
                               void *visit_context)
{
    const struct part *part = context;
    tally_snapshot snapshot;
    for (size_t i = 0; i < part->tables.count; i++) {
        const enum reading reading =
            snapshot_of_table(part->target, part->tables.items[i], SOME_CHAINS, &snapshot);
        *part->is_whole &= reading != WAS_UNREADABLE;
        if (reading == WAS_READ && !visit(&snapshot, visit_context))
            return TALLY_OK;
    }
    if (part->with_freed)
        *part->is_whole &= snapshots_of_freed(part->target, visit, visit_context);
    return TALLY_OK;
}

static bool name_frame(const void *context, uint64_t address, struct frame *out)
{
    return symbols_find(((const struct part *)context)->target->image, address, out);
}

/* Prometheus and pprof get tracked tables only. An untracked table has no stack, and its counters
 * vanish when it is freed, where Prometheus needs them never to fall. */
static struct process_source prepare(struct part *part, tally_format format)
{
    const struct target *target = part->target;
    struct image *image = target->image;
    part->tables = listing_of_tables(target, format == TALLY_TEXT || format == TALLY_JSON);
    *part->is_whole = snapshot_of_process(target, &part->snapshot) && !part->tables.has_gaps;
    if (format == TALLY_PPROF)
        part->segments = modules_segments(image);
    snprintf(part->label, sizeof part->label, "%d.%u", image->pid, target->copy);

    return (struct process_source){
        .pid = (uint64_t)image->pid,
        .program = image->command,
        .version = target->beacon.sign.version,
        .time = image->is_core ? (time_t)(image->dumped_at / SECOND) : time(NULL),
        .label = target->copy > 1 ? part->label : NULL,
        .snapshot = &part->snapshot,
        .each = each_table,
        .context = part,
        .segments = part->segments.items,
        .segment_count = part->segments.count,
        .name_frame = name_frame,
    };
}

static bool explain_gaps(const struct target *target)
{
    const struct image *image = target->image;
    if (image->is_truncated)
        return complain("%s is cut short, so the report lacks what was lost: for a whole core, "
                        "raise ulimit -c and leave room on the disk",
                        image->title);
    if (image->is_core)
        return complain("the report lacks what is damaged or missing in %s: take another core, "
                        "with the default coredump_filter",
                        image->title);
    if (!target_is_alive(target))
        return complain("%s ended while it was being read, so the report lacks some of it: for "
                        "last figures, start it with TALLY_REPORT_FILE",
                        image->title);
    return complain("the report lacks tables of %s that are damaged or kept changing: try again",
                    image->title);
}

bool report_write(const struct targets *targets, tally_format format, unsigned flags, FILE *out)
{
    struct part *parts = allocated(calloc(targets->count, sizeof *parts));
    bool *are_whole = allocated(calloc(targets->count, sizeof *are_whole));
    struct process_source *processes = allocated(calloc(targets->count, sizeof *processes));
    for (size_t i = 0; i < targets->count; i++) {
        parts[i].target = &targets->items[i];
        parts[i].with_freed = format == TALLY_PROMETHEUS || (flags & TALLY_ENDED);
        parts[i].is_whole = &are_whole[i];
        processes[i] = prepare(&parts[i], format);
    }
    const struct snapshot_source source = {
        .processes = processes,
        .process_count = targets->count,
        .detailed = flags & TALLY_DETAILED,
    };
    const tally_status status = tally_format_write(format, &source, out);
    bool succeeded =
        status == TALLY_OK || complain("cannot write the report: %s",
                                       strerror(status == TALLY_IO_ERROR ? errno : ENOMEM));
    for (size_t i = 0; i < targets->count; i++) {
        if (!are_whole[i])
            succeeded = explain_gaps(parts[i].target);
        free(parts[i].tables.items);
        tally_segments_free(&parts[i].segments);
    }
    free(parts);
    free(are_whole);
    free(processes);
    return succeeded;
}
