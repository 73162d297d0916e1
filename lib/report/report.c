/* Hands a format the snapshots of live tables. */
#include "format/formats.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

struct selection {
    const tally_table *table; /* NULL for every tracked table */
    unsigned flags;
};

/* Snapshots go on the heap in this file, since the caller may have little stack. */
static tally_status each_selected(const void *tables, tally_snapshot_visit_fn *visit, void *context)
{
    const struct selection *selection = tables;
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

tally_status tally_report_with(const tally_table *table, tally_format format, unsigned flags,
                               FILE *stream)
{
    tally_status status = stream ? tally_format_check(format, flags) : TALLY_INVALID;
    if (status != TALLY_OK)
        return status;
    tally_process_snapshot *process = malloc(sizeof *process);
    if (!process)
        return TALLY_NO_MEMORY;
    tally_process_snapshot_get(process);
    const struct selection selection = {
        .table = table,
        .flags = format == TALLY_PROMETHEUS ? flags | TALLY_ENDED : flags,
    };
    const struct snapshot_source source = {
        .process = process,
        .each = each_selected,
        .tables = &selection,
        .one_table = table != NULL,
        .detailed = flags & TALLY_DETAILED,
    };

    /* A thread that was cancelled in a write would keep its hold on every table for ever. */
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    status = tally_format_write(format, &source, stream);
    pthread_setcancelstate(cancel_state, NULL);

    const int error = errno;
    free(process);
    errno = error;
    return status;
}

tally_status tally_report(const tally_table *table, tally_format format, FILE *stream)
{
    return tally_report_with(table, format, 0, stream);
}
