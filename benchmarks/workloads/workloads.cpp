#include "workloads.hpp"

const std::vector<Workload> &all_workloads()
{
    static const std::vector<Workload> workloads = {
        {"mixes", "lookups, adds and removes of integers: the twelve standard mixes", run_mixes},
        {"strings", "the mixes on words and on URL-like keys", run_strings, true},
        {"objects", "the mixes on heap objects that the table releases", run_objects},
        {"counting", "adding 1 to a key's value", run_counting, true},
        {"batch", "lookups in batches", run_batch},
        {"fill", "growing from empty to the largest size", run_fill},
        {"latency", "percentiles and the slowest of the adds during that growth", run_latency},
        {"iteration", "visiting every entry", run_iteration},
        {"memory", "resident bytes at rest, at peak and after deletion", run_memory},
        {"crowded", "the mixes with four times more threads than cores", run_crowded},
        {"cost", "what tally's statistics and reports cost", run_cost},
        {"machine", "the machine's own limits: random reads and scheduling gaps", run_machine},
    };
    return workloads;
}
