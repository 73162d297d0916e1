/* The workloads. Each measures, checks what it measured, and adds its sheets to the results. */
#ifndef BENCH_WORKLOADS_HPP
#define BENCH_WORKLOADS_HPP

#include "options.hpp"
#include "results.hpp"

using Run = void(const Options &options, Results &results);

struct Workload {
    const char *name;
    Run *run;
    bool shares_tables = false; /* uses shared_arenas() */
};

/* help.txt describes them. */
const std::vector<Workload> &all_workloads();

Run run_mixes, run_strings, run_objects, run_counting, run_batch, run_fill, run_latency,
    run_iteration, run_memory, run_crowded, run_cost, run_machine, run_grown, run_short, run_flows,
    run_bulk, run_dependent, run_hot, run_small, run_sets, run_own;

/* The child process of the memory workload. */
void weigh(const Options &options);

#endif
