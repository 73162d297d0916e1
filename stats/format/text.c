/* The report for a person: the processes, a summary of their tables, and then the worst in full. */
#include "format/text_summary.h"
#include "format/text_table.h"
#include "format/text_words.h"
#include "format/writers.h"

#include <inttypes.h>

static void write_identity(FILE *out, const char *before, const struct process_source *source)
{
    fputs(before, out);
    tally_text_escaped(out, source->program);
    fprintf(out, ", pid %" PRIu64 ", at %s, tally ", source->pid,
            tally_source_timestamp(source).text);
    tally_text_escaped(out, source->version);
    fputc('\n', out);
}

static void write_process(FILE *out, const struct process_source *source)
{
    const tally_process_snapshot *process = source->snapshot;
    write_identity(out, "Process: ", source);
    fprintf(out, "  %" PRIu64 " live tracked table%s", process->tracked_tables,
            process->tracked_tables == 1 ? "" : "s");
    if (process->sample_rate == 0)
        fputs(", sampling off", out);
    else
        fprintf(out, ", sampling 1 in %" PRIu64, process->sample_rate);
    fprintf(out, ", %" PRIu64 " samples dropped\n", process->dropped_samples);
    if (process->backlog_items > 0) {
        fprintf(out, "  waiting to be freed: %" PRIu64 " items, %" PRIu64 " bytes",
                process->backlog_items, process->backlog_bytes);
        tally_text_time(out, ", the oldest for up to ", process->backlog_age);
        fputc('\n', out);
    }
    if (process->spare_bytes > 0)
        fprintf(out, "  spare memory for long keys and maps: %" PRIu64 " bytes\n",
                process->spare_bytes);
    tally_text_pauses(out, "grace periods", &process->grace_periods);
    tally_text_pauses(out, "throttling", &process->throttling);
    tally_text_diagnosis(out, &process->diagnosis);
}

/* A report on one table has the process's figures only if asked, or if something there is wrong. */
static bool is_shown(const struct snapshot_source *source, const struct process_source *process)
{
    return !source->one_table || source->detailed || process->snapshot->diagnosis.count > 0;
}

struct report {
    const struct snapshot_source *source;
    FILE *out;
};

static bool write_table(const struct process_source *process, const tally_snapshot *table,
                        void *context)
{
    const struct report *report = context;
    FILE *out = report->out;
    if (!report->source->one_table)
        fputc('\n', out);
    tally_text_title(out, table);
    if (!is_shown(report->source, process))
        write_identity(out, "  In ", process);
    else if (report->source->process_count > 1)
        fprintf(out, "  In process %" PRIu64 "\n", process->pid);
    tally_text_figures(out, table, report->source->detailed);
    return true;
}

static tally_status write_tables(struct report *report, const struct summary *summary)
{
    const struct snapshot_source *source = report->source;
    if (summary->snapshots == 0) {
        if (source->processes->snapshot->sample_rate != 1)
            fputs("  To see a table here, give it a name or set TALLY_SAMPLE_RATE=1.\n",
                  report->out);
        return TALLY_OK;
    }
    tally_summary_write(report->out, summary, source->detailed);
    if (source->detailed)
        return tally_source_render(source, write_table, report);
    for (size_t i = 0; i < summary->worst_count; i++)
        write_table(summary->worst[i].process, summary->worst[i].snapshot, report);
    if (summary->snapshots > summary->worst_count)
        fprintf(report->out, "\nA detailed report shows the other %" PRIu64 " too.\n",
                summary->snapshots - summary->worst_count);
    return TALLY_OK;
}

tally_status tally_write_text(const struct snapshot_source *source, FILE *out)
{
    for (size_t i = 0; i < source->process_count; i++) {
        if (is_shown(source, &source->processes[i]))
            write_process(out, &source->processes[i]);
    }
    struct report report = {source, out};
    if (source->one_table)
        return tally_source_render(source, write_table, &report);
    struct summary summary;
    tally_status status = tally_summary_gather(&summary, source);
    if (status == TALLY_OK)
        status = write_tables(&report, &summary);
    tally_summary_free(&summary);
    return status;
}
