#include "header.h"

#include "paint.h"

#include "format/text_words.h"

#include <math.h>

static const char *const order_names[ORDERS] = {"memory",  "activity", "waiting",
                                                "entries", "findings", "name"};

/* Once every process has ended, the header goes on showing their last figures. */
static bool is_counted(const struct monitor *monitor, bool has_ended)
{
    return !has_ended || monitor->alive == 0;
}

static bool is_any_running(const struct followed *followed)
{
    for (size_t i = 0; i < followed->member_count; i++) {
        const struct member *member = &followed->members[i];
        if (member->identity.is_running && member->is_named)
            return true;
    }
    return false;
}

static void draw_title(const struct followed *followed, const struct monitor *monitor,
                       enum order order)
{
    const struct target *first = monitor->targets->items;
    if (monitor->alive == 0 && is_any_running(followed))
        paint_line(0, STRONG, "Waiting for a process with tally in it.");
    else if (monitor->alive == 0 && monitor->processes <= 1)
        paint_line(0, ALARMING, "Process %d has ended. These were its last figures.",
                   monitor->processes == 1 ? first->image->pid : followed->members->pid);
    else if (monitor->alive == 0)
        paint_line(0, ALARMING, "All %zu processes have ended. These were the last figures.",
                   monitor->processes);
    else if (monitor->processes == 1)
        paint_line(0, STRONG, "%s, process %d%s, tally %s, by %s", first->image->command,
                   first->image->pid, followed->follows_children ? " and any children" : "",
                   first->beacon.sign.version, order_names[order]);
    else
        paint_line(0, STRONG, "%s, %zu of %zu processes running, %sby %s", first->image->command,
                   monitor->alive, monitor->processes,
                   followed->follows_children ? "following children, " : "", order_names[order]);
}

/* ---- The lines below the title ---- */

/* Draws on line `y` if it has something to say, and returns whether it drew. */
typedef bool header_line_fn(int y, const struct followed *followed, const struct monitor *monitor);

static bool draw_totals(int y, const struct followed *followed, const struct monitor *monitor)
{
    (void)followed;
    struct line sum = {0};
    size_t troubled = 0;
    for (size_t i = 0; i < monitor->row_count; i++) {
        const struct row *row = &monitor->rows[i];
        if (is_counted(monitor, row->has_ended)) {
            line_include(&sum, row);
            troubled += row->figures.faults != 0;
        }
    }
    paint_line(y, PLAIN, "%s%s table%s, %zu with findings, %s %s, %s, %s calls/s",
               sum.is_estimate ? "About " : "", tally_text_count((double)sum.tables).text,
               sum.tables == 1 ? "" : "s", troubled,
               tally_text_count((double)sum.figures.entries).text,
               sum.figures.entries == 1 ? "entry" : "entries",
               tally_text_bytes((double)sum.figures.bytes).text,
               tally_text_count(sum.figures.rates[CALLS]).text);
    return true;
}

/* There are two sources for the time spent throttled. A table's figure rises during a wait. The
 * process's rises only when the wait ends, but includes waits in tally_defer() and those of tables
 * that have been freed. This shows the larger total, and the tables' rate unless that is 0. */
static void write_throttling(FILE *out, const struct monitor *monitor)
{
    double table_rate = 0, table_total = 0, process_rate = 0, process_total = 0;
    for (size_t i = 0; i < monitor->row_count; i++) {
        const struct row *row = &monitor->rows[i];
        if (is_counted(monitor, row->has_ended)) {
            table_rate += row->figures.rates[THROTTLED];
            table_total += row->totals[THROTTLED];
        }
    }
    for (size_t i = 0; i < monitor->watched_count; i++) {
        const struct watched_target *watched = &monitor->watched[i];
        if (is_counted(monitor, watched->has_ended)) {
            process_rate += watched->throttling_rate;
            process_total += watched->process.throttling.sum / SECOND;
        }
    }
    const double total = fmax(table_total, process_total);
    if (total > 0)
        fprintf(out, "Throttled %.0f%% now, %.*f s in all.",
                100 * (table_rate > 0 ? table_rate : process_rate), total < 10 ? 2 : 0, total);
    else
        fputs("No throttling.", out);
}

/* The count of bytes leaves out retired items of unknown size, so it is shown as "at least". */
static void write_backlog(FILE *out, const struct monitor *monitor)
{
    double items = 0, bytes = 0;
    for (size_t i = 0; i < monitor->watched_count; i++) {
        const struct watched_target *watched = &monitor->watched[i];
        if (is_counted(monitor, watched->has_ended)) {
            items += (double)watched->process.backlog_items;
            bytes += (double)watched->process.backlog_bytes;
        }
    }
    fprintf(out, "To be freed: %s item%s", tally_text_count(items).text, items == 1 ? "" : "s");
    if (bytes > 0)
        fprintf(out, ", at least %s", tally_text_bytes(bytes).text);
    fputs(". ", out);
}

static bool draw_freeing(int y, const struct followed *followed, const struct monitor *monitor)
{
    (void)followed;
    char text[128] = "";
    FILE *out = allocated(fmemopen(text, sizeof text, "w"));
    write_backlog(out, monitor);
    write_throttling(out, monitor);
    fclose(out);
    paint_line(y, PLAIN, "%s", text);
    return true;
}

static bool draw_findings(int y, const struct followed *followed, const struct monitor *monitor)
{
    (void)followed;
    fault_set faults = 0;
    size_t troubled = 0;
    pid_t pid = 0;
    for (size_t i = 0; i < monitor->watched_count; i++) {
        const tally_diagnosis *diagnosis = &monitor->watched[i].process.diagnosis;
        if (diagnosis->count > 0 && is_counted(monitor, monitor->watched[i].has_ended)) {
            faults |= faults_in(diagnosis);
            troubled += pid != monitor->targets->items[i].image->pid;
            pid = monitor->targets->items[i].image->pid;
        }
    }
    if (troubled == 1)
        paint_line(y, ALARMING, "Process %d: %s. Press p for the remedy.", pid,
                   names_of_faults(faults).text);
    else if (troubled > 1)
        paint_line(y, ALARMING, "%zu processes: %s. Press p for the remedies.", troubled,
                   names_of_faults(faults).text);
    return troubled > 0;
}

static bool draw_missing(int y, const struct followed *followed, const struct monitor *monitor)
{
    (void)monitor;
    const struct member *last = NULL;
    size_t count = 0;
    for (size_t i = 0; i < followed->member_count; i++) {
        if (followed_misses(followed, &followed->members[i])) {
            last = &followed->members[i];
            count++;
        }
    }
    if (count > 1)
        paint_line(y, STRONG, "%zu processes are not shown. Press p for the reasons.", count);
    else if (last && last->result == HAS_NO_TALLY)
        paint_line(y, STRONG, "Process %d has no tally in it at the moment.", last->pid);
    else if (last)
        paint_line(y, STRONG, "Process %d cannot be read. Press p for the reason.", last->pid);
    return count > 0;
}

static bool draw_children(int y, const struct followed *followed, const struct monitor *monitor)
{
    (void)monitor;
    const size_t count = followed_unfollowed(followed);
    if (count == 1)
        paint_line(y, STRONG, "A child process has tally too. Press c to follow it.");
    else if (count > 1)
        paint_line(y, STRONG, "%zu child processes have tally too. Press c to follow them.", count);
    return count > 0;
}

/* Warns if a row of the roster (inspect/beacon.h) is full. Tracked tables take places on the roster
 * too, but only untracked ones can go missing, since the others are also in the registry. */
static bool draw_crowding(int y, const struct followed *followed, const struct monitor *monitor)
{
    (void)followed;
    bool is_full = false;
    for (size_t i = 0; i < monitor->watched_count; i++)
        is_full |= monitor->watched[i].roster_is_full;
    if (is_full)
        paint_line(y, PLAIN, "With so many tables, any that is small and unnamed may be missing.");
    return is_full;
}

int header_draw(const struct followed *followed, const struct monitor *monitor, enum order order,
                int room)
{
    static header_line_fn *const lines[] = {draw_totals,  draw_freeing,  draw_findings,
                                            draw_missing, draw_children, draw_crowding};
    draw_title(followed, monitor, order);
    int y = 1;
    for (size_t i = 0; i < sizeof lines / sizeof *lines && y < room; i++)
        y += lines[i](y, followed, monitor);
    return y;
}
