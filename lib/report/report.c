#include "format/formats.h"
#include "model/figures.h"

#include <errno.h>
#include <locale.h>
#include <pthread.h>
#include <stdlib.h>

static tally_status (*const writers[TALLY_PPROF + 1])(const struct report *report) = {
    [TALLY_TEXT] = tally_write_text,
    [TALLY_PROMETHEUS] = tally_write_prometheus,
#ifdef TALLY_HAVE_JSON
    [TALLY_JSON] = tally_write_json,
#endif
#ifdef TALLY_HAVE_PPROF
    [TALLY_PPROF] = tally_write_pprof,
#endif
};

tally_status tally_format_check(tally_format format, unsigned flags)
{
    if ((unsigned)format > TALLY_PPROF || (flags & ~ALL_FLAGS))
        return TALLY_INVALID;
    return writers[format] ? TALLY_OK : TALLY_UNSUPPORTED;
}

struct rendering {
    tally_snapshot_visit_fn *render;
    void *context;
    bool succeeded;
};

static bool render_one(const tally_snapshot *snapshot, void *context)
{
    struct rendering *rendering = context;
    rendering->succeeded = rendering->render(snapshot, rendering->context);
    return rendering->succeeded;
}

tally_status tally_report_each(const struct report *report, tally_snapshot_visit_fn *render,
                               void *context)
{
    struct rendering rendering = {render, context, true};
    if (report->table) {
        tally_snapshot *snapshot = malloc(sizeof *snapshot);
        if (!snapshot)
            return TALLY_NO_MEMORY;
        tally_snapshot_get(report->table, report->flags, snapshot);
        render_one(snapshot, &rendering);
        free(snapshot);
    } else if (tally_each_tracked(report->flags, render_one, &rendering) != TALLY_OK) {
        return TALLY_NO_MEMORY;
    }
    return rendering.succeeded ? TALLY_OK : TALLY_NO_MEMORY;
}

/* A thread that was cancelled in a write would keep its hold on every table for ever. */
static tally_status write_plainly(const struct report *report, tally_format format)
{
    const locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
    if (!plain)
        return TALLY_NO_MEMORY;
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    const locale_t before = uselocale(plain);
    tally_status status = writers[format](report);
    if (fflush(report->out) != 0 || ferror(report->out))
        status = TALLY_IO_ERROR;
    uselocale(before);
    freelocale(plain);
    pthread_setcancelstate(cancel_state, NULL);
    return status;
}

tally_status tally_report_with(const tally_table *table, tally_format format, unsigned flags,
                               FILE *stream)
{
    tally_status status = stream ? tally_format_check(format, flags) : TALLY_INVALID;
    if (status != TALLY_OK)
        return status;
    struct report *report = malloc(sizeof *report);
    if (!report)
        return TALLY_NO_MEMORY;
    report->table = table;
    report->flags = format == TALLY_PROMETHEUS ? flags | TALLY_ENDED : flags;
    report->out = stream;
    tally_process_snapshot_get(&report->process);
    status = write_plainly(report, format);
    const int error = errno;
    free(report);
    errno = error;
    return status;
}

tally_status tally_report(const tally_table *table, tally_format format, FILE *stream)
{
    return tally_report_with(table, format, 0, stream);
}
