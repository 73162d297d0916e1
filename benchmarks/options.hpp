/* The command line. */
#ifndef BENCH_OPTIONS_HPP
#define BENCH_OPTIONS_HPP

#include "contestants.hpp"

#include <cstddef>
#include <stdexcept>
#include <string>
#include <vector>

struct Workload;

/* A bad option or file. The message names it. */
struct UsageError : std::runtime_error {
    using std::runtime_error::runtime_error;
};

struct Options {
    std::vector<const Workload *> workloads;
    std::vector<const Contestant *> contestants; /* tally first; installed or not */
    std::vector<unsigned> threads;               /* ascending */
    std::vector<size_t> sizes;                   /* ascending */
    std::vector<size_t> string_sizes;
    double duration = 0; /* of one timed slice, in seconds */
    unsigned rounds = 0;
    std::vector<std::string> keys; /* the user's own, or none */
    std::string output;            /* a folder; empty to write no files */
    bool help = false;

    /* For the child processes of the memory workload. */
    const Contestant *weigh = nullptr;
    bool then_delete = false;
};

Options parse_options(int argc, char **argv);
void print_help();

#endif
