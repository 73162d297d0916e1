#include "processes_page.h"

#include "format/formats.h"

static tally_status no_tables(const void *context, tally_snapshot_visit_fn *visit,
                              void *visit_context)
{
    (void)context;
    (void)visit;
    (void)visit_context;
    return TALLY_OK;
}

/* Writes the process's figures with the text format. A detailed report on one table begins with
 * those figures, so this asks for such a report and supplies no table. */
static void write_target(FILE *out, const struct target *target,
                         const struct watched_target *watched)
{
    tally_process_snapshot figures = watched->process;
    figures.diagnosis.count = 0;
    const struct process_source process = {
        .pid = (uint64_t)target->image->pid,
        .program = target->image->command,
        .version = target->beacon.sign.version,
        .time = watched->date,
        .snapshot = &figures,
        .each = no_tables,
    };
    const struct snapshot_source source = {
        .processes = &process, .process_count = 1, .one_table = true, .detailed = true};
    tally_format_write(TALLY_TEXT, &source, out);
    if (watched->has_ended)
        fputs("  It has ended. These were its last figures.\n", out);
    page_write_findings(out, &watched->process.diagnosis);
    fputc('\n', out);
}

static void write_targets(FILE *out, const struct monitor *monitor, bool with_findings)
{
    for (size_t i = 0; i < monitor->watched_count; i++) {
        if ((monitor->watched[i].process.diagnosis.count > 0) == with_findings)
            write_target(out, &monitor->targets->items[i], &monitor->watched[i]);
    }
}

void processes_page_write(struct page *page, const struct followed *followed,
                          const struct monitor *monitor)
{
    FILE *out = page_begin(page);
    write_targets(out, monitor, true);
    for (size_t i = 0; i < followed->member_count; i++) {
        const struct member *member = &followed->members[i];
        if (followed_misses(followed, member))
            fprintf(out, "Process %d is not shown\n  %s\n\n", member->pid, member->complaint.text);
    }
    write_targets(out, monitor, false);
    page_end(page, out);
}
