#include "workloads.hpp"

const std::vector<Workload> &all_workloads()
{
    /* Those that share tables come first, in an order in which none spoils the next one's checks:
     * the two that only read, the one that changes values, and the two that change keys. */
    static const std::vector<Workload> workloads = {
        {"batch", "lookups in batches", run_batch, true},
        {"iteration", "visiting every entry", run_iteration, true},
        {"counting", "adding 1 to a key's value", run_counting, true, true},
        {"mixes", "integer lookups, adds and removes: the twelve standard mixes", run_mixes, true},
        {"crowded", "the mixes with four times more threads than cores", run_crowded, true},
        {"strings", "the mixes on words and on URL-like keys", run_strings, false, true},
        {"objects", "the mixes on heap objects that the table releases", run_objects},
        {"cost", "what tally's statistics and reports cost", run_cost},
        {"fill", "growing from empty to the largest size", run_fill},
        {"latency", "percentiles and the slowest of the adds during that growth", run_latency},
        {"memory", "resident bytes at rest, at peak and after deletion", run_memory},
        {"machine", "the machine's own limits: random reads and scheduling gaps", run_machine},
    };
    return workloads;
}
