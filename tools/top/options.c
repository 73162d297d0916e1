#include "options.h"

#include "messages.h"
#include "proc.h"

#include "base/wait.h"
#include "format/formats.h"
#include "tally_version.h"

#include <getopt.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char help[] =
    "Usage: tally-top [OPTION...] PID...\n"
    "       tally-top [OPTION...] --core FILE\n"
    "\n"
    "Shows the tally hash tables of running processes, or of a core file, without stopping or\n"
    "changing anything. On a terminal it is a live view. Otherwise it writes one report.\n"
    "\n"
    "  -f, --format FORMAT    write one report as text, json, prometheus or pprof\n"
    "  -C, --children         also follow all descendants of the processes\n"
    "  -c, --core FILE        report on a core file\n"
    "      --detailed         in a text report, show every table in full\n"
    "      --ended            also report on freed tables, summed by name or origin\n"
    "  -d, --interval SECONDS refresh the live view this often (default 1)\n"
    "  -h, --help             show this\n"
    "  -V, --version          show the version\n"
    "\n"
    "In the live view, Enter shows a table's details, ? lists the other keys, and q quits.\n"
    "\n"
    "Examples:\n"
    "  tally-top $(pgrep server)\n"
    "  tally-top --children $(cat /run/server.pid)\n"
    "  tally-top --format json 1234 | jq .tables\n"
    "\n"
    "The manual is in man tally-top.\n";

enum { USAGE_STATUS = 2 };
enum { DETAILED_OPTION = CHAR_MAX + 1, ENDED_OPTION };

#define REFUSE(...) (complain(__VA_ARGS__), exit(USAGE_STATUS))

static tally_format parse_format(const char *text)
{
    static const char *const names[] = {[TALLY_TEXT] = "text",
                                        [TALLY_JSON] = "json",
                                        [TALLY_PROMETHEUS] = "prometheus",
                                        [TALLY_PPROF] = "pprof"};
    tally_format format = 0;
    while (strcasecmp(text, names[format]) != 0) {
        if (format++ == TALLY_PPROF)
            REFUSE("there is no format '%s': choose text, json, prometheus or pprof", text);
    }
    if (tally_format_check(format, 0) != TALLY_OK)
        REFUSE("this build has no %s format: build tally with -D%s=enabled", text, names[format]);
    if (format == TALLY_PPROF && isatty(STDOUT_FILENO))
        REFUSE("a pprof profile is binary: send it to a file, with > tables.pb");
    return format;
}

static uint64_t parse_interval(const char *text)
{
    char *end;
    const double seconds = strtod(text, &end);
    if ((*end && strcmp(end, "s") != 0) || !(seconds >= 0.05 && seconds <= 3600))
        REFUSE("'%s' is no interval: give a number of seconds from 0.05 to 3600", text);
    return (uint64_t)(seconds * SECOND);
}

/* One argument may hold several ids, as from `pgrep -d,` or "$(pidof server)". */
static void add_pids(struct options *options, char *argument)
{
    for (char *rest, *word; (word = strtok_r(argument, ", \t\r\n", &rest)); argument = NULL) {
        char *end;
        const long long pid = strtoll(word, &end, 10);
        if (*end || pid < 1 || pid > INT_MAX)
            REFUSE("'%s' is no process id: find one with pgrep, or for a core file use --core",
                   word);
        options->pids = with_room(options->pids, options->pid_count, sizeof *options->pids);
        options->pids[options->pid_count++] = (pid_t)pid;
    }
}

static void take_option(struct options *options, int option, const char *word)
{
    switch (option) {
    case 'f':
        options->format = parse_format(optarg);
        break;
    case 'c':
        options->cores = with_room(options->cores, options->core_count, sizeof *options->cores);
        options->cores[options->core_count++] = optarg;
        break;
    case DETAILED_OPTION:
        options->flags |= TALLY_DETAILED;
        break;
    case ENDED_OPTION:
        options->flags |= TALLY_ENDED;
        break;
    case 'C':
        if (!proc_lists_children())
            REFUSE(
                "this kernel does not list children, for lack of CONFIG_PROC_CHILDREN: name them, "
                "as in tally-top $(pgrep server)");
        options->follows_children = true;
        return;
    case 'd':
        options->interval = parse_interval(optarg);
        return;
    case 'h':
        fputs(help, stdout);
        exit(EXIT_SUCCESS);
    case 'V':
        puts("tally-top " TALLY_VERSION);
        exit(EXIT_SUCCESS);
    case ':':
        REFUSE("%s needs a value: see tally-top --help", word);
    default:
        if (optopt > 0 && optopt <= CHAR_MAX)
            REFUSE("there is no option -%c: see tally-top --help", optopt);
        REFUSE("there is no option %s: see tally-top --help", word);
    }
    options->wants_report = true;
}

struct options options_parse(int argc, char **argv)
{
    static const struct option known[] = {
        {"format", required_argument, NULL, 'f'},
        {"children", no_argument, NULL, 'C'},
        {"core", required_argument, NULL, 'c'},
        {"detailed", no_argument, NULL, DETAILED_OPTION},
        {"ended", no_argument, NULL, ENDED_OPTION},
        {"interval", required_argument, NULL, 'd'},
        {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'V'},
        {0},
    };
    struct options options = {.format = TALLY_TEXT, .interval = SECOND};
    for (int option; (option = getopt_long(argc, argv, ":f:Cc:d:hV", known, NULL)) != -1;)
        take_option(&options, option, argv[optind - 1]);
    for (int i = optind; i < argc; i++)
        add_pids(&options, argv[i]);
    if (options.pid_count + options.core_count == 0)
        REFUSE("no process was named: give a process id, as in tally-top $(pgrep server), or see "
               "tally-top --help");
    return options;
}
