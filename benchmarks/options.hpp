/* The command line. */
#ifndef BENCH_OPTIONS_HPP
#define BENCH_OPTIONS_HPP

#include "contestants.hpp"

#include <cstddef>
#include <filesystem>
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
    double duration = 0;                         /* of one timed slice, in seconds */
    unsigned rounds = 0;
    std::vector<std::string> keys;     /* the user's own, or none */
    std::filesystem::path output;      /* empty: write no files */
    const Contestant *weigh = nullptr; /* set in the child processes of the memory workload */
    bool help = false;
};

Options parse_options(int argc, char **argv);
void print_help();

#endif
