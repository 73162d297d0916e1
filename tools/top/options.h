/* The command line. */
#ifndef TALLY_TOP_OPTIONS_H
#define TALLY_TOP_OPTIONS_H

#include <sys/types.h>
#include <tally/report.h>

struct options {
    pid_t *pids;
    size_t pid_count;
    bool follows_children;
    const char **cores;
    size_t core_count;

    bool wants_report; /* write a report even if the output is a terminal */
    tally_format format;
    unsigned flags;
    uint64_t interval; /* in nanoseconds */
};

/* Ends the program after --help or --version, and with status 2 if the command line is wrong. */
struct options options_parse(int argc, char **argv);

#endif
