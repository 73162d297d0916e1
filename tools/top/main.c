/* tally-top: the tables of other processes, and of core files. docs/tally-top.md says how it works.
 *
 *   image, process, core          memory
 *   modules, symbols              the programs and libraries in it
 *   target, listing               a copy of tally there, and where its tables are
 *   remote, replica, snapshots    fetching them, for lib/inspect to measure
 *   report                        those snapshots in any format
 *   watch                         figures from one refresh to the next
 *   screen, list, detail, paint   the live view */
#include "options.h"
#include "remote.h"
#include "report.h"
#include "screen.h"

#include <locale.h>
#include <stdlib.h>

static bool add(struct targets *targets, struct image *image)
{
    return image && targets_add(targets, image);
}

/* One worker that has just ended is no reason to say nothing of the others. */
int main(int argc, char **argv)
{
    setlocale(LC_CTYPE, "");
    const struct options options = options_parse(argc, argv);
    elf_version(EV_CURRENT);
    /* elfutils would otherwise ask a server about every stripped file, while the screen waits. */
    unsetenv("DEBUGINFOD_URLS");

    struct targets targets = {0};
    bool succeeded = true;
    for (size_t i = 0; i < options.pid_count; i++)
        succeeded &= add(&targets, process_open(options.pids[i]));
    for (size_t i = 0; i < options.core_count; i++)
        succeeded &= add(&targets, core_open(options.cores[i]));

    if (targets.count > 0 && (options.wants_report || !screen_run(&targets, options.interval)))
        succeeded &= report_write(&targets, options.format, options.flags, stdout);
    remote_begin(NULL);
    targets_free(&targets);
    free(options.pids);
    free(options.cores);
    return succeeded ? EXIT_SUCCESS : EXIT_FAILURE;
}
