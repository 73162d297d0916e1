/* tally-top: the tables of other processes, and of core files. See docs/tally-top.md for its use.
 *
 *   proc                            what the system says about a process
 *   image, process, core            the memory of a process or a core file
 *   mappings, modules, symbols      the programs and libraries in that memory
 *   target, listing                 a copy of tally in that memory, and where its tables are
 *   followed                        which processes to read, as they fork, exec and end
 *   remote, replica, snapshots      fetching tables, for lib/inspect to measure
 *   report                          snapshots of those tables, in any format
 *   monitor, row, packed            figures from one refresh to the next
 *   outline                         those figures filtered, grouped and sorted
 *   screen, paint                   the live view: its main loop, and drawing text
 *   header, list, columns           the live view's first screen
 *   page, detail, *_page            the live view's other screens */
#include "options.h"
#include "remote.h"
#include "report.h"
#include "screen.h"

#include <locale.h>
#include <stdlib.h>
#include <sys/resource.h>

/* Each process that we read takes two file descriptors, and a server may have a thousand
 * workers. */
static void allow_more_files(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

static bool add_core(struct targets *targets, const char *path)
{
    struct image *image = core_open(path);
    return image && targets_add(targets, image) == HAS_TALLY;
}

static bool write_report(const struct followed *followed, const struct options *options)
{
    const bool succeeded =
        report_write(&followed->targets, options->format, options->flags, stdout);
    const size_t children = followed_unfollowed(followed);
    if (options->format == TALLY_TEXT && children > 0)
        printf("\n%zu child process%s tally too. Add --children to include %s.\n", children,
               children == 1 ? " has" : "es have", children == 1 ? "it" : "them");
    return succeeded;
}

/* A process that cannot be read, such as a worker that has just ended, makes the exit status 1. The
 * others are still shown. */
int main(int argc, char **argv)
{
    setlocale(LC_CTYPE, "");
    const struct options options = options_parse(argc, argv);
    elf_version(EV_CURRENT);
    /* elfutils would otherwise ask a server about every stripped file, while the screen waits. */
    unsetenv("DEBUGINFOD_URLS");

    allow_more_files();

    struct followed followed = {.follows_children = options.follows_children};
    bool succeeded = true;
    for (size_t i = 0; i < options.pid_count; i++)
        succeeded &= followed_add(&followed, options.pids[i]);
    followed_refresh(&followed);
    succeeded &= followed_explain(&followed);
    for (size_t i = 0; i < options.core_count; i++)
        succeeded &= add_core(&followed.targets, options.cores[i]);

    if (followed.targets.count > 0 &&
        (options.wants_report || !screen_run(&followed, options.interval)))
        succeeded &= write_report(&followed, &options);
    remote_begin(NULL);
    followed_free(&followed);
    free(options.pids);
    free(options.cores);
    return succeeded ? EXIT_SUCCESS : EXIT_FAILURE;
}
