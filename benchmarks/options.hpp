/* The command line. */
#ifndef BENCH_OPTIONS_HPP
#define BENCH_OPTIONS_HPP

#include "contestants.hpp"

#include <algorithm>
#include <cstddef>
#include <set>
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
    std::vector<std::string> keys; /* the user's own, or none */
    std::string output;            /* a folder; empty to write no files */
    bool quick = false, help = false;

    /* For the workload "own". The shares are percentages. */
    double hits = 100, updates = 10;
    std::vector<uint64_t> integer_keys; /* or none */

    /* What keeps the default run short. Options that the user gives apply in full. */
    std::vector<size_t> string_sizes, grown_sizes, flow_sizes;
    size_t minor_growth = 0;        /* the size to which minor peers grow from empty */
    unsigned minor_rounds = 0;      /* of slices */
    unsigned minor_long_rounds = 0; /* of whole fills and walks */

    /* For the child processes of the memory workload. */
    const Contestant *weigh = nullptr;
    bool then_delete = false, weigh_strings = false;

    /* The sizes to grow to from empty, and who grows to one of them. */
    std::set<size_t> growth_sizes() const
    {
        return {std::min(minor_growth, sizes.back()), sizes.back()};
    }
    std::vector<Entrant<IntegerTable>> growers(size_t size) const;

    bool runs(const std::string &workload) const;

    /* For a measure that inlining does not change. */
    Options without_tally_calls() const;

    /* For one that is left to the main contestants, unless the user has named peers or sizes. */
    Options without_minor_peers() const;
};

Options parse_options(int argc, char **argv);

#endif
