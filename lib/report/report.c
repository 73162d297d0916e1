/* Hands a format the snapshots of live tables. */
#include "report/report.h"

#include "format/formats.h"
#include "inspect/registry.h"
#include "report/segments.h"
#include "tally_version.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

struct selection {
    const tally_table *table; /* NULL for every tracked table */
    tally_format format;
    unsigned flags;
};

/* Snapshots go on the heap in this file, since the caller may have little stack. */
static tally_status each_selected(const void *tables, tally_snapshot_visit_fn *visit, void *context)
{
    const struct selection *selection = tables;
    if (!selection->table && selection->format == TALLY_PROMETHEUS)
        return tally_registry_export(selection->flags, visit, context);
    if (!selection->table)
        return tally_each_tracked(selection->flags, visit, context);
    tally_snapshot *snapshot = malloc(sizeof *snapshot);
    if (!snapshot)
        return TALLY_NO_MEMORY;
    tally_snapshot_get(selection->table, selection->flags, snapshot);
    visit(snapshot, context);
    free(snapshot);
    return TALLY_OK;
}

/* A thread that was cancelled in a write would never drop its references to the tables. */
static tally_status write_uncancelled(tally_format format, const struct snapshot_source *source,
                                      FILE *stream)
{
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    const tally_status status = tally_format_write(format, source, stream);
    pthread_setcancelstate(cancel_state, NULL);
    return status;
}

tally_status tally_report_labelled(const tally_table *table, tally_format format, unsigned flags,
                                   const char *label, FILE *stream)
{
    tally_status status = stream ? tally_format_check(format, flags) : TALLY_INVALID;
    if (status != TALLY_OK)
        return status;
    struct segments segments = {0};
    tally_process_snapshot *snapshot = malloc(sizeof *snapshot);
    if (snapshot && (format != TALLY_PPROF || tally_segments_find(&segments))) {
        tally_process_snapshot_get(snapshot);
        const struct selection selection = {table, format, flags};
        const struct process_source process = {
            .pid = (uint64_t)getpid(),
            .program = program_invocation_short_name ? program_invocation_short_name : "",
            .version = TALLY_VERSION,
            .time = time(NULL),
            .label = label,
            .snapshot = snapshot,
            .each = each_selected,
            .context = &selection,
            .segments = segments.items,
            .segment_count = segments.count,
        };
        const struct snapshot_source source = {
            .processes = &process,
            .process_count = 1,
            .one_table = table != NULL,
            .detailed = flags & TALLY_DETAILED,
        };
        status = write_uncancelled(format, &source, stream);
    } else {
        status = TALLY_NO_MEMORY;
    }
    const int error = errno;
    tally_segments_free(&segments);
    free(snapshot);
    errno = error;
    return status;
}

tally_status tally_report_with(const tally_table *table, tally_format format, unsigned flags,
                               FILE *stream)
{
    return tally_report_labelled(table, format, flags, "", stream);
}

tally_status tally_report(const tally_table *table, tally_format format, FILE *stream)
{
    return tally_report_with(table, format, 0, stream);
}
